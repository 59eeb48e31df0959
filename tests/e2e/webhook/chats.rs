//! The chats that deliveries open.

use oda_tests::{Api, Gate, Reply, Signal, wait_until};
use serde_json::json;

use super::{Delivery, FORM, SECRET, Server, prompt_of, pull_request, with_rules};

#[test]
fn a_delivery_as_json_or_as_a_form_opens_a_chat_that_runs_to_its_answer() {
    let payload = pull_request("Café & 1+1=2, 100%");
    let encode = |byte: u8| if byte == b' ' { "+".to_owned() } else { format!("%{byte:02X}") };
    let form = format!("payload={}", payload.to_string().bytes().map(encode).collect::<String>());
    for delivery in [Delivery::of("d1", &payload), Delivery::signed("d1", form).with("Content-Type", FORM)] {
        let oda = with_rules(&["title = '#{{number}} {{pull_request.title}}'"]);
        let server = Server::start(&oda);
        assert_eq!(server.send(&delivery), 202);
        server.wait_for_lines(1, " completed");

        let [session] = oda.session_ids().try_into().unwrap();
        assert_eq!(session.strip_prefix("webhook-").map(str::len), Some(36));
        let (log, prompt) = (oda.log(&session), prompt_of(&oda, &session));
        assert_eq!((&*log.answer(), &log[0]["data"]["mode"]), ("Reviewed.", &json!("read-only")));
        assert_eq!(prompt["content"], json!([{"type": "text", "text": "Review 7"}]));
        let source = json!({"kind": "webhook", "provider": "github", "deliveryId": "d1", "ruleId": "review"});
        assert_eq!(prompt["source"], source);
        let title = &log.find_last("session/title")["data"];
        assert_eq!([&title["title"], &title["source"]["kind"]], ["#7 Café & 1+1=2, 100%", "webhook"]);

        // The server still runs, and has let go of the chat.
        assert!(oda.run(&["sessions", "list"]).success().stdout.contains("#7 Café"));
        oda.run(&["run", "--session-id", &session, "Go on"]).success();
        oda.run(&["sessions", "verify", &session]).success();
    }
}

#[test]
fn a_rule_sets_the_folder_the_mode_and_the_model() {
    let oda = with_rules(&["workspace = '../outside'\nmode = 'workspace-write'\nmodel = 'other/model'"]);
    oda.add_provider("other", Api::Messages).mock.push(Reply::bash("touch made"));
    let server = Server::start(&oda);
    server.deliver("d1");
    server.wait_for_lines(1, " completed");
    assert!(oda.outside.join("made").exists());
    assert_eq!(oda.mock.last_request().api, Api::Messages);
}

#[test]
fn by_default_a_chat_cannot_write_connect_ask_for_more_or_see_the_secret() {
    for (settings, has_network) in [("", false), ("sandbox.network = true", true)] {
        let oda = with_rules(&[""]);
        oda.config(settings);
        let server = Server::start(&oda);
        let socket = format!("/dev/tcp/{}", server.address.replace(':', "/"));
        let command = format!("touch made; env; (exec 3<>{socket}) 2>/dev/null && echo CONNECTED");
        let wider = json!({"command": "touch made", "sandbox_permissions": "workspace-write", "justification": "x"});
        oda.mock.push(Reply::call("bash", json!({"command": command})).and_call("bash", wider));
        server.deliver("d1");
        server.wait_for_lines(1, " completed");

        let log = oda.log(&oda.session_ids()[0]);
        let seen = log.tool_results().remove(0).ok();
        assert!(seen.contains("PATH=") && !seen.contains(SECRET) && !oda.path("made").exists(), "{seen}");
        assert_eq!(seen.contains("CONNECTED"), has_network);
        assert_eq!(log.find_last("approval/decided")["data"]["outcome"], "unavailable");
    }
}

#[test]
fn a_repeat_opens_no_second_chat_during_the_first_after_it_or_after_a_restart() {
    let oda = with_rules(&[""]);
    let gate = Gate::new();
    oda.config("webhook.max_running = 1").mock.push(Reply::empty().and_wait(&gate).and_text("Reviewed."));
    let server = Server::start(&oda);
    assert_eq!([server.deliver("d1"), server.deliver("d1")], [202, 202]);
    gate.open();
    server.wait_for_lines(1, " completed");
    assert_eq!(server.deliver("d1"), 202);
    server.wait_for_lines(2, "already opened");
    drop(server);

    let server = Server::start(&oda);
    assert_eq!(server.deliver("d1"), 202);
    server.wait_for_lines(1, "already opened");
    assert_eq!((oda.session_ids().len(), oda.mock.requests().len()), (1, 1));
}

#[test]
fn a_delivery_that_would_pass_max_running_opens_none_of_its_chats_and_can_come_again() {
    let oda = with_rules(&["id = 'one'", "id = 'two'"]);
    let gate = Gate::new();
    oda.config("webhook.max_running = 3");
    oda.mock.script([(); 2].map(|()| Reply::empty().and_wait(&gate).and_text("Reviewed.")));
    let server = Server::start(&oda);
    assert_eq!([server.deliver("d1"), server.deliver("d2")], [202, 503]);
    gate.open();
    server.wait_for_lines(2, " completed");
    assert_eq!(oda.session_ids().len(), 2);
    assert_eq!(server.deliver("d2"), 202);
    server.wait_for_lines(4, " completed");
}

#[test]
fn a_failed_chat_frees_its_place_and_its_error_is_not_quoted() {
    let oda = with_rules(&[""]);
    oda.config("webhook.max_running = 1").mock.push(Reply::error(400, "cannot take: a private title"));
    let server = Server::start(&oda);
    server.deliver("d1");
    server.wait_for_lines(1, "failed with INVALID_REQUEST");
    assert_eq!(server.deliver("d2"), 202);
    server.wait_for_lines(1, " completed");
    assert!(!server.stop().stderr.contains("private title"));
}

#[test]
fn a_signal_ends_running_chats_and_their_commands_and_exits_cleanly() {
    for signal in [Signal::INT, Signal::TERM] {
        let oda = with_rules(&["mode = 'workspace-write'"]);
        oda.mock.push(Reply::bash("touch started; sleep 600"));
        let mut server = Server::start(&oda);
        server.deliver("d1");
        wait_until("the command to start", || oda.path("started").exists());
        let _idle_client = server.connect();
        server.process.signal(signal);
        server.process.wait().success();
        wait_until("the command to end", || oda.processes().is_empty());
        let session = &oda.session_ids()[0];
        assert_eq!(oda.log(session).reason()["kind"], "aborted");
        oda.run(&["run", "--session-id", session, "Go on"]).success();
    }
}
