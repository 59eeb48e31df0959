/** Run Oda agents from TypeScript: {@link Oda} for whole runs, {@link HarnessClient} for the protocol under them. */

/// <reference lib="esnext.disposable" preserve="true" />

export { HarnessClient } from "./client.js";
export { JsonRpcResponseError, RequestTimeoutError, SdkProtocolError, TransportClosedError } from "./errors.js";
export { VERSION } from "./launch.js";
export { HarnessSession, Oda } from "./oda.js";
export type * from "./options.js";
export type * from "./protocol.js";
export type { RunResult } from "./result.js";
export type { RunInput } from "./run.js";
export type { NotificationFilter, Subscription } from "./subscription.js";
