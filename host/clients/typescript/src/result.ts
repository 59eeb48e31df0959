/** What a run's notifications add up to. */

import { SdkProtocolError } from "./errors.js";
import { at, itemsAt } from "./json.js";
import type { Notification, SessionEvent } from "./protocol.js";

const ABORT_CAUSES: readonly unknown[] = ["user", "disposed", "parent"];

/** What happened between a prompt's receipt and its session's next `idle`. */
export interface RunResult {
  readonly sessionId: string;
  /** The text of the session's last assistant message in that time; empty if there was none. */
  readonly finalResponse: string;
  /** How its last turn ended: `completed`, `max-tokens`, `error`, `aborted` or `interrupted`; null if none ended. */
  readonly finishReason: string | null;
  /** `ok` if that turn completed, or reached the token limit under `max_tokens_as_success`. */
  readonly status: "ok" | "error";
  /** The session's own events. */
  readonly events: readonly SessionEvent[];
  /** Everything but deltas, from the session and its sub-agents. */
  readonly notifications: readonly Notification[];
}

/** Sums up the notifications of a session and its descendants. */
export function resultOf(sessionId: string, notifications: readonly Notification[]): RunResult {
  const events = notifications.flatMap((notification) => eventOf(sessionId, notification) ?? []);
  const last = (type: string): SessionEvent | undefined => events.findLast((event) => event.type === type);
  const finalResponse = itemsAt(last("assistant/message"), "data", "message", "content")
    .map((block) => (at(block, "type") === "text" ? at(block, "text") : ""))
    .join("");
  const turnEnd = last("turn/end");
  const finishReason = turnEnd ? reasonOf(turnEnd) : null;
  const accepted = finishReason === "max-tokens" && at(turnEnd, "data", "reason", "accepted") === true;
  const status = finishReason === "completed" || accepted ? "ok" : "error";
  return { sessionId, finalResponse, finishReason, status, events, notifications };
}

/** The event in a notification, if it has one of this very session. */
export function eventOf(sessionId: string, { method, params }: Notification): SessionEvent | undefined {
  if (method !== "session.event" || params.sessionId !== sessionId) return undefined;
  if (typeof at(params.event, "type") === "string") return params.event;
  throw new SdkProtocolError("session.event carried no event", params);
}

function reasonOf(turnEnd: SessionEvent): string {
  const reason = at(turnEnd, "data", "reason");
  const kind = at(reason, "kind");
  if (typeof kind !== "string") throw new SdkProtocolError("turn/end carried no reason envelope", turnEnd);
  if (kind === "aborted" && !ABORT_CAUSES.includes(at(reason, "reason", "kind"))) {
    throw new SdkProtocolError("turn/end carried an unknown cause of abort", reason);
  }
  return kind;
}
