/** Reading JSON whose shape has not been checked. */

import type { JsonObject } from "./protocol.js";

/** Whether `value` is a JSON object. */
export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value at a path of keys, if there is one. */
export function at(value: unknown, ...path: string[]): unknown {
  return path.reduce((inner, key) => (isObject(inner) ? inner[key] : undefined), value);
}

/** The items of the array at a path of keys; none if it is not there. */
export function itemsAt(value: unknown, ...path: string[]): readonly unknown[] {
  const items = at(value, ...path);
  return Array.isArray(items) ? items : [];
}
