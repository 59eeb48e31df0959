//! The tools of one agent.

use std::{
    cell::{OnceCell, RefCell},
    path::{Path, PathBuf},
    rc::{Rc, Weak},
    sync::Arc,
};

use futures_util::future::join_all;
use oda_events::{
    Failure, Kind, code,
    event::{Event, TodoWrite, ToolResult},
};

use super::{Mcp, Menu, Toolset, commands::Commands, files::Files, skills::Skills, todo::Todos};
use crate::{
    config::Config,
    plugin::{self, Plugin, Snapshot},
};

/// The toolsets of one agent.
pub struct Toolbox {
    pub(super) config: Rc<Config>,
    cwd: PathBuf,
    /// Those that end with the agent.
    own: Vec<Rc<dyn Toolset>>,
    /// Found at the first turn, so that opening a session reads no folders.
    skills: OnceCell<Rc<Skills>>,
    mcp: Rc<Mcp>,
    /// Weak, because the schemas would be most of an idle session's memory.
    menu: RefCell<Weak<Menu>>,
}

impl Toolbox {
    /// The tools that `config` switches on, those of `mcp`, which its owner closes, and any of the agent's own.
    pub fn new(config: Rc<Config>, cwd: &Path, mcp: Rc<Mcp>, delegation: Option<Rc<dyn Toolset>>) -> Self {
        let mut own: Vec<Rc<dyn Toolset>> = vec![Rc::new(Commands::new(config.clone()))];
        if config.agent.files {
            own.push(Rc::new(Files::new(config.clone())));
        }
        if config.agent.todo {
            own.push(Rc::new(Todos::default()));
        }
        own.extend(delegation);
        Self { config, cwd: cwd.to_owned(), own, skills: OnceCell::new(), mcp, menu: RefCell::default() }
    }

    /// The tools for a turn that holds `plugins`. It is the last turn's menu if someone has kept that
    /// and no tool plugin has changed.
    pub async fn menu(&self, plugins: &Snapshot) -> Result<Rc<Menu>, Failure> {
        let is_tool = |plugin: &&Arc<Plugin>| plugin.kind() == plugin::Kind::Tool;
        let plugins: Vec<_> = plugins.iter().filter(is_tool).filter(|_| self.config.agent.plugin_tools).collect();
        if let Some(menu) = self.menu.borrow().upgrade().filter(|menu| menu.serves(&plugins)) {
            return Ok(menu);
        }
        let menu = Menu::new(&self.toolsets(), &plugins).await.map_err(|fault| Failure::new(code::UNKNOWN, fault))?;
        let menu = Rc::new(menu);
        self.menu.replace(Rc::downgrade(&menu));
        Ok(menu)
    }

    /// The message that lists the skills, in at most `max_bytes`; none if there are none.
    pub fn skill_catalog(&self, max_bytes: usize) -> Option<String> {
        self.skills()?.catalog(max_bytes)
    }

    /// Shows the tools an event of a stored session.
    pub fn restore(&self, event: &Event<'_>) {
        if [TodoWrite::KIND, ToolResult::KIND].contains(&&*event.kind) {
            self.own.iter().for_each(|toolset| toolset.restore(event));
        }
    }

    /// Readies the tools for another access mode, or says why it cannot change now.
    pub async fn leave_mode(&self) -> Result<(), String> {
        for toolset in &self.own {
            toolset.leave_mode().await?;
        }
        Ok(())
    }

    /// Ends every process that the tools own.
    pub async fn close(&self) {
        join_all(self.own.iter().map(|toolset| toolset.close())).await;
    }

    pub(super) fn toolsets(&self) -> Vec<Rc<dyn Toolset>> {
        let mut toolsets = self.own.clone();
        toolsets.extend(self.skills().map(|skills| skills.clone() as Rc<dyn Toolset>));
        toolsets.push(self.mcp.clone());
        toolsets
    }

    fn skills(&self) -> Option<&Rc<Skills>> {
        self.config.agent.skills.then(|| self.skills.get_or_init(|| Rc::new(Skills::discover(&self.config, &self.cwd))))
    }
}
