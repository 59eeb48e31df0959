// Usage: ODA PROMPT. One run through oda-sdk. Any input aborts it, and the runtime lives until the input ends.

import { once } from "node:events";

import { Oda } from "oda-sdk";

const [odaBin, prompt] = process.argv.slice(2);
const controller = new AbortController();
const inputEnded = once(
  process.stdin.on("data", () => controller.abort()),
  "end",
);

const oda = new Oda({ odaBin, initializeTimeoutMs: Infinity });
const notifications = [];
const run = await oda
  .session()
  .run(prompt, { signal: controller.signal, onNotification: (notification) => notifications.push(notification) })
  .catch((error) => ({ rejected: error.name, message: error.message, notifications }));
console.log(JSON.stringify(run));
await inputEnded;
await oda.close();
