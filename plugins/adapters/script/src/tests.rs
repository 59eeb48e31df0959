use oda_guest::{
    adapter::testing::{Trial, settings},
    events::Block,
};
use serde_json::{Value, json};

use crate::Script;

fn trial(steps: Value) -> Result<Trial<Script>, String> {
    Trial::new(settings(json!({"steps": steps})))
}

/// Plays up to the next answer, with `output` as the result of each call.
fn answer(trial: &mut Trial<Script>, output: &str) -> String {
    loop {
        trial.step("");
        if trial.history.last().unwrap().tool_calls().next().is_none() {
            return trial.history.last().unwrap().text();
        }
        trial.answer_calls(&[Block::text(output)]);
    }
}

#[test]
fn the_tour_shows_the_real_output_for_every_prompt() {
    let mut trial = Trial::<Script>::new(settings(json!({}))).unwrap();
    for output in ["first", "second"] {
        let answer = answer(&mut trial, output);
        assert!(
            answer.contains(&format!("```\n{output}\n```")) && answer.contains("a script, not a model"),
            "{answer}"
        );
        trial.say(vec![Block::text("Again")]);
    }
}

#[test]
fn each_prompt_gets_the_next_answer() {
    let steps = json!([{"calls": [{"name": "bash"}]}, {"text": "{{output}}!"}, {"text": "You said {{prompt}}"}]);
    let mut trial = trial(steps).unwrap();
    for expected in ["{{prompt}}!", "You said {{output}}", "{{prompt}}!"] {
        assert_eq!(answer(&mut trial, "{{prompt}}\n"), expected);
        trial.say(vec![Block::text("{{output}}")]);
    }
}

#[test]
fn a_script_that_cannot_be_played_is_refused() {
    let cases = [
        (json!([]), "options.steps is empty"),
        (json!([{"reasoning": "Hm"}]), "options.steps[0] says nothing"),
        (json!([{"calls": [{"name": "bash"}]}]), "options.steps ends with calls"),
        (json!([{"text": "a"}, {"txt": "b"}]), "options.steps[1].txt: unknown field"),
    ];
    for (steps, expected) in cases {
        let error = trial(steps).err().unwrap();
        assert!(error.starts_with(expected), "{error}");
    }
}
