/** The ways in which talking to a runtime fails. A turn that fails is not among them: it gives a result. */

import { inspect } from "node:util";

/** The runtime answered a request with an error. */
export class JsonRpcResponseError extends Error {
  override readonly name = "JsonRpcResponseError";

  constructor(
    /** The JSON-RPC error code. */
    readonly code: number,
    message: string,
    /** What the runtime added, such as `{ code: "INVARIANT" }`. */
    readonly data?: unknown,
  ) {
    super(message);
  }
}

/** The client stopped waiting. The runtime may still be working. */
export class RequestTimeoutError extends Error {
  override readonly name = "RequestTimeoutError";

  constructor(method: string, timeoutMs: number, description: string, stderrTail: string) {
    super(`${method} timed out after ${timeoutMs}ms waiting for ${description}; stderr tail:\n${stderrTail}`);
  }
}

/** The runtime said something that does not fit the protocol. */
export class SdkProtocolError extends Error {
  override readonly name = "SdkProtocolError";

  constructor(complaint: string, received: unknown) {
    super(`${complaint}: ${inspect(received, { breakLength: Infinity, maxStringLength: 500 })}`);
  }
}

/** How a runtime ended. */
export interface Ending {
  /** Null if a signal ended it, or if it was not seen to exit. */
  readonly exitCode: number | null;
  /** The name of the signal that ended it, if one did. */
  readonly signal: string | null;
  /** The last 400 lines of its standard error. */
  readonly stderrTail: string;
}

/** The client was closed, or the runtime is gone. */
export class TransportClosedError extends Error implements Ending {
  override readonly name = "TransportClosedError";
  readonly exitCode: number | null;
  readonly signal: string | null;
  readonly stderrTail: string;

  constructor(message: string, ending?: Ending) {
    super(ending ? `${message}; stderr tail:\n${ending.stderrTail}` : message);
    this.exitCode = ending?.exitCode ?? null;
    this.signal = ending?.signal ?? null;
    this.stderrTail = ending?.stderrTail ?? "";
  }
}

/** For a failure that has no one left to hear of it, or that a later step deals with. */
export function ignore(): undefined {
  return undefined;
}
