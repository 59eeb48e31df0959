/** The protocol client: one runtime process, its requests and its notifications. */

import { Connection } from "./connection.js";
import { ignore, SdkProtocolError, TransportClosedError } from "./errors.js";
import { at } from "./json.js";
import { checkVersion, commandOf } from "./launch.js";
import { Lineage } from "./lineage.js";
import type { ClientOptions } from "./options.js";
import type {
  ApprovalRequest,
  ContentBlock,
  InitializeParams,
  InitializeResult,
  JsonObject,
  Notification,
} from "./protocol.js";
import { type NotificationFilter, Subscribers, type Subscription } from "./subscription.js";
import { checked, type Limits, limitsOf } from "./time.js";

/** One runtime, which starts on first use and is never restarted. */
export class HarnessClient implements AsyncDisposable {
  readonly #options: ClientOptions;
  readonly #limits: Limits;
  readonly #subscribers = new Subscribers();
  readonly #lineage = new Lineage();
  /** Aborted by `close()`, with the error for any later use. */
  readonly #open = new AbortController();
  #connection: Promise<Connection> | undefined;
  #closing: Promise<void> | undefined;

  constructor(options: ClientOptions = {}) {
    this.#options = options;
    this.#limits = limitsOf(options);
  }

  /** Checks the runtime's version and starts it, unless that has been done. */
  async start(): Promise<void> {
    await this.#connect();
  }

  /** Makes the handshake. It asks for deltas and approvals if the options have a handler for them. */
  async initialize(params: InitializeParams): Promise<InitializeResult> {
    const { onDelta, onApproval } = this.#options;
    const handshake = { ...params, ...(onDelta && { stream: true }), ...(onApproval && { approvals: true }) };
    const result = await this.request("initialize", handshake, this.#limits.initializeTimeoutMs);
    if (["name", "version"].some((field) => typeof at(result, "serverInfo", field) !== "string")) {
      throw new SdkProtocolError("initialize returned no server identity", result);
    }
    return result as InitializeResult;
  }

  /** Queues a prompt. The message id that it returns proves the queueing, and names no answer. */
  async prompt(sessionId: string, contentBlocks: readonly ContentBlock[], timeoutMs?: number): Promise<string> {
    const result = await this.request("session/prompt", { sessionId, contentBlocks }, timeoutMs);
    const messageId = at(result, "messageId");
    if (typeof messageId !== "string") throw new SdkProtocolError("session/prompt returned no message id", result);
    return messageId;
  }

  /** Ends a session's work and processes, and unlocks it. It stays stored, and a later prompt resumes it. */
  async closeSession(sessionId: string): Promise<void> {
    await this.request("session/close", { sessionId });
    this.#lineage.forget(sessionId);
  }

  /** Sends any request, and returns its result. */
  async request(method: string, params: object = {}, timeoutMs = this.#limits.requestTimeoutMs): Promise<unknown> {
    checked("timeoutMs", timeoutMs);
    const connection = await this.#connect();
    this.#open.signal.throwIfAborted();
    return connection.request(method, params, timeoutMs);
  }

  /** The notifications from now on that pass `filter`, or all of them. */
  subscribe(filter: NotificationFilter = (): boolean => true): Subscription {
    return this.#subscribers.add(filter);
  }

  /** The notifications from now on about one session and its sub-agents. */
  subscribeSessionTree(sessionId: string): Subscription {
    return this.subscribe((notification) => this.#lineage.concerns(sessionId, notification));
  }

  /** Stops the runtime for good, and resolves once its process has exited. It may be repeated. */
  close(): Promise<void> {
    return (this.#closing ??= this.#shutDown());
  }

  /** Lets `await using` close the client. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /**
   * Waits for the `turn` of a prompt, within `requestTimeoutMs`.
   * @internal
   */
  async waitForTurn<T>(sessionId: string, turn: () => Promise<T>): Promise<T> {
    const connection = await this.#connect();
    return connection.wait(turn(), this.#limits.requestTimeoutMs, "session/prompt", `the end of ${sessionId}'s turn`);
  }

  async #connect(): Promise<Connection> {
    this.#open.signal.throwIfAborted();
    return (this.#connection ??= this.#launch());
  }

  async #launch(): Promise<Connection> {
    try {
      const command = commandOf(this.#options);
      await checkVersion(command, this.#limits.initializeTimeoutMs, this.#open.signal);
      return new Connection(command, {
        onNotification: this.#dispatch.bind(this),
        onRequest: this.#serve.bind(this),
        onEnd: this.#subscribers.end.bind(this.#subscribers),
      });
    } catch (error) {
      this.#subscribers.end(error as Error);
      throw error;
    }
  }

  #dispatch(notification: Notification): void {
    if (this.#open.signal.aborted) return;
    if (notification.method === "subagent.started") this.#lineage.record(notification.params);
    let failure: Error | undefined;
    try {
      if (notification.method === "session.delta") this.#options.onDelta?.(notification.params);
    } catch (error) {
      failure = error as Error;
    }
    this.#subscribers.publish(notification, failure);
  }

  async #serve(method: string, params: JsonObject): Promise<JsonObject | undefined> {
    if (method !== "approval/request") return undefined;
    const ask = async (): Promise<unknown> => this.#options.onApproval?.(params as unknown as ApprovalRequest);
    return { optionId: (await ask().catch(ignore)) === true ? "allow-once" : "reject-once" };
  }

  async #shutDown(): Promise<void> {
    const closed = new TransportClosedError("the client is closed");
    this.#open.abort(closed);
    this.#subscribers.close(closed);
    const connection = await this.#connection?.catch(ignore);
    if (!connection) return;
    connection.rejectPending(closed);
    await connection.request("shutdown", {}, this.#limits.shutdownTimeoutMs).catch(ignore);
    await connection.process.stop(this.#limits.disposeEofGraceMs, this.#limits.disposeGraceMs);
  }
}
