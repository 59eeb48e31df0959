// Usage: OPTIONS ROUNDS ANSWER. Times the TypeScript client, and prints the milliseconds of each call by label.

import assert from "node:assert/strict";

const [options, rounds, answer] = process.argv.slice(2);
const times = {};

async function timed(label, work) {
  const start = performance.now();
  const result = await work();
  (times[label] ??= []).push(performance.now() - start);
  return result;
}

const { Oda } = await timed("`import`", () => import("../../host/clients/typescript/dist/index.js"));
for (let round = 0; round < Number(rounds); round++) {
  const oda = new Oda(JSON.parse(options));
  const session = oda.session();
  const run = async (label, runner) => assert.equal((await timed(label, () => runner.run("Hi"))).finalResponse, answer);
  await timed("`start()`: version check, process and handshake", () => oda.start());
  await run("the first `run()`", session);
  await run("a later `run()` in that session", session);
  await run("a `run()` in a session of its own", oda);
  await timed("`close()`", () => oda.close());
}
console.log(JSON.stringify(times));
