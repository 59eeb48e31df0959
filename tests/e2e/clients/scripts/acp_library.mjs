// Usage: ODA PROMPT... Turns of one session through the npm package @agentclientprotocol/sdk, printed one a line.
// A permission request gets the option whose kind is the prompt. The prompt "cancel" is cancelled at its first text.

import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";

import { client, methods, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";

const [oda, ...prompts] = process.argv.slice(2);
const child = spawn(oda, ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
let turn;

await client({ name: "test" })
  .onNotification(methods.client.session.update, ({ params }) => {
    turn.updates.push(params.update);
    if (params.update.sessionUpdate === "agent_message_chunk") turn.onText();
  })
  .onRequest(methods.client.session.requestPermission, ({ params }) => {
    turn.permissions.push(params);
    const { optionId } = params.options.find(({ kind }) => kind === turn.text);
    return { outcome: { outcome: "selected", optionId } };
  })
  .connectWith(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
    await agent.request(methods.agent.initialize, { protocolVersion: PROTOCOL_VERSION });
    const { sessionId } = await agent.request(methods.agent.session.new, { cwd: process.cwd(), mcpServers: [] });
    for (const text of prompts) {
      const onText = () => text === "cancel" && agent.notify(methods.agent.session.cancel, { sessionId });
      turn = { text, onText, updates: [], permissions: [] };
      const response = await agent.request(methods.agent.session.prompt, {
        sessionId,
        prompt: [{ type: "text", text }],
      });
      console.log(JSON.stringify({ ...turn, ...response }));
    }
  });
child.stdin.end();
