/** The stages of `close()`. */

import assert from "node:assert/strict";
import { ChildProcess } from "node:child_process";
import { test } from "node:test";

import { TransportClosedError } from "oda-sdk";

import { isAlive, standIn, until } from "./support/fixture.js";

const stubborn = ({ linger }) => ({ eof: linger, SIGTERM() {} });

/** Starts and closes a stand-in, requires that it is gone, and returns what it saw of that. */
async function stagesOf(t, script, options) {
  const { oda, seen, steps } = standIn(t, script, options);
  await oda.start();
  await oda.close();
  assert.ok(!isAlive(seen("start")[0].pid));
  return steps().slice(2);
}

test("a runtime that exits on `shutdown` gets nothing more", async (t) => {
  assert.deepEqual(await stagesOf(t, () => ({ shutdown: () => process.exit(0) })), ["shutdown"]);
});

test("after `shutdown`, standard input is closed", async (t) => {
  assert.deepEqual(await stagesOf(t), ["shutdown", "eof"]);
});

test("a `shutdown` that is ignored or refused does not stop the closing", async (t) => {
  assert.deepEqual(await stagesOf(t, () => ({ shutdown() {} }), { shutdownTimeoutMs: 20 }), ["shutdown", "eof"]);
  const refusing = ({ send }) => ({ shutdown: (_, id) => void send({ id, error: { code: -32603, message: "no" } }) });
  assert.deepEqual(await stagesOf(t, refusing), ["shutdown", "eof"]);
});

test("a runtime that outlives its input gets SIGTERM", async (t) => {
  const stages = await stagesOf(t, ({ linger }) => ({ eof: linger }), { disposeEofGraceMs: 20 });
  assert.equal(stages.at(-1), "SIGTERM");
});

test("a runtime that ignores SIGTERM gets SIGKILL", async (t) => {
  const kill = t.mock.method(ChildProcess.prototype, "kill");
  await stagesOf(t, stubborn, { disposeEofGraceMs: 20, disposeGraceMs: 2000 });
  assert.deepEqual(
    kill.mock.calls.map((call) => call.arguments[0]),
    ["SIGTERM", "SIGKILL"],
  );
});

test("on Windows there is no SIGTERM", async (t) => {
  const { oda } = standIn(t, stubborn, { disposeEofGraceMs: 20 });
  await oda.start();
  const [kill, platform] = [t.mock.method(ChildProcess.prototype, "kill"), process.platform];
  Object.defineProperty(process, "platform", { value: "win32" });
  await oda.close().finally(() => Object.defineProperty(process, "platform", { value: platform }));
  assert.deepEqual(
    kill.mock.calls.map((call) => call.arguments[0]),
    ["SIGKILL"],
  );
});

// No process can be made to survive SIGKILL, so here the system call is what misbehaves.
for (const [kill, message] of [
  [() => true, "runtime process did not exit within 30ms after SIGKILL was accepted"],
  [() => false, "runtime process did not exit within 30ms after SIGKILL was refused"],
  [() => assert.fail("EINVAL"), "SIGKILL failed"],
]) {
  test(`the last stage fails with: ${message}`, async (t) => {
    const { oda, seen } = standIn(t, stubborn, { disposeEofGraceMs: 20, disposeGraceMs: 30 });
    await oda.start();
    t.mock.method(ChildProcess.prototype, "kill", kill);
    const error = await oda.close().catch((error) => error);
    process.kill(seen("start")[0].pid, "SIGKILL");
    assert.equal(error.message, message);
  });
}

test("closing may be repeated, and is final", async (t) => {
  const { oda, steps } = standIn(t);
  await oda.start();
  await Promise.all([oda.close(), oda.close(), oda[Symbol.asyncDispose](), oda.client[Symbol.asyncDispose]()]);
  for (const use of [
    () => oda.start(),
    () => oda.run("Hi"),
    () => oda.session().run("Hi"),
    () => oda.client.request("x"),
  ]) {
    await assert.rejects(use, TransportClosedError);
  }
  assert.deepEqual(steps(), ["start", "initialize", "shutdown", "eof"]);
});

test("no runtime starts after a close before or during the version check", async (t) => {
  const unused = standIn(t);
  await unused.oda.close();
  await assert.rejects(unused.oda.start(), TransportClosedError);

  const checking = standIn(t, undefined, { version: "exec sleep 600" });
  await Promise.all([assert.rejects(checking.oda.start(), TransportClosedError), checking.oda.close()]);
  await assert.rejects(checking.oda.start(), TransportClosedError);
  assert.deepEqual([unused.steps(), checking.steps()], [[], []]);
});

test("closing during the handshake fails it, and starts no replacement", async (t) => {
  const { oda, seen } = standIn(t, () => ({ initialize() {} }));
  const failure = assert.rejects(oda.start(), TransportClosedError);
  await until(() => seen("initialize").length === 1);
  await Promise.all([oda.close(), failure]);
  await assert.rejects(oda.client.start(), TransportClosedError);
  assert.deepEqual(
    seen("start").map(({ pid }) => isAlive(pid)),
    [false],
  );
});

test("closing a dead runtime succeeds", async (t) => {
  const { oda } = standIn(t, ({ die }) => ({ crash: () => die("", 1) }));
  await assert.rejects(oda.client.request("crash"), TransportClosedError);
  await assert.doesNotReject(oda.close());
});
