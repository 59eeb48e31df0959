use oda_guest::adapter::{
    AdapterSettings, GEMINI_STAND_IN, Outcome,
    testing::{Trial, picture, settings, stream},
};
use serde_json::{Value, json};

use crate::Gemini;

fn trial(model: &str) -> Trial<Gemini> {
    Trial::new(AdapterSettings { model: model.into(), ..settings(json!({})) }).unwrap()
}

#[test]
fn damaged_streams_end_in_one_outcome() {
    trial("small").survive_damage("fixtures");
}

#[test]
fn the_name_of_a_model_stays_text_in_the_path() {
    let path = trial("models/a-2.5/../b?c#d").request().path;
    assert_eq!(path, "/v1beta/models/a-2.5%2F..%2Fb%3Fc%23d:streamGenerateContent?alt=sse");
}

#[test]
fn an_effort_is_sent_as_the_model_takes_it() {
    let cases = [
        ("level", None, json!({"includeThoughts": true})),
        ("level", Some("low"), json!({"includeThoughts": true, "thinkingLevel": "LOW"})),
        ("budget", Some("300"), json!({"includeThoughts": true, "thinkingBudget": 300})),
        ("budget", Some("off"), json!({"thinkingBudget": 0})),
        ("unsupported", None, Value::Null),
    ];
    for (style, effort, expected) in cases {
        let settings =
            AdapterSettings { reasoning_effort: effort.map(Into::into), ..settings(json!({"thinking": style})) };
        assert_eq!(
            Trial::<Gemini>::new(settings).unwrap().request().body["generationConfig"]["thinkingConfig"],
            expected
        );
    }
}

#[test]
fn only_the_first_call_is_signed_and_by_a_stand_in_for_another_model() {
    let mut first = trial("small");
    first.step(include_str!("../fixtures/calls.body"));
    let mut second = trial("large");
    second.history.clone_from(&first.history);
    for (mut trial, signature) in [(first, "U2lnbmVk"), (second, GEMINI_STAND_IN)] {
        let parts = &trial.request().body["contents"][1]["parts"];
        assert_eq!((&parts[0]["thoughtSignature"], &parts[1]["thoughtSignature"]), (&json!(signature), &Value::Null));
    }
}

#[test]
fn results_share_one_turn_in_the_order_of_the_calls() {
    let mut trial = trial("small");
    trial.step(include_str!("../fixtures/calls.body"));
    trial.answer_calls(&[picture()]);
    trial.history.swap(2, 3);
    let contents = &trial.request().body["contents"];
    let response = json!({"id": "call_a", "name": "bash", "response": {"output": ""}});
    assert_eq!((&contents[2]["parts"][0]["functionResponse"], contents[2]["parts"][1].is_object()), (&response, true));
    assert_eq!(contents[3]["parts"][1]["inlineData"]["data"], "UE5H");
}

#[test]
fn finish_reasons_that_are_no_success_are_classified() {
    for (reason, code) in
        [("SAFETY", "REFUSAL"), ("MALFORMED_FUNCTION_CALL", "SERVER"), ("MISSING_THOUGHT_SIGNATURE", "INVALID_REQUEST")]
    {
        let outcome = trial("small").step(&stream([json!({"candidates": [{"finishReason": reason}]})]));
        assert!(matches!(outcome, Outcome::Failed { failure, .. } if failure.code == code), "{reason}");
    }
}
