//! The bundled skill for docx, xlsx and pptx files, and the Python runtime that it uses.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};

use crate::config::{Config, create_private_folder};

pub const NAME: &str = "office";
pub const DESCRIPTION: &str = "Read, create and edit Word (docx), Excel (xlsx) and PowerPoint (pptx) files.";
const GUIDE: &str = include_str!("guide.md");
const REQUIREMENTS: &str = include_str!("requirements.txt");

/// The skill, where the settings offer it.
pub struct Office {
    runtime: Runtime,
}

impl Office {
    pub fn new(config: &Config) -> Option<Self> {
        Some(Self { runtime: Runtime::of(config).filter(|_| config.agent.office_skill)? })
    }

    /// The guide or, while there is no interpreter, how to get one.
    pub fn body(&self) -> String {
        match (self.runtime.interpreter(), &self.runtime) {
            (Some(python), _) => GUIDE.replace("{python}", &shell_word(&python)),
            (None, Runtime::Managed(_)) => {
                "The Python runtime for Office documents is not installed. Ask the user to run \
                 `oda doctor --install-python` in a terminal of their own, then load this skill again."
                    .to_owned()
            }
            (None, Runtime::Named(python)) => format!(
                "There is no Python interpreter at {}. Ask the user to correct ODA_PRIMARY_RUNTIME, or to unset it and \
                 run `oda doctor --install-python`.",
                python.display()
            ),
        }
    }
}

/// The interpreter that the Office skill would use now, if there is one.
pub fn python_runtime(config: &Config) -> Option<PathBuf> {
    Runtime::of(config)?.interpreter()
}

/// Sets up the runtime in Oda's home from pinned packages, and gives its interpreter. It blocks, and
/// pip's progress goes to stderr.
pub fn install_python(config: &Config) -> Result<PathBuf> {
    let environment = Environment::of(config);
    let cannot_write = || format!("cannot write {}", environment.0.display());
    create_private_folder(&environment.0).with_context(cannot_write)?;
    let lock = File::open(&environment.0).with_context(cannot_write)?;
    lock.lock().with_context(cannot_write)?;
    if let Some(python) = environment.interpreter() {
        return Ok(python);
    }

    // `-I` keeps the current folder, which may be a stranger's repository, off the module path.
    run(Command::new("python3").args(["-I", "-m", "venv", "--clear"]).arg(&environment.0))
        .context("cannot create a Python environment; install Python 3.10 or later with its venv module")?;
    let pending = environment.0.join("requirements.pending");
    fs::write(&pending, REQUIREMENTS).with_context(cannot_write)?;
    // Wheels only, so that installing runs no package's code.
    let options = ["--disable-pip-version-check", "--no-input", "--no-deps", "--only-binary", ":all:", "--requirement"];
    run(Command::new(environment.python()).args(["-I", "-m", "pip", "install"]).args(options).arg(&pending))
        .context("cannot install the Python packages; see pip's messages above, and run the command again")?;
    fs::rename(pending, environment.receipt()).with_context(cannot_write)?;
    Ok(environment.python())
}

fn run(command: &mut Command) -> Result<()> {
    let program = Path::new(command.get_program()).display().to_string();
    match command.stdin(Stdio::null()).stdout(io::stderr()).status() {
        Ok(status) => ensure!(status.success(), "{program} failed ({status})"),
        Err(error) => bail!("cannot run {program}: {error}"),
    }
    Ok(())
}

enum Runtime {
    /// The one that `oda doctor --install-python` sets up.
    Managed(Environment),
    /// The operator's own.
    Named(PathBuf),
}

impl Runtime {
    /// None if the operator has turned the feature off.
    fn of(config: &Config) -> Option<Self> {
        match &config.primary_runtime {
            None => Some(Self::Managed(Environment::of(config))),
            Some(python) => (!python.as_os_str().is_empty()).then(|| Self::Named(python.clone())),
        }
    }

    fn interpreter(&self) -> Option<PathBuf> {
        match self {
            Self::Managed(environment) => environment.interpreter(),
            // A bare name is left to the shell's search.
            Self::Named(python) => (python.is_relative() || python.is_file()).then(|| python.clone()),
        }
    }
}

/// A virtual environment's folder.
struct Environment(PathBuf);

impl Environment {
    fn of(config: &Config) -> Self {
        Self(config.home.root().join("python"))
    }

    fn python(&self) -> PathBuf {
        self.0.join("bin/python")
    }

    /// The requirements that were installed. It appears last, so an interrupted install does not count.
    fn receipt(&self) -> PathBuf {
        self.0.join("requirements.txt")
    }

    fn interpreter(&self) -> Option<PathBuf> {
        let is_current = fs::read_to_string(self.receipt()).is_ok_and(|installed| installed == REQUIREMENTS);
        Some(self.python()).filter(|python| is_current && python.is_file())
    }
}

/// `path` as one word of a POSIX shell command.
fn shell_word(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}
