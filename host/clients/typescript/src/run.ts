/** One run: a prompt, and all that follows from its receipt until its session is idle. */

import { addAbortListener } from "node:events";

import type { HarnessClient } from "./client.js";
import { ignore } from "./errors.js";
import { at, itemsAt } from "./json.js";
import type { RunOptions } from "./options.js";
import type { ContentBlock, Notification } from "./protocol.js";
import { eventOf, resultOf, type RunResult } from "./result.js";

/** A prompt: text, or text and images. */
export type RunInput = string | readonly ContentBlock[];

/** The session of a run. */
export interface Target {
  readonly sessionId: string;
  /** Whether the session was made for this run alone, and is closed after it. */
  readonly temporary: boolean;
}

/** Runs a prompt on a client that has made its handshake. */
export async function run(
  client: HarnessClient,
  target: Target,
  input: RunInput,
  options: RunOptions,
): Promise<RunResult> {
  const { sessionId, temporary } = target;
  // After a timeout the turn is still followed, unheard, so that a temporary session is closed when it ends.
  let listener = options.onNotification;
  const turn = async (): Promise<Notification[]> => {
    try {
      return await follow(client, sessionId, input, { ...options, onNotification: (item) => listener?.(item) });
    } finally {
      // The turn is on disk by now, so a failure to close takes nothing from its outcome.
      if (temporary) await client.closeSession(sessionId).catch(ignore);
    }
  };
  try {
    return resultOf(sessionId, await client.waitForTurn(sessionId, turn));
  } finally {
    listener = undefined;
  }
}

async function follow(
  client: HarnessClient,
  sessionId: string,
  input: RunInput,
  options: RunOptions,
): Promise<Notification[]> {
  const { onNotification, signal } = options;
  signal?.throwIfAborted();
  const subscription = client.subscribeSessionTree(sessionId);
  let cancellation: Disposable | undefined;
  try {
    const blocks = typeof input === "string" ? [{ type: "text", text: input } as const] : input;
    const messageId = await client.prompt(sessionId, blocks, Infinity);
    // A cancel sent before the receipt could overtake the prompt. This one is sent at once if it is already due.
    cancellation =
      signal && addAbortListener(signal, () => void client.request("session/cancel", { sessionId }).catch(ignore));

    let notification = await subscription.next();
    while (!isReceipt(notification, sessionId, messageId)) notification = await subscription.next();
    const collected: Notification[] = [];
    for (; ; notification = await subscription.next()) {
      if (notification.method !== "session.delta") collected.push(notification);
      onNotification?.(notification);
      if (isIdle(notification, sessionId)) break;
    }
    signal?.throwIfAborted();
    return collected;
  } finally {
    cancellation?.[Symbol.dispose]();
    subscription.close();
  }
}

function isReceipt(notification: Notification, sessionId: string, messageId: string): boolean {
  const event = eventOf(sessionId, notification);
  const inserted = event?.type === "agent/inbox/spliced" ? itemsAt(event, "data", "inserted") : [];
  return inserted.some((message) => at(message, "id") === messageId);
}

function isIdle({ method, params }: Notification, sessionId: string): boolean {
  return method === "session.status" && params.sessionId === sessionId && params.status === "idle";
}
