/** JSON whose 64-bit integers stay exact. */

const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };
// A reviver is slow, and only a number of 16 digits needs one.
const LONG_NUMBER = /(?:^|[\s:,[])-?\d{16}/;
const INTEGER = /^-?\d+$/;

function exact(_: string, value: unknown, context?: { source?: string }): unknown {
  const source = context?.source ?? "";
  return typeof value === "number" && !Number.isSafeInteger(value) && INTEGER.test(source) ? BigInt(source) : value;
}

function writable(key: string, value: unknown): unknown {
  if (typeof value === "bigint") return rawJSON(String(value));
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new TypeError(`"${key}" is ${value}, which cannot be written as JSON`);
  }
  if (value instanceof Map || value instanceof Set || value instanceof Promise) {
    throw new TypeError(`"${key}" is a ${value.constructor.name}, which cannot be written as JSON`);
  }
  return value;
}

/** Like `JSON.parse`, but an integer that a number cannot hold becomes a bigint. */
export function parseJson(text: string): unknown {
  return LONG_NUMBER.test(text) ? JSON.parse(text, exact) : JSON.parse(text);
}

/** Like `JSON.stringify`, but it writes a bigint, and refuses what would silently be lost. */
export function stringifyJson(value: unknown): string {
  return JSON.stringify(value, writable);
}

/** The value as the host would see it. */
export function written<T>(value: T): T {
  return value === undefined ? value : (parseJson(stringifyJson(value)) as T);
}
