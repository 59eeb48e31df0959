/** A runtime that speaks just enough of the protocol, keeps a journal, and lets a test replace any answer. */

import { spawn } from "node:child_process";
import { appendFileSync, closeSync, readFileSync, writeSync } from "node:fs";
import { createInterface } from "node:readline";

/**
 * `script(runtime)` returns handlers by method. A handler gets the params and the id, and returns the result, or
 * nothing to stay silent. The handlers `eof` and `SIGTERM` replace exiting.
 */
export function serve(journal, script) {
  const note = (what, details) => appendFileSync(journal, `${JSON.stringify({ what, ...details })}\n`);
  const send = (frame) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...frame })}\n`);
  const notify = (method, params) => send({ method, params });
  const event = (sessionId, type, data) => notify("session.event", { sessionId, event: { type, data } });
  const receipt = (sessionId, id = "m1") => event(sessionId, "agent/inbox/spliced", { inserted: [{ id }] });
  const idle = (sessionId) => notify("session.status", { sessionId, status: "idle" });
  const say = (sessionId, ...content) => event(sessionId, "assistant/message", { message: { content } });
  /** A handler for prompts, which plays `middle` between the receipt and `idle`. */
  const turn = (middle) => (params) => {
    receipt(params.sessionId);
    middle(params.sessionId, params.contentBlocks[0].text);
    idle(params.sessionId);
    return { messageId: "m1" };
  };
  const linger = () => void globalThis.setInterval(() => {}, 1000);
  const die = (stderr, code) => {
    writeSync(2, stderr);
    process.exit(code);
  };

  note("start", { pid: process.pid, args: process.argv.slice(2), cwd: process.cwd(), env: process.env });
  const starts = readFileSync(journal, "utf8").match(/"what":"start"/g).length;
  const handlers = {
    initialize: () => ({ serverInfo: { name: "stand-in", version: "0" } }),
    "session/prompt": turn(() => {}),
    "session/close": () => ({}),
    shutdown: () => ({}),
    eof: () => process.exit(0),
    SIGTERM: () => process.exit(0),
    ...script({ send, notify, event, receipt, idle, say, turn, linger, die, starts, note, spawn, closeSync }),
  };
  const handle = (what, frame = {}) => {
    note(what, frame);
    const result = handlers[what]?.(frame.params, frame.id);
    if (result !== undefined) send({ id: frame.id, result });
  };
  process.on("SIGTERM", () => handle("SIGTERM"));
  createInterface({ input: process.stdin })
    .on("line", (line) => handle(JSON.parse(line).method ?? "response", JSON.parse(line)))
    .on("close", () => handle("eof"));
}
