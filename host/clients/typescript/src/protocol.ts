/** The JSON that the SDK profiles speak. A newer runtime may add fields, event types and notifications. */

/** A JSON object. */
export type JsonObject = Readonly<Record<string, unknown>>;

/** Part of a prompt. */
export type ContentBlock =
  | { readonly type: "text"; readonly text: string }
  | {
      readonly type: "image";
      /** Base64. */
      readonly data: string;
      readonly mimeType: "image/png" | "image/jpeg" | "image/webp" | "image/gif";
    };

/** The handshake, whose values apply to every session of the connection. */
export interface InitializeParams {
  /** The workspace, as an absolute path. */
  readonly cwd: string;
  readonly provider: string;
  readonly model: string;
  readonly reasoningEffort?: string | undefined;
  readonly maxTokens?: number | undefined;
}

/** The runtime's answer to the handshake. */
export interface InitializeResult {
  readonly serverInfo: { readonly name: string; readonly version: string };
  readonly capabilities?: Readonly<Record<string, boolean>>;
}

/** One entry of a session's log. */
export interface SessionEvent {
  readonly type: string;
  /** Counts from 0 in each session. */
  readonly seq: number;
  /** Milliseconds since the Unix epoch. */
  readonly time: number;
  readonly data: JsonObject;
  /** Set if the event enters the model's history. */
  readonly surfaceOp?: "append" | { readonly op: "replace"; readonly startSeq: number; readonly endSeq: number };
  readonly sourceEventSeqs?: readonly number[];
}

/** A piece of a reply. Each attempt at a reply has its own `messageId`, so a new id after a retry starts afresh. */
export interface Delta {
  readonly sessionId: string;
  readonly turn: number;
  readonly step: number;
  readonly messageId: string;
  readonly kind: "text" | "reasoning";
  readonly text: string;
}

/** A tool call asks for wider access than its session has. */
export interface ApprovalRequest {
  readonly sessionId: string;
  readonly id: string;
  readonly toolName: string;
  readonly callId: string;
  /** The call's arguments. */
  readonly input: unknown;
  /** The access mode that it asks for. */
  readonly mode: string;
  /** The model's justification. */
  readonly reason: string;
}

/** Which session started which sub-agent. */
export interface Parentage {
  readonly parentSessionId: string;
  readonly childSessionId: string;
}

/** How a sub-agent's work ended. */
export interface SubagentOutcome extends Parentage {
  readonly provider: string;
  readonly agentId: string;
  readonly status: "ok" | "error";
  readonly stopReason: "completed" | "aborted" | "error" | "max-tokens";
  readonly lastAssistantMessage?: readonly JsonObject[];
}

/** The params of each notification, by method. */
export interface NotificationParams {
  "session.event": { readonly sessionId: string; readonly event: SessionEvent };
  "session.status": { readonly sessionId: string; readonly status: "running" | "idle" };
  "session.delta": Delta;
  "subagent.started": Parentage;
  "subagent.finished": SubagentOutcome;
}

/** Something that the runtime reports. Testing `method` narrows `params`. */
export type Notification = {
  [Method in keyof NotificationParams]: { readonly method: Method; readonly params: NotificationParams[Method] };
}[keyof NotificationParams];
