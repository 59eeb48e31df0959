// An Oda check in JavaScript: each turn of a session has a higher number than the one before.
// @ts-check

/** @typedef {{ kind: string, seq?: bigint, data: string, surfaceOp?: string, live?: string }} Observation */

/**
 * The latest turn of each open session; null until one is seen.
 * @type {Map<string, number | null>}
 */
const latestTurns = new Map();

/** The interface `invariant` of `wit/check.wit`. */
export const invariant = {
  /** @returns {string[]} the kinds to be shown */
  install() {
    return ["turn/start"];
  },

  /** @param {string} session */
  open(session) {
    latestTurns.set(session, null);
  },

  /**
   * @param {string} session
   * @param {Observation[]} observations
   * @returns {string | undefined} the first finding
   */
  observe(session, observations) {
    for (const { data } of observations) {
      const { turn } = JSON.parse(data);
      const latest = latestTurns.get(session);
      if (latest != null && turn <= latest) {
        return `turn ${turn} starts after turn ${latest}`;
      }
      latestTurns.set(session, turn);
    }
    return undefined;
  },

  /** @param {string} session */
  close(session) {
    latestTurns.delete(session);
  },
};
