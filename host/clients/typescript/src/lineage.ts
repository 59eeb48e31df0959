/** Which sessions descend from which. The runtime reports on all of its sessions, and leaves the sorting to us. */

import type { Notification, Parentage } from "./protocol.js";

/** The sub-agents that have been announced. */
export class Lineage {
  readonly #ancestors = new Map<string, readonly string[]>();

  /** Notes a new sub-agent. */
  record({ parentSessionId, childSessionId }: Parentage): void {
    this.#ancestors.set(childSessionId, [parentSessionId, ...(this.#ancestors.get(parentSessionId) ?? [])]);
  }

  /** Whether a notification is about `root` or one of its descendants. */
  concerns(root: string, { params }: Notification): boolean {
    const subject = "sessionId" in params ? params.sessionId : params.childSessionId;
    return subject === root || (this.#ancestors.get(subject)?.includes(root) ?? false);
  }

  /** Forgets the descendants of a session that has been closed. */
  forget(root: string): void {
    for (const [child, ancestors] of this.#ancestors) {
      if (ancestors.includes(root)) this.#ancestors.delete(child);
    }
  }
}
