/** Finding, checking and starting the runtime, and the handshake. */

import assert from "node:assert/strict";
import { ChildProcess } from "node:child_process";
import { chmodSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { test } from "node:test";

import { HarnessClient, Oda, SdkProtocolError } from "oda-sdk";

import { isAlive, standIn } from "./support/fixture.js";

test("the runtime starts on first use, once, with one handshake", async (t) => {
  const { oda, steps, seen } = standIn(t);
  assert.equal(oda.session("a").id, "a");
  assert.deepEqual(steps(), []);
  await Promise.all([oda.start(), oda.start(), oda.run("Hi", { sessionId: "a" })]);
  assert.deepEqual(steps(), ["start", "initialize", "session/prompt"]);
  assert.deepEqual(seen("start")[0].args, ["--profile", "sdk"]);
  const route = { provider: "deepseek-official", model: "deepseek-v4-flash" };
  assert.deepEqual(seen("initialize")[0].params, { cwd: process.cwd(), ...route });
});

test("options reach the command line and the handshake, with paths counted from the caller", async (t) => {
  const { open, odaBin, root, seen } = standIn(t);
  const route = { provider: "p", model: "m", reasoningEffort: "low", maxTokens: 7 };
  const paths = {
    odaBin: relative(".", odaBin),
    processCwd: relative(".", root),
    odaHome: "home",
    patches: ["b", "-a"],
  };
  await open({ ...paths, ...route, profile: "sdk-minimal", onDelta() {}, onApproval: () => true }).start();
  const [{ args, cwd, env }] = seen("start");
  assert.deepEqual(args, ["--profile", "sdk-minimal", "--patch", resolve("b"), "--patch", resolve("-a")]);
  assert.deepEqual([cwd, env.ODA_HOME, env.PATH], [root, resolve("home"), process.env.PATH]);
  assert.deepEqual(seen("initialize")[0].params, { cwd: root, ...route, stream: true, approvals: true });
});

test("`env` replaces the environment and is read at the start, while `oda` is found on the caller's PATH", async (t) => {
  const { open, root, seen } = standIn(t);
  const [path, env] = [process.env.PATH, { EARLY: "1" }];
  t.after(() => (process.env.PATH = path));
  const oda = open({ env });
  process.env.PATH = `${join(root, "missing")}:${root}`;
  env.LATE = "2";
  await oda.start();
  const [{ env: got }] = seen("start");
  assert.deepEqual([got.EARLY, got.LATE, got.PATH], ["1", "2", undefined]);
});

test("a runtime that cannot be started is named", async (t) => {
  const { open, odaBin, root } = standIn(t);
  const refused = (options, message) =>
    assert.rejects(open(options).start(), { name: "TransportClosedError", message });
  await refused({ odaBin: "oda-that-is-not-installed" }, /^oda-that-is-not-installed is not on PATH.*odaBin/);
  await refused({ odaBin: join(root, "missing") }, /did not start: .*missing ENOENT/);
  await refused({ odaBin, processCwd: join(root, "missing") }, /missing, which is not a folder/);
  chmodSync(odaBin, 0o644);
  await refused({ odaBin }, /did not start: .*EACCES/);
});

test("a runtime of another version is never started", async (t) => {
  const { oda, steps } = standIn(t, undefined, { version: "echo 9.9.9" });
  await assert.rejects(oda.start(), { name: "SdkProtocolError", message: /needs oda 0\.1\.0, but .*'9\.9\.9'/ });
  assert.deepEqual(steps(), []);
});

test("a version check that fails or hangs says so", async (t) => {
  const failing = standIn(t, undefined, { version: "echo broken >&2; exit 3" });
  await assert.rejects(failing.oda.start(), { name: "TransportClosedError", exitCode: 3, stderrTail: "broken" });
  const hanging = standIn(t, undefined, { version: "exec sleep 600", initializeTimeoutMs: 200 });
  await assert.rejects(hanging.oda.start(), {
    name: "RequestTimeoutError",
    message: /^--version timed out after 200ms/,
  });
});

for (const serverInfo of ["undefined", '{ name: "x" }', '{ name: 1, version: "1" }']) {
  test(`a handshake whose serverInfo is ${serverInfo} fails`, async (t) => {
    const { oda } = standIn(t, `() => ({ initialize: () => ({ serverInfo: ${serverInfo} }) })`);
    await assert.rejects(oda.start(), {
      name: "SdkProtocolError",
      message: /^initialize returned no server identity: {/,
    });
  });
}

test("a silent handshake times out, and names the profile", async (t) => {
  const silent = () => ({ initialize() {}, ping: () => (process.stderr.write("still loading\n"), {}) });
  const { oda } = standIn(t, silent, { profile: "sdk-minimal", initializeTimeoutMs: 2000 });
  await oda.client.request("ping");
  const message = `initialize timed out after 2000ms waiting for an answer from oda profile "sdk-minimal"; stderr tail:`;
  await assert.rejects(oda.start(), { name: "RequestTimeoutError", message: `${message}\nstill loading` });
});

test("a failed handshake ends its process, and the next call starts a fresh one", async (t) => {
  const { oda, seen } = standIn(t, ({ starts }) => (starts === 1 ? { initialize: () => ({}) } : {}));
  const first = oda.client;
  await assert.rejects(oda.run("Hi"), SdkProtocolError);
  assert.ok(!isAlive(seen("start")[0].pid));
  await oda.run("Hi");
  assert.notEqual(oda.client, first);
  assert.equal(seen("start").length, 2);
});

test("a failed handshake and a failed cleanup are thrown together", async (t) => {
  const stubborn = ({ linger }) => ({ initialize: () => ({}), eof: linger });
  const { oda, seen } = standIn(t, stubborn, { disposeEofGraceMs: 1, disposeGraceMs: 1 });
  t.mock.method(ChildProcess.prototype, "kill", () => false);
  const error = await oda.start().catch((error) => error);
  process.kill(seen("start")[0].pid, "SIGKILL");
  assert.ok(error instanceof AggregateError);
  assert.deepEqual(
    error.errors.map(({ name }) => name),
    ["SdkProtocolError", "Error"],
  );
  assert.match(error.errors[1].message, /SIGKILL was refused$/);
});

test("a limit that is not a time is refused, and a huge one is no limit", async (t) => {
  assert.throws(() => new Oda({ requestTimeoutMs: -1 }), { name: "RangeError", message: /^requestTimeoutMs/ });
  assert.throws(() => new HarnessClient({ disposeGraceMs: NaN }), { name: "RangeError", message: /^disposeGraceMs/ });
  const { oda } = standIn(t, undefined, { initializeTimeoutMs: 2 ** 40 });
  await assert.doesNotReject(oda.start());
});
