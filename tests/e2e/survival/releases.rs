//! Logs that released versions wrote, which every later version has to open. They are never edited.

use oda_tests::{Fixture, Role};

/// Each was recorded in `/srv/app`, and holds a retry, file and shell calls, a to-do list, a sub-agent, a compaction,
/// an approval and a job.
const LOGS: [&str; 1] = [include_str!("releases/0.1.0.jsonl")];

#[test]
fn each_releases_log_verifies_and_continues() {
    for log in LOGS {
        let oda = Fixture::answering();
        oda.write(oda.log_path("recorded"), log.replace("/srv/app", oda.workspace.to_str().unwrap()));
        oda.run(&["sessions", "verify", "recorded"]).success();
        assert!(oda.run(&["sessions", "show", "recorded"]).success().stdout.contains("The notes are written."));

        oda.run(&["run", "--session-id", "recorded", "Go on"]).success();
        let request = oda.mock.last_request();
        assert!(request.mentions("The notes were written and counted."), "the summary stands in for the first turns");
        assert!(request.texts(Role::User).contains(&"Start the job") && request.tool_results().contains(&"kept"));
        oda.run(&["sessions", "verify", "recorded"]).success();
    }
}
