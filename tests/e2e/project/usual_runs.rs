//! What most runs do, through each profile. `tests/order-code` traces this to learn which code is used.

use oda_tests::{Fixture, Reply};
use serde_json::json;

#[test]
fn each_profile_runs_a_command() {
    let oda = Fixture::new();
    let script = || oda.mock.script([Reply::bash("echo hi"), Reply::reasoning("Good.").and_text("It said hi.")]);

    script();
    let run = oda.run(&["run", "Say hi"]).success();
    assert_eq!(run.stdout, "It said hi.\n");

    for profile in ["sdk", "sdk-minimal"] {
        script();
        let mut sdk = oda.sdk_with(&[profile], json!({}));
        assert_eq!(sdk.prompt(profile, "Say hi").answer(), "It said hi.");
        sdk.shutdown().success();
    }

    script();
    let mut acp = oda.client(&["acp"]);
    acp.call("initialize", json!({"protocolVersion": 1}));
    acp.call("session/new", json!({"cwd": oda.workspace, "mcpServers": []}));
    acp.call("session/resume", json!({"sessionId": run.session_id(), "cwd": oda.workspace}));
    let prompt = json!({"sessionId": run.session_id(), "prompt": [{"type": "text", "text": "Again"}]});
    assert_eq!(acp.call("session/prompt", prompt)["stopReason"], "end_turn");
    acp.finish().success();
}
