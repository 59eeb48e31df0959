//! No server's choice of tool names can break a request.

use std::collections::BTreeMap;

use oda_tests::{Api, Fixture};
use serde_json::json;

use super::{configure, offered};

/// Calls every offered tool, and gives where each call arrived, by the name that the model used.
fn routes(oda: &Fixture, session: &str) -> BTreeMap<String, String> {
    let mut sdk = oda.sdk();
    sdk.tool_in(session, "glob", json!({"pattern": "*"})).ok();
    offered(oda).into_iter().map(|name| (name.clone(), sdk.tool_in(session, &name, json!({})).ok())).collect()
}

#[test]
fn names_are_valid_distinct_and_stable_and_reach_the_right_tool() {
    let oda = Fixture::new();
    let (long, longer) = ("n".repeat(100), "n".repeat(101));
    let wide = "serveur de documentation très détaillée ".repeat(2);
    let mut servers = [
        ("docs", vec!["docs.find", "docs_find", &long, &longer, "search", "b__c", "検索"]),
        ("web", vec!["search", "search"]),
        ("docs__b", vec!["c"]),
        (&wide, vec!["search"]),
    ];
    let configure_all = |servers: &[(&str, Vec<&str>)]| {
        for (name, tools) in servers {
            configure(&oda, name, &tools.iter().flat_map(|tool| ["--tool", tool]).collect::<Vec<_>>());
        }
    };
    configure_all(&servers);
    let first = routes(&oda, "first");

    let mut reached: Vec<&String> = first.values().collect();
    let mut expected: Vec<String> =
        servers.iter().flat_map(|(name, tools)| tools.iter().map(move |tool| format!("{name}/{tool}"))).collect();
    reached.sort();
    expected.sort();
    expected.dedup();
    assert_eq!(reached, expected.iter().collect::<Vec<_>>());
    let is_valid =
        |name: &String| name.len() <= 64 && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
    assert!(first.keys().all(is_valid), "{first:?}");
    assert_eq!(first["mcp__docs__docs_find"], "docs/docs_find");
    assert_eq!(first["mcp__web__search"], "web/search");

    servers[0].1.reverse();
    configure_all(&servers);
    assert_eq!(routes(&oda, "second"), first);
}

#[test]
fn every_provider_accepts_a_tool_with_a_dotted_name_and_a_loose_schema() {
    for api in Api::ALL {
        let oda = Fixture::with_api(api);
        configure(&oda, "s", &["--tool", "a.b"]);
        assert_eq!(routes(&oda, "main").into_values().collect::<Vec<_>>(), ["s/a.b"]);
        let (name, request) = (offered(&oda).remove(0), oda.mock.last_request());
        let schema = &request.tools.iter().find(|tool| tool.name == name).unwrap().schema;
        let properties = json!({"count": {"type": "integer"}, "by": {}, "id": {"type": "string"}});
        assert_eq!(*schema, json!({"type": "object", "properties": properties}), "{api:?}");
    }
}
