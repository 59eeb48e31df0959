/** Handing notifications to their readers. */

import { TransportClosedError } from "./errors.js";
import type { Notification } from "./protocol.js";

/** Chooses the notifications of a subscription. If it throws, that subscription fails. */
export type NotificationFilter = (notification: Notification) => boolean;

/** Notifications in order of arrival. They are kept until read, so close a subscription that is no longer read. */
export interface Subscription extends AsyncIterable<Notification> {
  /** Waits for the next one. Once the runtime is gone and all are read, it rejects. */
  next(): Promise<Notification>;
  /** The next one, if it has arrived. */
  tryNext(): Notification | undefined;
  /** Drops what is unread and ends iteration. Leaving a `for await` loop does the same. */
  close(): void;
}

/** The subscriptions of one client. */
export class Subscribers {
  readonly #open = new Map<Queue, NotificationFilter>();
  #failure: Error | undefined;

  /** Starts a subscription. After {@link end}, it has failed already. */
  add(filter: NotificationFilter): Subscription {
    const queue: Queue = new Queue(() => this.#open.delete(queue));
    this.#open.set(queue, filter);
    if (this.#failure) queue.fail(this.#failure);
    return queue;
  }

  /** Gives `notification` to those who want it; with a `failure`, fails them instead. */
  publish(notification: Notification, failure?: Error): void {
    for (const [queue, filter] of this.#open) {
      try {
        if (!filter(notification)) continue;
        if (failure) queue.fail(failure);
        else queue.push(notification);
      } catch (error) {
        queue.fail(error as Error);
      }
    }
  }

  /** Fails every reader once it has read what has arrived. */
  end(error: Error): void {
    this.#failure ??= error;
    for (const queue of this.#open.keys()) queue.fail(error);
  }

  /** Fails every reader at once. */
  close(error: Error): void {
    this.#failure = error;
    for (const queue of this.#open.keys()) queue.drop(error);
  }
}

class Queue implements Subscription {
  /** Two stacks make a queue whose cost does not grow with its length, as that of `shift` does. */
  #arrived: Notification[] = [];
  #leaving: Notification[] = [];
  readonly #readers: (() => void)[] = [];
  readonly #detach: () => void;
  #failure: Error | undefined;
  #closedByReader = false;

  constructor(detach: () => void) {
    this.#detach = detach;
  }

  async next(): Promise<Notification> {
    for (;;) {
      const notification = this.tryNext();
      if (notification) return notification;
      if (this.#failure) throw this.#failure;
      await new Promise<void>((resolve) => this.#readers.push(resolve));
    }
  }

  tryNext(): Notification | undefined {
    if (this.#leaving.length === 0) this.#leaving = this.#arrived.splice(0).reverse();
    return this.#leaving.pop();
  }

  close(): void {
    this.#closedByReader = true;
    this.drop(new TransportClosedError("the subscription is closed"));
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Notification> {
    try {
      for (;;) yield await this.next();
    } catch (error) {
      if (!this.#closedByReader) throw error;
    } finally {
      this.close();
    }
  }

  push(notification: Notification): void {
    if (this.#failure) return;
    this.#arrived.push(notification);
    this.#wake();
  }

  fail(error: Error): void {
    this.#failure ??= error;
    this.#wake();
  }

  drop(error: Error): void {
    this.#arrived = [];
    this.#leaving = [];
    this.#detach();
    this.fail(error);
  }

  #wake(): void {
    for (const wake of this.#readers.splice(0)) wake();
  }
}
