/** Time limits: their defaults, and waiting under one. */

import type { TimeLimits } from "./options.js";

/** Every limit, with the defaults filled in. */
export type Limits = Readonly<Record<keyof TimeLimits, number>>;

/** Node.js fires a longer timer at once. This one is 24 days. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Checks the limits that are given, and fills in the rest. */
export function limitsOf(options: TimeLimits): Limits {
  const limit = (name: keyof TimeLimits, fallback: number): number => checked(name, options[name] ?? fallback);
  return {
    initializeTimeoutMs: limit("initializeTimeoutMs", 10_000),
    requestTimeoutMs: limit("requestTimeoutMs", Infinity),
    shutdownTimeoutMs: limit("shutdownTimeoutMs", 1000),
    disposeEofGraceMs: limit("disposeEofGraceMs", 6000),
    disposeGraceMs: limit("disposeGraceMs", 3000),
  };
}

/** Returns `ms` if it can be a limit. */
export function checked(name: string, ms: number): number {
  if (ms >= 0) return ms;
  throw new RangeError(`${name} must be a number of milliseconds, 0 or more, not ${ms}`);
}

/** Settles as `work` does or, once `ms` have passed, with what `late` returns or throws. */
export async function within<T>(ms: number, work: Promise<T>, late: () => T): Promise<T> {
  if (ms > LONGEST_TIMER_MS) return work;
  let timer: NodeJS.Timeout | undefined;
  try {
    return await Promise.race([work, new Promise((resolve) => (timer = setTimeout(resolve, ms))).then(late)]);
  } finally {
    clearTimeout(timer);
  }
}
