/** A model on loopback that speaks the Messages API, and does what its prompt says. */

import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** A prompt that makes the model call a tool. */
export function call(name, input) {
  return `CALL ${JSON.stringify({ name, input })}`;
}

/**
 * Starts the model. It answers a `call` prompt with that call, the call's result with its text, `HOLD` with silence,
 * `FAIL` with status 400, `RAMBLE` with a reply that hits the token limit, and anything else with "Hello there.".
 */
export async function startModel(t) {
  const model = Object.assign(new EventEmitter(), { requests: [] });
  const server = createServer(async (request, response) => {
    const body = await json(request);
    model.requests.push(body);
    const said = lastMessages(body);
    const texts = said.flatMap((block) => block.text ?? []);
    const result = said.find((block) => block.type === "tool_result");
    const wanted = texts.find((text) => text.startsWith("CALL "));
    if (result) return answer(response, text(textOf(result.content)));
    if (wanted) return answer(response, toolUse(JSON.parse(wanted.slice(5)), model.requests.length), "tool_use");
    if (texts.includes("HOLD")) return model.emit("held", () => answer(response, text("Late.")));
    if (texts.includes("RAMBLE")) return answer(response, text("And then"), "max_tokens");
    if (!texts.includes("FAIL")) return answer(response, text("Hello ", "there."));
    response.writeHead(400).end(JSON.stringify({ error: { type: "invalid_request_error", message: "Refused." } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return Object.assign(model, { url: `http://127.0.0.1:${server.address().port}` });
}

/** The blocks after the model's last reply. */
function lastMessages({ messages }) {
  const fresh = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  return fresh.flatMap(({ content }) => (typeof content === "string" ? { text: content } : content));
}

function textOf(content) {
  return typeof content === "string" ? content : content.map((block) => block.text).join("");
}

function text(...pieces) {
  return { start: { type: "text", text: "" }, deltas: pieces.map((piece) => ({ type: "text_delta", text: piece })) };
}

function toolUse({ name, input }, number) {
  return {
    start: { type: "tool_use", id: `toolu_${number}`, name, input: {} },
    deltas: [{ type: "input_json_delta", partial_json: JSON.stringify(input) }],
  };
}

function answer(response, { start, deltas }, stopReason = "end_turn") {
  const events = [
    { type: "message_start", message: { id: "msg_1", role: "assistant", content: [], usage: { input_tokens: 9 } } },
    { type: "content_block_start", index: 0, content_block: start },
    ...deltas.map((delta) => ({ type: "content_block_delta", index: 0, delta })),
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: stopReason }, usage: { output_tokens: 3 } },
    { type: "message_stop" },
  ];
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
}
