/** The two runtimes that tests drive: the real binary, and a stand-in that misbehaves to order. */

import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { Oda, VERSION } from "oda-sdk";

import { startModel } from "./model.js";

export const PACKAGE = resolve(import.meta.dirname, "../..");
export const REPOSITORY = resolve(PACKAGE, "../../..");
export const ODA_BIN = resolve(process.env.ODA_BIN ?? join(REPOSITORY, "target/release/oda"));

/** Long enough for a loaded machine. A test that wants a limit to strike sets its own. */
export const PATIENCE_MS = 120_000;
const PATIENT = {
  initializeTimeoutMs: PATIENCE_MS,
  requestTimeoutMs: PATIENCE_MS,
  shutdownTimeoutMs: PATIENCE_MS,
  disposeEofGraceMs: PATIENCE_MS,
  disposeGraceMs: PATIENCE_MS,
};

/** The real binary on its default route, with the mock model behind it. `open` makes clients of it. */
export async function real(t) {
  const model = await startModel(t);
  const { root, open } = scratch(t);
  const [home, workspace, outside] = ["home", "workspace", "outside"].map((name) => join(root, name));
  for (const folder of [workspace, outside]) mkdirSync(folder);
  const env = { PATH: process.env.PATH, HOME: root, DEEPSEEK_BASE_URL: model.url, DEEPSEEK_API_KEY: "test-key" };
  const options = { odaBin: ODA_BIN, odaHome: home, cwd: workspace, env };
  return { model, root, home, workspace, outside, env, open: (more) => open({ ...options, ...more }) };
}

/**
 * A stand-in runtime. `script` is copied into it as source text, so it can use nothing but its argument and globals:
 * see `stand-in.js`. `version` is the shell command that answers `--version`.
 */
export function standIn(t, script = () => ({}), { version = `echo ${VERSION}`, ...options } = {}) {
  const { root, open } = scratch(t);
  const [odaBin, main, journalPath] = ["oda", "main.mjs", "journal"].map((name) => join(root, name));
  const [serve, journalText] = [join(import.meta.dirname, "stand-in.js"), journalPath].map((s) => JSON.stringify(s));
  writeFileSync(main, `import { serve } from ${serve};\nserve(${journalText}, ${script});`);
  const launcher = `[ "$1" != --version ] || { ${version}; exit; }\nexec '${process.execPath}' '${main}' "$@"`;
  writeFileSync(odaBin, `#!/bin/sh\n${launcher}\n`, { mode: 0o755 });

  /** What the stand-ins have seen: `start`, each frame's method or `response`, `eof` and `SIGTERM`. */
  const journal = () =>
    (existsSync(journalPath) ? readFileSync(journalPath, "utf8") : "").split("\n").slice(0, -1).map(JSON.parse);
  const seen = (what) => journal().filter((entry) => entry.what === what);
  const oda = open({ odaBin, ...options });
  return { oda, root, odaBin, open, seen, steps: () => journal().map(({ what }) => what) };
}

/** Waits until `condition` holds. */
export async function until(condition) {
  for (const deadline = Date.now() + PATIENCE_MS; !condition(); await sleep(5)) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${condition}`);
  }
}

export function isAlive(pid) {
  return existsSync(`/proc/${pid}`);
}

/** A folder and its clients, which end with the test. It is not in `/tmp`, which every sandbox may write. */
function scratch(t) {
  const root = realpathSync(mkdtempSync("/var/tmp/oda-sdk-"));
  const opened = [];
  t.after(async () => {
    await Promise.allSettled(opened.map((oda) => oda.close()));
    rmSync(root, { recursive: true });
  });
  const open = (options) => {
    opened.push(new Oda({ ...PATIENT, ...options }));
    return opened.at(-1);
  };
  return { root, open };
}
