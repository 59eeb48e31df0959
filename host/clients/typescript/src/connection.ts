/** JSON-RPC 2.0 over the standard input and output of a runtime. */

import { JsonRpcResponseError, RequestTimeoutError, SdkProtocolError } from "./errors.js";
import { at, isObject } from "./json.js";
import { type Command, RuntimeProcess } from "./process.js";
import type { JsonObject, Notification } from "./protocol.js";
import { within } from "./time.js";

/** The runtime skips a longer line unread, and so cannot say which request it has refused. */
const MAX_LINE_BYTES = 64 * 1024 * 1024;

const METHOD_NOT_FOUND = -32601;

/** What a connection tells its owner. */
export interface Listener {
  onNotification(notification: Notification): void;
  /** Gives the result for a request from the runtime, or nothing if the method is unknown. It never rejects. */
  onRequest(method: string, params: JsonObject): Promise<JsonObject | undefined>;
  /** Nothing more will arrive. */
  onEnd(error: Error): void;
}

interface Pending {
  resolve(result: unknown): void;
  reject(error: Error): void;
}

/** A runtime process, and the requests that it has yet to answer. */
export class Connection {
  readonly process: RuntimeProcess;
  readonly #description: string;
  readonly #listener: Listener;
  readonly #pending = new Map<unknown, Pending>();
  #lastId = 0;
  #failure: Error | undefined;

  constructor(command: Command, listener: Listener) {
    this.#description = command.description;
    this.#listener = listener;
    this.process = new RuntimeProcess(command, this.#receive.bind(this));
    void this.process.gone.then(this.#end.bind(this));
  }

  /** Sends a request and returns its result. */
  async request(method: string, params: object, timeoutMs: number): Promise<unknown> {
    if (this.#failure) throw this.#failure;
    const id = ++this.#lastId;
    this.#send({ id, method, params });
    const answer = new Promise((resolve, reject) => this.#pending.set(id, { resolve, reject }));
    try {
      return await this.wait(answer, timeoutMs, method, "an answer");
    } finally {
      this.#pending.delete(id);
    }
  }

  /** Waits for `work`, which is `what` a call of `method` should lead to. */
  wait<T>(work: Promise<T>, timeoutMs: number, method: string, what: string): Promise<T> {
    return within(timeoutMs, work, () => {
      throw new RequestTimeoutError(method, timeoutMs, `${what} from ${this.#description}`, this.process.stderrTail);
    });
  }

  /** Fails every request that has no answer yet. */
  rejectPending(error: Error): void {
    for (const pending of this.#pending.values()) pending.reject(error);
  }

  #send(frame: JsonObject): void {
    const line = JSON.stringify({ jsonrpc: "2.0", ...frame }, wellFormed);
    const bytes = Buffer.byteLength(line);
    if (bytes > MAX_LINE_BYTES) {
      throw new RangeError(`a request is at most 64 MiB, but this one has ${bytes} bytes; name a file in its place`);
    }
    this.process.send(line);
  }

  #receive(line: string): void {
    if (this.#failure || line.trim() === "") return;
    const frame = parse(line);
    const [id, method, params] = [at(frame, "id"), at(frame, "method"), at(frame, "params") ?? {}];
    if (typeof method === "string" && isObject(params)) {
      if (id === undefined) this.#listener.onNotification({ method, params } as unknown as Notification);
      else void this.#answer(id, method, params);
    } else if (isObject(frame) && id !== undefined) {
      this.#settle(frame);
    } else {
      // It may have been an answer, so going on could mean waiting for ever.
      this.#end(new SdkProtocolError(`${this.#description} wrote a line that is not JSON-RPC`, line));
    }
  }

  #settle(response: JsonObject): void {
    const pending = this.#pending.get(response.id);
    if ("result" in response) pending?.resolve(response.result);
    // The runtime could not read one of the requests, and there is no telling which.
    else if (response.id === null) this.rejectPending(errorOf(response));
    else pending?.reject(errorOf(response));
  }

  async #answer(id: unknown, method: string, params: JsonObject): Promise<void> {
    const result = await this.#listener.onRequest(method, params);
    this.#send(result ? { id, result } : { id, error: { code: METHOD_NOT_FOUND, message: `no method ${method}` } });
  }

  #end(error: Error): void {
    if (this.#failure) return;
    this.#failure = error;
    this.rejectPending(error);
    this.#listener.onEnd(error);
  }
}

function parse(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/** Slicing a string can leave half of a surrogate pair, which UTF-8 cannot hold. */
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === "string" ? value.toWellFormed() : value;
}

function errorOf(response: JsonObject): Error {
  const { code, message, data } = isObject(response.error) ? response.error : {};
  return typeof code === "number" && typeof message === "string"
    ? new JsonRpcResponseError(code, message, data)
    : new SdkProtocolError("a response carried neither a result nor an error", response);
}
