/** The high-level client: give it a task, and get the result. */

import { randomBytes } from "node:crypto";
import { resolve } from "node:path";

import { HarnessClient } from "./client.js";
import type { OdaOptions, RunOptions } from "./options.js";
import type { InitializeParams } from "./protocol.js";
import type { RunResult } from "./result.js";
import { run, type RunInput } from "./run.js";

/** A runtime that starts on first use and serves any number of runs, also at once, until it is closed. */
export class Oda implements AsyncDisposable {
  readonly #options: OdaOptions;
  readonly #handshake: InitializeParams;
  #client: HarnessClient;
  #ready: Promise<void> | undefined;
  #closed = false;

  constructor(options: OdaOptions = {}) {
    const { cwd, processCwd, provider = "deepseek-official", model = "deepseek-v4-flash" } = options;
    const { reasoningEffort, maxTokens } = options;
    this.#options = options;
    this.#handshake = { cwd: resolve(cwd ?? processCwd ?? "."), provider, model, reasoningEffort, maxTokens };
    this.#client = new HarnessClient(options);
  }

  /** The protocol client. A failed start replaces it. */
  get client(): HarnessClient {
    return this.#client;
  }

  /** Starts the runtime and makes the handshake, unless that has been done. After a failure it tries afresh. */
  start(): Promise<void> {
    // A closed client refuses to start, with the right error.
    return this.#closed ? this.#client.start() : (this.#ready ??= this.#initialize());
  }

  /** Runs a prompt until its session is idle. Without a `sessionId` it uses a new session, and closes it afterwards. */
  async run(
    input: RunInput,
    options: RunOptions & { readonly sessionId?: string | undefined } = {},
  ): Promise<RunResult> {
    const { sessionId, signal } = options;
    signal?.throwIfAborted();
    await this.start();
    return run(
      this.#client,
      { sessionId: sessionId ?? newSessionId(), temporary: sessionId === undefined },
      input,
      options,
    );
  }

  /** A conversation. Its first run creates the session, or resumes the stored one with this id. */
  session(id: string = newSessionId()): HarnessSession {
    return new HarnessSession(this, id);
  }

  /** Stops the runtime for good, and resolves once its process has exited. It may be repeated. */
  close(): Promise<void> {
    this.#closed = true;
    return this.#client.close();
  }

  /** Lets `await using` close the runtime. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #initialize(): Promise<void> {
    try {
      await this.#client.initialize(this.#handshake);
    } catch (failure) {
      const failures = await this.#client.close().then(
        () => [],
        (cleanup: unknown) => [failure, cleanup],
      );
      this.#ready = undefined;
      if (!this.#closed) this.#client = new HarnessClient(this.#options);
      throw failures.length > 0
        ? new AggregateError(failures, "the handshake failed, and so did stopping the runtime")
        : failure;
    }
  }
}

/** One conversation, which keeps its history from run to run. */
export class HarnessSession {
  readonly #oda: Oda;

  constructor(
    oda: Oda,
    /** The session's name in the store. */
    readonly id: string,
  ) {
    this.#oda = oda;
  }

  /** Runs a prompt until the session is idle. */
  run(input: RunInput, options: RunOptions = {}): Promise<RunResult> {
    return this.#oda.run(input, { ...options, sessionId: this.id });
  }
}

function newSessionId(): string {
  return `session-${randomBytes(16).toString("hex")}`;
}
