/** What the client makes of a runtime that says odd things, falls silent or dies. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { JsonRpcResponseError, RequestTimeoutError, TransportClosedError } from "oda-sdk";

import { standIn, until } from "./support/fixture.js";

const protocolError = (message) => ({ name: "SdkProtocolError", message });

test("an error response keeps its code, message and data", async (t) => {
  const { oda } = standIn(t, ({ send }) => ({
    fail: (error, id) => void send({ id, error }),
    garble: (error) => void send({ id: null, error }),
  }));
  const error = { code: -32603, message: "a check failed", data: { code: "INVARIANT" } };
  await assert.rejects(
    oda.client.request("fail", error),
    new JsonRpcResponseError(error.code, error.message, error.data),
  );
  await assert.rejects(oda.client.request("garble", error), error);
  await assert.rejects(oda.client.request("fail", {}), protocolError(/^a response carried neither/));
});

test("a receipt without a message id fails the run", async (t) => {
  const { oda } = standIn(t, () => ({ "session/prompt": () => ({ messageId: 7 }) }));
  await assert.rejects(oda.run("Hi"), protocolError("session/prompt returned no message id: { messageId: 7 }"));
});

test("a turn's end must carry a known reason", async (t) => {
  const { oda } = standIn(t, ({ turn, event }) => ({
    "session/prompt": turn((session, data) => event(session, "turn/end", JSON.parse(data))),
  }));
  const ending = (data) => oda.run(JSON.stringify(data));
  for (const data of [null, {}, { reason: "completed" }, { reason: { kind: 1 } }]) {
    await assert.rejects(ending(data), protocolError(/^turn\/end carried no reason envelope: /));
  }
  const aborted = (kind) => ending({ reason: { kind: "aborted", reason: { kind } } });
  await assert.rejects(aborted("whim"), protocolError(/^turn\/end carried an unknown cause of abort: .*whim/));
  assert.equal((await aborted("parent")).finishReason, "aborted");
  assert.equal((await ending({ reason: { kind: "error", accepted: true } })).status, "error");
});

test("an event notification without an event fails the run", async (t) => {
  const { oda } = standIn(t, ({ turn, notify }) => ({
    "session/prompt": turn((sessionId) => notify("session.event", { sessionId })),
  }));
  await assert.rejects(oda.run("Hi"), protocolError(/^session.event carried no event/));
});

test("a run in which nothing happens has no answer and no reason", async (t) => {
  const { finalResponse, finishReason, status } = await standIn(t).oda.run("Hi");
  assert.deepEqual([finalResponse, finishReason, status], ["", null, "error"]);
});

test("a line that is not JSON-RPC ends the connection, and a blank one does not", async (t) => {
  const { oda } = standIn(t, () => ({ print: ({ text }) => (process.stdout.write(text), {}) }));
  await oda.client.request("print", { text: "\r\n\n" });
  await assert.rejects(oda.client.request("print", { text: "Welcome!\n" }), protocolError(/not JSON-RPC: 'Welcome!'$/));
  await assert.rejects(oda.run("Hi"), protocolError(/Welcome!/));
});

test("an unknown request from the runtime is refused, and so is an approval that nobody handles", async (t) => {
  const { oda, seen } = standIn(t, ({ send }) => ({ ask: ({ method }) => (send({ id: "q", method }), {}) }));
  for (const method of ["who/knows", "approval/request"]) await oda.client.request("ask", { method });
  await until(() => seen("response").length === 2);
  const [unknown, approval] = seen("response");
  assert.deepEqual([unknown.id, unknown.error.code, approval.result], ["q", -32601, { optionId: "reject-once" }]);
});

test("a request times out alone, and its late answer is dropped", async (t) => {
  const { oda } = standIn(t, ({ send }) => ({ answer: (_, id) => (send({ id: id - 1, result: "late" }), "prompt") }));
  const message = `slow timed out after 20ms waiting for an answer from oda profile "sdk"; stderr tail:\n`;
  await assert.rejects(oda.client.request("slow", {}, 20), { name: "RequestTimeoutError", message });
  assert.equal(await oda.client.request("answer"), "prompt");
});

test("a turn that times out goes on, and its session is closed when it ends", async (t) => {
  const slow = ({ receipt, idle }) => ({
    "session/prompt": ({ sessionId }) => (receipt(sessionId), { messageId: "m1" }),
    finish: ({ sessionId }) => (idle(sessionId), {}),
  });
  const { oda, seen, steps } = standIn(t, slow, { requestTimeoutMs: 200 });
  const heard = [];
  const error = await oda.run("Hi", { onNotification: ({ method }) => heard.push(method) }).catch((error) => error);
  assert.ok(error instanceof RequestTimeoutError);
  assert.match(error.message, /^session\/prompt timed out after 200ms waiting for .*profile "sdk"; stderr tail:/);
  await until(() => seen("session/prompt").length === 1);
  await oda.client.request("finish", seen("session/prompt")[0].params, Infinity);
  await until(() => seen("session/close").length === 1);
  assert.deepEqual(steps().slice(2), ["session/prompt", "finish", "session/close"]);
  assert.ok(!heard.includes("session.status"));
});

test("an abort waits for the receipt before it cancels, and for idle before it rejects", async (t) => {
  const { oda, seen, steps } = standIn(t, ({ receipt, idle, send }) => ({
    "session/prompt": () => receipt("a") && undefined,
    accept: ({ id }) => (send({ id, result: { messageId: "m1" } }), {}),
    "session/cancel": () => ({}),
    finish: () => (idle("a"), {}),
  }));
  const controller = new AbortController();
  let outcome;
  oda.run("Hi", { sessionId: "a", signal: controller.signal }).catch((reason) => (outcome = reason));
  await until(() => seen("session/prompt").length === 1);
  controller.abort("enough");
  await oda.client.request("accept", seen("session/prompt")[0]);
  await until(() => seen("session/cancel").length === 1);
  assert.equal(outcome, undefined);
  await oda.client.request("finish");
  await until(() => outcome === "enough");
  assert.deepEqual(steps().slice(2), ["session/prompt", "accept", "session/cancel", "finish"]);
});

test("a signal that is aborted already starts nothing", async (t) => {
  const { oda, steps } = standIn(t);
  await assert.rejects(oda.run("Hi", { signal: AbortSignal.abort("no") }), (reason) => reason === "no");
  assert.deepEqual(steps(), []);
});

test("a dead runtime is reported with its exit code and its last 400 lines, from then on", async (t) => {
  const { oda } = standIn(t, ({ die }) => ({
    "session/prompt": () => die(Array.from({ length: 1000 }, (_, line) => `line ${line}\n`).join(""), 7),
  }));
  const error = await oda.run("Hi").catch((error) => error);
  assert.ok(error instanceof TransportClosedError);
  const tail = Array.from({ length: 400 }, (_, line) => `line ${600 + line}`).join("\n");
  assert.equal(error.message, `oda profile "sdk" exited with code 7; stderr tail:\n${tail}`);
  assert.deepEqual([error.exitCode, error.signal, error.stderrTail], [7, null, tail]);
  await assert.rejects(oda.run("Again"), error);
});

test("one endless line of stderr is cut", async (t) => {
  const { oda } = standIn(t, ({ die }) => ({ crash: () => die("x".repeat(30_000), 1) }));
  await assert.rejects(oda.client.request("crash"), { stderrTail: "x".repeat(8192) });
});

test("a killed runtime is reported with its signal, though a child of it holds the pipes", async (t) => {
  const { oda, seen } = standIn(t, ({ spawn, note }) => ({
    crash() {
      note("child", { pid: spawn("sleep", ["600"], { stdio: "inherit" }).pid });
      process.kill(process.pid, "SIGKILL");
    },
  }));
  const error = await oda.client.request("crash").catch((error) => error);
  process.kill(seen("child")[0].pid);
  assert.deepEqual([error.name, error.exitCode, error.signal], ["TransportClosedError", null, "SIGKILL"]);
  assert.match(error.message, /was killed by SIGKILL/);
});

test("a runtime that closes its output is gone", async (t) => {
  const { oda } = standIn(t, ({ closeSync }) => ({ mute: () => closeSync(1) }));
  await assert.rejects(oda.client.request("mute"), { name: "TransportClosedError", message: /closed its end/ });
});
