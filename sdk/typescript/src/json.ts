/** JSON whose 64-bit integers stay exact. */

import type { Json } from "./response.ts";

// A reviver is slow, and only a number of 16 digits needs one.
const LONG_NUMBER = /(?:^|[\s:,[])-?\d{16}/;
const INTEGER = /^-?\d+$/;
const SLICE = 8192;

function exact(_: string, value: unknown, context?: { source?: string }): unknown {
  const source = context?.source ?? "";
  return typeof value === "number" && !Number.isSafeInteger(value) && INTEGER.test(source) ? BigInt(source) : value;
}

// The sandbox's `JSON.stringify` takes over 50 MB for 1 MB of text, so it gets only small pieces.
function quote(text: string): string {
  if (text.length <= SLICE) return JSON.stringify(text);
  let quoted = "";
  for (let start = 0; start < text.length; start += SLICE) {
    quoted += JSON.stringify(text.slice(start, start + SLICE)).slice(1, -1);
  }
  return `"${quoted}"`;
}

/** Undefined for what an object leaves out. */
function write(given: unknown, key: string): string | undefined {
  const convert = (given as { toJSON?: unknown } | undefined)?.toJSON;
  const value = typeof convert === "function" ? convert.call(given, key) : given;
  if (typeof value === "string") return quote(value);
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new TypeError(`"${key}" is ${value}, which cannot be written as JSON`);
  }
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (value instanceof Map || value instanceof Set || value instanceof Promise || ArrayBuffer.isView(value)) {
    throw new TypeError(`"${key}" is a ${value.constructor.name}, which cannot be written as JSON`);
  }
  let members = "";
  if (Array.isArray(value)) {
    for (const item of value) members += `${members && ","}${write(item, key) ?? "null"}`;
    return `[${members}]`;
  }
  for (const name of Object.keys(value)) {
    const member = write(value[name], name);
    if (member !== undefined) members += `${members && ","}${quote(name)}:${member}`;
  }
  return `{${members}}`;
}

/** Like `JSON.parse`, but an integer that a number cannot hold becomes a bigint. */
export function parseJson(text: string): unknown {
  return LONG_NUMBER.test(text) ? JSON.parse(text, exact) : JSON.parse(text);
}

/** Like `JSON.stringify`, but it writes a bigint, and refuses what would silently be lost. */
export function stringifyJson(value: unknown): string {
  return write(value, "") ?? "null";
}

export function isObject(value: unknown): value is Json {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value as the host would see it. */
export function written<T>(value: T): T {
  return value === undefined ? value : (parseJson(stringifyJson(value)) as T);
}
