/** Carries what a function did to a typed object over to the JSON that it was read from. */

import { isObject } from "./json.ts";

export function isEqual(a: unknown, b: unknown): boolean {
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, at) => isEqual(item, b[at]));
  if (!isObject(a) || !isObject(b)) return a === b;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => Object.hasOwn(b, key) && isEqual(a[key], b[key]));
}

const fieldsOf = (value: unknown) => new Map(isObject(value) ? Object.entries(value) : []);
const nameOf = (item: unknown) => (isObject(item) ? item.name : undefined);

/** `original` with the changes that lead from `before` to `after`. Those two are what a schema kept of it. */
export function carryOver(original: unknown, before: unknown, after: unknown): unknown {
  if (isObject(original) && isObject(before) && isObject(after)) {
    const [result, old, changed] = [fieldsOf(original), fieldsOf(before), fieldsOf(after)];
    for (const key of new Set([...old.keys(), ...changed.keys()])) {
      if (isEqual(old.get(key), changed.get(key))) continue;
      if (changed.get(key) == null) result.delete(key);
      else result.set(key, carryOver(result.get(key), old.get(key), changed.get(key)));
    }
    return Object.fromEntries(result);
  }
  if (Array.isArray(original) && Array.isArray(before) && Array.isArray(after) && original.length === before.length) {
    return origins(before, after).map((index, at) => carryOver(original[index], before[index], after[at]));
  }
  return after;
}

/** For each item of `after`, the index that it had, or -1. Items may have moved, and one of another name is new. */
function origins(before: unknown[], after: unknown[]): number[] {
  const tests: ((old: unknown, item: unknown) => boolean)[] = [
    isEqual,
    (old, item) => nameOf(old) != null && nameOf(old) === nameOf(item),
    (old, item) => nameOf(old) == null && sharesAField(old, item),
    (old) => nameOf(old) == null && before.length === after.length,
  ];
  const found = after.map(() => -1);
  const taken = new Set<number>();
  for (const isSame of tests) {
    for (const [at, item] of after.entries()) {
      if (found[at] !== -1) continue;
      const index = before.findIndex((old, index) => !taken.has(index) && isSame(old, item));
      found[at] = index;
      taken.add(index);
    }
  }
  return found;
}

function sharesAField(old: unknown, item: unknown): boolean {
  return isObject(item) && [...fieldsOf(old)].some(([key, value]) => value !== null && isEqual(value, item[key]));
}
