//! An adapter that plays a fixed conversation in place of a model.

#[cfg(test)]
mod tests;
mod tour;

use oda_guest::{
    adapter::{Adapter, AdapterSettings, Endpoint, Reply, Stop},
    events::{Message, Role, source, to_json},
};
use serde::Deserialize;
use serde_json::{Map, Value};

/// The operator's options.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Script {
    /// Without any, the tour is played.
    steps: Option<Vec<Step>>,
}

/// One reply. A step without calls ends the answer to a prompt.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    reasoning: String,
    text: String,
    calls: Vec<Call>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    name: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

impl Adapter for Script {
    const FORMAT: &str = "script";
    type State = ();

    fn endpoint(&self, _: &AdapterSettings) -> Result<Endpoint, String> {
        let steps = self.steps.clone().unwrap_or_else(tour::steps);
        validate(&steps)?;
        Ok(Endpoint::local(move |history, reply| {
            play(next_step(&steps, history), history, reply);
            Ok(())
        }))
    }
}

oda_guest::export_adapter!(Script);

fn validate(steps: &[Step]) -> Result<(), String> {
    if let Some(index) = steps.iter().position(|step| step.text.trim().is_empty() && step.calls.is_empty()) {
        return Err(format!("options.steps[{index}] says nothing; give it `text` or `calls`"));
    }
    match steps.last() {
        None => Err(r#"options.steps is empty; add one, as in steps = [{ text = "Hello." }]"#.to_owned()),
        Some(last) if last.calls.is_empty() => Ok(()),
        Some(_) => Err("options.steps ends with calls; add a step that has only `text`".to_owned()),
    }
}

/// The place in the script follows from the history alone, so that it is the same after a restart. Each prompt
/// starts the next answer, even if the one before it was cancelled, and after the last answer comes the first.
fn next_step<'a>(steps: &'a [Step], history: &[Message]) -> &'a Step {
    let answers: Vec<&[Step]> = steps.split_inclusive(|step| step.calls.is_empty()).collect();
    let prompts = history.iter().filter(|message| is_prompt(message)).count();
    let answer = answers[prompts.saturating_sub(1) % answers.len()];
    let since_prompt = history.iter().rev().take_while(|message| !is_prompt(message));
    let replies = since_prompt.filter(|message| message.role == Role::Assistant).count();
    &answer[replies.min(answer.len() - 1)]
}

fn is_prompt(message: &Message) -> bool {
    const FROM_ODA: [&str; 7] = [
        source::RUNTIME_CONTEXT,
        source::AGENT_INSTRUCTIONS,
        source::SKILL_CATALOG,
        source::TOOL_JOBS,
        source::SUBAGENT_SETTLED,
        source::COMPACT_CHECKPOINT,
        source::OUTPUT_SCHEMA,
    ];
    message.role == Role::User && !FROM_ODA.contains(&&*message.source.kind)
}

fn play(step: &Step, history: &[Message], reply: &mut Reply) {
    let last = |is_wanted: fn(&Message) -> bool| history.iter().rfind(|message| is_wanted(message)).map(Message::text);
    let prompt = last(is_prompt).unwrap_or_default();
    let output = last(|message| message.role == Role::Tool).unwrap_or_default();
    // Splitting first keeps a placeholder inside the output from being filled as well.
    let fill = |text: &str| {
        let pieces: Vec<String> = text.split("{{output}}").map(|piece| piece.replace("{{prompt}}", &prompt)).collect();
        pieces.join(output.trim_end())
    };
    reply.reasoning(&fill(&step.reasoning));
    reply.text(&fill(&step.text));
    // Arguments are not filled in, since a prompt must never become part of a command.
    for call in &step.calls {
        reply.call("", &call.name, &to_json(&call.arguments));
    }
    reply.stop(Stop::Complete);
}
