//! A session's configuration options: the model, the reasoning effort and the access mode.

use agent_client_protocol_schema::v1::{
    self as acp, SessionConfigOption, SessionConfigOptionCategory as Category, SessionConfigSelectGroup as Group,
    SessionConfigSelectOption as Choice,
};
use oda_guest::{
    events::{
        Mode,
        command::{ConfigureSession, ListRoutes, RouteInfo, SessionInfo},
        event::Route,
    },
    jsonrpc::{Error, Id},
};

use crate::{Agent, Host, sessions::refusal, transcript::Update};

const MODEL: &str = "model";
const EFFORT: &str = "reasoning_effort";
const MODE: &str = "mode";

/// The value that stands for no effort, or for no model.
const NONE: &str = "";

impl Agent {
    /// The whole list, for a session in this state.
    pub fn options(&self, info: &SessionInfo) -> Vec<SessionConfigOption> {
        let route = info.route.as_ref();
        let options = [self.model_option(route), route.and_then(effort_option), Some(self.mode_option(info.mode))];
        options.into_iter().flatten().collect()
    }

    /// Serves `session/set_config_option`.
    pub fn set_option(
        &mut self,
        id: Id,
        request: &acp::SetSessionConfigOptionRequest,
        host: &mut Host,
    ) -> Result<(), Error> {
        let session_id = request.session_id.to_string();
        let info = self.session(&session_id)?.info.clone();
        let option = &*request.config_id.0;
        let acp::SessionConfigOptionValue::ValueId { value } = &request.value else {
            return Err(Error::invalid_params(format!("the value of the option {option:?} must be a string")));
        };
        let change = self.change(&info, option, &value.0)?;
        self.hold(&session_id);
        host.ask(change, move |agent, info, host| {
            match info {
                Ok(info) => {
                    host.respond(&id, &acp::SetSessionConfigOptionResponse::new(agent.options(&info)));
                    agent.sessions.entry(session_id.clone()).and_modify(|session| session.info = info);
                }
                Err(failure) => host.refuse(&id, refusal(&session_id, failure)),
            }
            agent.release(&session_id, host);
        });
        Ok(())
    }

    /// The command that gives `option` this value, if the value is among its choices.
    fn change(&self, info: &SessionInfo, option: &str, value: &str) -> Result<ConfigureSession, Error> {
        let unchanged = ConfigureSession { session_id: info.session_id.clone(), route: None, mode: None };
        let current = info.route.as_ref();
        let change = match (option, current) {
            (MODEL, None) if value == NONE => Some(unchanged),
            (MODEL, _) => self.models(current).find(|&name| value.split_once('/') == Some(name)).map(|name| {
                let route = Route { provider: name.0.to_owned(), model: name.1.to_owned(), ..Route::default() };
                ConfigureSession { route: Some(route), ..unchanged }
            }),
            (EFFORT, Some(current)) if !current.efforts.is_empty() => {
                efforts(current).any(|effort| effort == value).then(|| {
                    let reasoning_effort = (value != NONE).then(|| value.to_owned());
                    ConfigureSession { route: Some(Route { reasoning_effort, ..current.route.clone() }), ..unchanged }
                })
            }
            (MODE, _) => match value.parse() {
                Ok(mode) if mode > self.start.mode => {
                    return Err(Error::invalid_params(format!(
                        "the mode {mode} is wider than {}, which Oda was started with; restart it with --mode {mode}",
                        self.start.mode
                    )));
                }
                mode => mode.ok().map(|mode| ConfigureSession { mode: Some(mode), ..unchanged }),
            },
            _ => return Err(Error::invalid_params(format!("this session has no option {option:?}"))),
        };
        change.ok_or_else(|| Error::invalid_params(format!("{value:?} is not among the choices for {option:?}")))
    }

    /// Each provider and model on offer. The current one is among them even if it is hidden or unlisted.
    fn models<'a>(&'a self, current: Option<&'a RouteInfo>) -> impl Iterator<Item = (&'a str, &'a str)> {
        let listed = self.routes.iter().map(|route| (route.provider.as_str(), route.model.as_str()));
        let current = current.map(|info| (info.route.provider.as_str(), info.route.model.as_str()));
        listed.clone().chain(current.filter(|current| listed.clone().all(|name| name != *current)))
    }

    fn model_option(&self, current: Option<&RouteInfo>) -> Option<SessionConfigOption> {
        let mut groups: Vec<Group> = Vec::new();
        for (provider, model) in self.models(current) {
            let choice = Choice::new(format!("{provider}/{model}"), model);
            match groups.iter_mut().find(|group| group.name == provider) {
                Some(group) => group.options.push(choice),
                None => groups.push(Group::new(provider.to_owned(), provider, vec![choice])),
            }
        }
        let value = match current {
            Some(RouteInfo { route, .. }) => format!("{}/{}", route.provider, route.model),
            None if groups.is_empty() => return None,
            None => {
                groups.insert(0, Group::new(NONE, "None", vec![Choice::new(NONE, "No model chosen")]));
                NONE.to_owned()
            }
        };
        Some(SessionConfigOption::select(MODEL, "Model", value, groups).category(Category::Model))
    }

    fn mode_option(&self, current: Mode) -> SessionConfigOption {
        let modes = Mode::ALL.into_iter().filter(|mode| *mode <= self.start.mode.max(current));
        let choices: Vec<Choice> = modes.map(mode_choice).collect();
        SessionConfigOption::select(MODE, "Access", current.name(), choices).category(Category::Mode)
    }
}

/// Lists the models again, and tells the open sessions if they have changed. Nothing need wait for
/// it: a session that opens first is told too.
pub fn refresh_routes(host: &mut Host) {
    host.ask(ListRoutes {}, |agent, routes, host| {
        // A list that cannot be made now leaves the last one standing.
        if let Ok(routes) = routes
            && routes != agent.routes
        {
            agent.routes = routes;
            agent.sessions.keys().for_each(|session_id| announce_options(session_id.clone(), host));
        }
    });
}

/// Asks for the session's state first, since one that had no model may have one now.
fn announce_options(session_id: String, host: &mut Host) {
    host.ask(ConfigureSession { session_id, route: None, mode: None }, |agent, info, host| {
        let Ok(info) = info else { return };
        let update = Update::Options(acp::ConfigOptionUpdate::new(agent.options(&info)));
        if let Some(session) = agent.sessions.get_mut(&info.session_id) {
            session.transcript.send(update, host);
            session.info = info;
        }
    });
}

fn effort_option(current: &RouteInfo) -> Option<SessionConfigOption> {
    if current.efforts.is_empty() {
        return None;
    }
    let choice = |effort: &str| Choice::new(effort.to_owned(), if effort == NONE { "default" } else { effort });
    let choices: Vec<Choice> = efforts(current).map(choice).collect();
    let value = current.route.reasoning_effort.clone().unwrap_or_default();
    Some(SessionConfigOption::select(EFFORT, "Reasoning effort", value, choices).category(Category::ThoughtLevel))
}

fn efforts(current: &RouteInfo) -> impl Iterator<Item = &str> {
    current.default_effort.is_none().then_some(NONE).into_iter().chain(current.efforts.iter().map(String::as_str))
}

fn mode_choice(mode: Mode) -> Choice {
    let (name, description) = match mode {
        Mode::ReadOnly => ("Read only", "Changes no file without asking"),
        Mode::WorkspaceWrite => ("Workspace", "Writes in the workspace and temporary folders, and asks for more"),
        Mode::DangerFullAccess => ("Full access", "Runs with no sandbox and never asks"),
    };
    Choice::new(mode.name(), name).description(description)
}
