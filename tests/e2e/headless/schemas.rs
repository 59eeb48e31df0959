//! `--output-schema`.

use oda_tests::{Fixture, Reply, Role};

use super::{check_refused, check_sound};

const SCHEMA: &str = r#"{
  "type": "object",
  "properties": {"qualité": {"enum": ["good", "bad"]}},
  "required": ["qualité"]
}"#;
const VALID: &str = r#"{"qualité": "good"}"#;
const RUN: [&str; 4] = ["run", "--output-schema", "my schema.json", "Judge"];

fn with_schema(schema: impl AsRef<[u8]>) -> Fixture {
    let oda = Fixture::new();
    oda.write(RUN[2], schema);
    oda
}

#[test]
fn the_model_is_given_the_schema_and_a_valid_answer_is_printed() {
    for schema in [SCHEMA.to_owned(), format!("\u{feff}{}\r\n", SCHEMA.replace('\n', "\r\n"))] {
        let oda = with_schema(schema);
        oda.mock.script([Reply::bash("true").and_text("Only the last message must be JSON."), Reply::text(VALID)]);
        assert_eq!(oda.run(&RUN).success().stdout, format!("{VALID}\n"));
        assert!(oda.mock.requests()[0].mentions(r#""required":["qualité"]"#));
    }
}

#[test]
fn the_model_is_told_why_an_answer_will_not_do_and_tries_twice_more() {
    let oda = with_schema(SCHEMA);
    oda.mock.script([Reply::text("It is good."), Reply::text(r#"{"qualité": "fine"}"#), Reply::text(VALID)]);
    assert_eq!(oda.run(&RUN).success().stdout, format!("{VALID}\n"));
    let requests = oda.mock.requests();
    assert!(requests[1].fresh_mentions("not JSON") && requests[2].fresh_mentions("fine"));
}

#[test]
fn a_third_invalid_answer_fails_the_run_and_the_schema_ends_with_it() {
    let oda = with_schema(SCHEMA);
    oda.mock.script([Reply::text("{}"), Reply::reasoning("Hm."), Reply::text("[]")]);
    let output = oda.run(&RUN).failure().says("oda: OUTPUT_SCHEMA: ");
    assert_eq!((&*output.stdout, oda.mock.requests().len()), ("", 3));
    check_sound(&oda, &output.session_id());
}

#[test]
fn the_schema_is_sent_once_and_withdrawn_once_by_the_runs_without_it() {
    let oda = with_schema(SCHEMA);
    let times_told = || {
        let told = oda.mock.last_request().texts(Role::User).concat();
        [r#""required":["qualité"]"#, "no longer applies"].map(|text| told.matches(text).count())
    };
    oda.mock.script(["It is good.", "{}", VALID, "Prose.", "Prose.", VALID].map(Reply::text));
    let session = oda.run(&RUN).success().session_id();
    assert_eq!(times_told(), [1, 0]);
    for _ in 0..2 {
        assert_eq!(oda.run(&["run", "--session-id", &session, "Explain"]).success().stdout, "Prose.\n");
        assert_eq!(times_told(), [1, 1]);
    }
    oda.run(&[&RUN[..], &["--session-id", &session]].concat()).success();
    assert_eq!(times_told(), [2, 1]);
}

#[test]
fn corrections_spend_the_budget() {
    let oda = with_schema(SCHEMA);
    oda.mock.push(Reply::text("{}"));
    oda.run(&[&RUN[..], &["--max-steps", "1"]].concat()).failure().says("oda: BUDGET: ");
}

#[test]
fn a_bad_schema_file_is_refused() {
    let oda = Fixture::new();
    check_refused(&oda, oda.run(&RUN), "--output-schema: cannot read my schema.json");
    for (schema, fault) in [
        (&b""[..], "my schema.json is not JSON"),
        (b"{\n\"type\": \"object\",\n}", "line 3"),
        (b"[]", "my schema.json is not a JSON Schema"),
        (b"\xff\xfe{\0}\0", "UTF-8"),
        (br#"{"type": "objcet"}"#, "objcet"),
        (br#"{"pattern": "("}"#, "not a usable JSON Schema"),
        (br##"{"$ref": "#/$defs/absent"}"##, "absent"),
    ] {
        oda.write(RUN[2], schema);
        check_refused(&oda, oda.run(&RUN), fault);
    }
}

#[test]
fn a_schema_cannot_make_oda_fetch_another() {
    let oda = Fixture::new();
    oda.write(RUN[2], format!(r#"{{"$ref": "{}/schema.json"}}"#, oda.mock.url()));
    check_refused(&oda, oda.run(&RUN), "not a usable JSON Schema");
    assert_eq!(oda.mock.connections(), 0);
}
