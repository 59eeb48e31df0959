//! Skills: instructions for one kind of task, which the model loads by name when it meets that task.

mod manifest;
mod office;

use std::{
    collections::BTreeMap,
    env, fs, io,
    path::{Path, PathBuf},
};

use futures_util::future::LocalBoxFuture;
use serde::Deserialize;
use serde_json::json;

use self::manifest::Manifest;
pub use self::office::{install_python, python_runtime};
use super::{Call, Output, Tool, ToolError, Toolset, files::project_root};
use crate::config::{Config, Home};

const PREAMBLE: &str = "Skills. When one fits the task, load it with the skill tool before you start:";
const OMITTED: &str = "\n[more skills did not fit]";

/// The skills that one session's model may load, and the tool `skill`.
pub struct Skills {
    home: Home,
    by_name: BTreeMap<String, Skill>,
}

struct Skill {
    description: String,
    origin: Origin,
}

enum Origin {
    /// The body stays on disk until it is asked for.
    Folder(PathBuf),
    Office(office::Office),
}

impl Skills {
    /// Reads the skills for a session that works in `cwd`. A broken one is reported and left out.
    pub fn discover(config: &Config, cwd: &Path) -> Self {
        // A hidden skill still takes its name, so it hides one of a later root too.
        let mut found = BTreeMap::new();
        for folder in roots(config, cwd).iter().flat_map(|root| folders_in(root)) {
            match Manifest::read(&config.home, &folder) {
                Ok(Some(Manifest { name, description, hidden, .. })) => {
                    found
                        .entry(name)
                        .or_insert((!hidden).then_some(Skill { description, origin: Origin::Folder(folder) }));
                }
                Ok(None) => {}
                Err(error) => tracing::warn!("skipped the skill {error:#}"),
            }
        }
        if let Some(office) = office::Office::new(config) {
            let skill = Skill { description: office::DESCRIPTION.to_owned(), origin: Origin::Office(office) };
            found.entry(office::NAME.to_owned()).or_insert(Some(skill));
        }
        let by_name = found.into_iter().filter_map(|(name, skill)| Some((name, skill?))).collect();
        Self { home: config.home.clone(), by_name }
    }

    /// The message that lists the skills, in at most `max_bytes`. Descriptions are cut before names are dropped.
    pub fn catalog(&self, max_bytes: usize) -> Option<String> {
        let list = |max_chars: usize| {
            self.by_name.iter().map(move |(name, Skill { description, .. })| {
                match description.char_indices().nth(max_chars) {
                    None => format!("\n- {name}: {description}"),
                    Some((0, _)) => format!("\n- {name}"),
                    Some((end, _)) => format!("\n- {name}: {}…", &description[..end]),
                }
            })
        };
        let room = max_bytes.checked_sub(PREAMBLE.len() + OMITTED.len()).filter(|_| !self.by_name.is_empty())?;
        let fits = |&max_chars: &usize| list(max_chars).map(|line| line.len()).sum::<usize>() <= room;
        let mut message = PREAMBLE.to_owned();
        for line in list([1024, 256, 96, 48].into_iter().find(fits).unwrap_or(0)) {
            if message.len() + line.len() > PREAMBLE.len() + room {
                message.push_str(OMITTED);
                break;
            }
            message.push_str(&line);
        }
        Some(message)
    }

    fn load(&self, name: &str) -> Result<String, ToolError> {
        let Some(skill) = self.by_name.get(name) else {
            let names: Vec<&str> = self.by_name.keys().map(String::as_str).collect();
            return Err(ToolError::failed(format!("unknown skill {name:?}; the skills are {}", names.join(", "))));
        };
        match &skill.origin {
            Origin::Office(office) => Ok(office.body()),
            Origin::Folder(folder) => match Manifest::read(&self.home, folder) {
                Ok(Some(Manifest { body, .. })) => {
                    Ok(format!("Skill folder, where its relative paths start: {}\n\n{body}", folder.display()))
                }
                Ok(None) => Err(ToolError::failed(format!("the skill {name:?} is no longer in {}", folder.display()))),
                Err(error) => Err(ToolError::failed(format!("cannot load the skill {error:#}"))),
            },
        }
    }
}

impl Toolset for Skills {
    fn tools(&self) -> Vec<Tool> {
        if self.by_name.is_empty() {
            return Vec::new();
        }
        let parameters = json!({"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]});
        vec![Tool::new("skill", "Load the instructions of a listed skill.", parameters).overlapping()]
    }

    fn call(&self, call: Call) -> LocalBoxFuture<'_, Result<Output, ToolError>> {
        #[derive(Deserialize)]
        struct Arguments {
            name: String,
        }

        Box::pin(async move { Ok(self.load(&call.parse::<Arguments>()?.name)?.into()) })
    }
}

/// Where skills are looked for, strongest first.
fn roots(config: &Config, cwd: &Path) -> Vec<PathBuf> {
    let project = project_root(cwd).unwrap_or(cwd);
    let mut roots = vec![project.join(".oda/skills"), project.join(".agents/skills")];
    let personal = env::home_dir().map(|home| home.join(".agents/skills"));
    for root in config.skills.paths.iter().cloned().chain([config.home.root().join("skills")]).chain(personal) {
        if !roots.contains(&root) {
            roots.push(root);
        }
    }
    roots
}

fn folders_in(root: &Path) -> Vec<PathBuf> {
    let mut folders = match fs::read_dir(root) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Vec::new(),
        Err(error) => {
            tracing::warn!("skipped the skills in {}: {error}", root.display());
            Vec::new()
        }
    };
    folders.sort();
    folders
}
