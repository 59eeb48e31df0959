/** Whole runs, on the real binary. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { JsonRpcResponseError, TransportClosedError, VERSION } from "oda-sdk";

import { isAlive, PACKAGE, real, until } from "./support/fixture.js";
import { call } from "./support/model.js";

test("a run on the default route gives the answer and the turn's events", async (t) => {
  const { open, model } = await real(t);
  const heard = [];
  const result = await open().run("Hi", { onNotification: (notification) => heard.push(notification) });

  assert.deepEqual([result.finalResponse, result.finishReason, result.status], ["Hello there.", "completed", "ok"]);
  assert.match(result.sessionId, /^session-[0-9a-f]{32}$/);
  assert.deepEqual([result.events[0].type, result.events.at(-1).type], ["agent/inbox/spliced", "turn/end"]);
  assert.deepEqual(result.notifications.at(-1).params, { sessionId: result.sessionId, status: "idle" });
  assert.deepEqual(heard, result.notifications);
  assert.equal(model.requests[0].model, "deepseek-v4-flash");
});

test("the package, its constant and the runtime have one version", async (t) => {
  const { open, workspace } = await real(t);
  const handshake = { cwd: workspace, provider: "deepseek-official", model: "deepseek-v4-flash" };
  assert.equal((await open().client.initialize(handshake)).serverInfo.version, VERSION);
  assert.equal(JSON.parse(readFileSync(join(PACKAGE, "package.json"))).version, VERSION);
});

for (const profile of ["sdk", "sdk-minimal"]) {
  test(`a command runs in the workspace under ${profile}`, async (t) => {
    const { open, workspace } = await real(t);
    const { finalResponse } = await open({ profile }).run([{ type: "text", text: call("bash", { command: "pwd" }) }]);
    assert.equal(finalResponse.split("\n")[0], workspace);
  });
}

test("the effort and the token cap reach the model", async (t) => {
  const { open, model } = await real(t);
  await open({ reasoningEffort: "low", maxTokens: 4096 }).run("Hi");
  assert.deepEqual([model.requests[0].output_config.effort, model.requests[0].max_tokens], ["low", 4096]);
});

test("a session keeps its history, also in the next runtime", async (t) => {
  const { open, model } = await real(t);
  const first = open();
  await first.session("chat").run("One");
  await first.run("Two", { sessionId: "chat" });
  await first.close();
  await open().session("chat").run("Three");
  assert.match(JSON.stringify(model.requests[2].messages), /"One".*"Two".*"Three"/);
});

test("a run's own session is closed afterwards, and a named one stays open", async (t) => {
  const { open } = await real(t);
  const [first, second] = [open(), open()];
  const { sessionId } = await first.run("Hi");
  await first.run("Hi", { sessionId: "named" });
  assert.equal((await second.run("Again", { sessionId })).status, "ok");
  await assert.rejects(second.run("Again", { sessionId: "named" }), { name: "JsonRpcResponseError", code: -32603 });
});

test("runs at the same time each get their own answer", async (t) => {
  const oda = (await real(t)).open();
  const words = ["one", "two", "three", "four"];
  const results = await Promise.all(words.map((word) => oda.run(call("bash", { command: `echo ${word}` }))));
  assert.deepEqual(
    results.map(({ finalResponse }) => finalResponse.trim()),
    words,
  );
});

test("text comes through whole, whatever it holds", async (t) => {
  const { open, model } = await real(t);
  const text = `内é\u2028\u2029\r${"🙂".repeat(40_000)}`;
  const { events } = await open().run(`${text}${"🙂".slice(0, 1)}`);
  assert.equal(events[0].data.inserted[0].content[0].text, `${text}\uFFFD`);
  assert.ok(JSON.stringify(model.requests[0]).includes(JSON.stringify(`${text}\uFFFD`)));
});

test("deltas are streamed, and left out of the result", async (t) => {
  const deltas = [];
  const result = await (await real(t)).open({ onDelta: (delta) => deltas.push(delta) }).run("Hi");
  assert.equal(deltas.map(({ text }) => text).join(""), "Hello there.");
  assert.equal(deltas[0].sessionId, result.sessionId);
  assert.ok(result.notifications.every(({ method }) => method !== "session.delta"));
});

test("a failed turn is a result", async (t) => {
  const result = await (await real(t)).open().run("FAIL");
  assert.deepEqual([result.finalResponse, result.finishReason, result.status], ["", "error", "error"]);
});

test("the token limit is an error unless a patch accepts it", async (t) => {
  const { open, root } = await real(t);
  const patches = [false, true].map((accept) => {
    writeFileSync(join(root, `${accept}.toml`), `max_tokens_as_success = ${accept}`);
    return join(root, `${accept}.toml`);
  });
  const outcome = async (options) => {
    const { finalResponse, finishReason, status } = await open(options).run("RAMBLE");
    return [finalResponse, finishReason, status];
  };
  assert.deepEqual(await outcome({}), ["And then", "max-tokens", "error"]);
  assert.deepEqual(await outcome({ patches }), ["And then", "max-tokens", "ok"]);
});

test("only an approval of `true` lets a call run", async (t) => {
  const { open, outside } = await real(t);
  const answers = {
    true: async () => true,
    false: () => false,
    truthy: () => "yes",
    throws: () => assert.fail("no answer"),
    rejects: () => Promise.reject(new Error("no answer")),
  };
  const oda = open({ onApproval: ({ reason }) => answers[reason]() });
  for (const justification of Object.keys(answers)) {
    const path = join(outside, justification);
    const input = { file_path: path, content: "x", sandbox_permissions: "danger-full-access", justification };
    const { events } = await oda.run(call("write", input));
    const { outcome } = events.find(({ type }) => type === "approval/decided").data;
    assert.deepEqual(
      [outcome, existsSync(path)],
      justification === "true" ? ["allowed-once", true] : ["rejected", false],
    );
  }
});

test("aborting cancels the turn, and the session goes on", async (t) => {
  const { open, model } = await real(t);
  const [session, controller, reason, heard] = [open().session(), new AbortController(), new Error("enough"), []];
  model.once("held", () => controller.abort(reason));
  const running = session.run("HOLD", {
    signal: controller.signal,
    onNotification: ({ params }) => heard.push(params),
  });
  await assert.rejects(running, (error) => error === reason);
  assert.deepEqual(heard.at(-2).event.data.reason, { kind: "aborted", reason: { kind: "user" } });
  assert.equal(heard.at(-1).status, "idle");
  model.once("held", (release) => release());
  assert.equal((await session.run("Go on")).status, "ok");
});

test("a refusal keeps its code and message, and the runtime stays usable", async (t) => {
  const oda = (await real(t)).open();
  await assert.rejects(oda.run([]), { name: "JsonRpcResponseError", code: -32602 });
  await assert.rejects(oda.client.request("no/such"), { code: -32601, message: /no\/such/ });
  await assert.rejects(oda.run("x".repeat(64 << 20)), { name: "RangeError", message: /at most 64 MiB/ });
  assert.equal((await oda.run("Hi")).status, "ok");
});

test("a model that cannot be served fails the start", async (t) => {
  const oda = (await real(t)).open({ model: "no-such-model" });
  await assert.rejects(
    oda.start(),
    (error) => error instanceof JsonRpcResponseError && /no-such-model/.test(error.message),
  );
});

test("a bad configuration fails the start with the runtime's words", async (t) => {
  const { open, root } = await real(t);
  writeFileSync(join(root, "bad.toml"), "colour = 1");
  const starting = open({ patches: [join(root, "bad.toml")] }).start();
  await assert.rejects(starting, { name: "TransportClosedError", exitCode: 1, stderrTail: /colour/ });
});

test("closing during a turn fails the run and stores the turn as aborted", async (t) => {
  const { open, model, home } = await real(t);
  const oda = open();
  const failure = assert.rejects(oda.run("HOLD", { sessionId: "cut" }), TransportClosedError);
  await once(model, "held");
  await oda.close();
  await failure;
  assert.match(readFileSync(join(home, "sessions/cut/session.jsonl"), "utf8"), /"kind":"disposed"/);
});

test("closing ends the processes that the agent started", async (t) => {
  const oda = (await real(t)).open({ profile: "sdk-minimal" });
  const pid = parseInt(
    (await oda.session().run(call("bash", { command: "sleep 600 & echo $!" }))).finalResponse.match(/^\d+$/m),
  );
  assert.ok(isAlive(pid));
  await oda.close();
  await until(() => !isAlive(pid));
});
