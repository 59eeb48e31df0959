/** What a caller can set. A relative path counts from the caller's current folder. */

import type { ApprovalRequest, Delta, Notification } from "./protocol.js";

/** Time limits, in milliseconds. `Infinity` lifts one. */
export interface TimeLimits {
  /** Bounds the version check, and the handshake. The default is 10,000. */
  readonly initializeTimeoutMs?: number | undefined;
  /** Bounds any request and the wait for a turn. It ends the wait, not the work. By default there is none. */
  readonly requestTimeoutMs?: number | undefined;
  /** Bounds the `shutdown` request. The default is 1,000. */
  readonly shutdownTimeoutMs?: number | undefined;
  /** The runtime's time to exit after its standard input closes. The default is 6,000. */
  readonly disposeEofGraceMs?: number | undefined;
  /** The runtime's time to exit after each signal. The default is 3,000. */
  readonly disposeGraceMs?: number | undefined;
}

/** How to start the runtime and listen to it. */
export interface ClientOptions extends TimeLimits {
  /** The executable. The default is `oda` on the caller's `PATH`. Its version must equal this package's. */
  readonly odaBin?: string | undefined;
  /** The default is `sdk`. */
  readonly profile?: string | undefined;
  /** TOML files laid over the configuration, later over earlier. */
  readonly patches?: readonly string[] | undefined;
  /** Sets `ODA_HOME`. */
  readonly odaHome?: string | undefined;
  /** The folder in which the process starts. */
  readonly processCwd?: string | undefined;
  /** Replaces the whole environment. It is read when the runtime starts. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
  /** Turns streaming on, and receives the text of every session as it arrives. */
  readonly onDelta?: ((delta: Delta) => void) | undefined;
  /** Turns approvals on. Only `true` allows the call; anything else, a throw included, rejects it. */
  readonly onApproval?: ((request: ApprovalRequest) => boolean | PromiseLike<boolean>) | undefined;
}

/** The runtime, the workspace and the model. */
export interface OdaOptions extends ClientOptions {
  /** The workspace. The default is `processCwd`, else the current folder. */
  readonly cwd?: string | undefined;
  /** The default is `deepseek-official`. */
  readonly provider?: string | undefined;
  /** The default is `deepseek-v4-flash`. */
  readonly model?: string | undefined;
  /** One of the model's levels. Without it, the model's default applies. */
  readonly reasoningEffort?: string | undefined;
  /** Caps each reply of the agent and of its sub-agents. */
  readonly maxTokens?: number | undefined;
}

/** For one run. */
export interface RunOptions {
  /** Receives what the session and its sub-agents report, as it arrives. */
  readonly onNotification?: ((notification: Notification) => void) | undefined;
  /** Cancels the session's work. The run rejects with the signal's reason once the session is idle. */
  readonly signal?: AbortSignal | undefined;
}
