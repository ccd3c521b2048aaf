/** A thrown value in one line, with the author's own file and line. */

/** For a line of the bundle: from which column on it is which `file:line`, or with "" not the author's. */
export type Places = Record<number, [column: number, place: string][]>;

const FRAME = /bundle\.js:(\d+):(\d+)/g;

export function explain(thrown: unknown, places: Places): string {
  const stack = thrown instanceof Error ? (thrown.stack ?? "") : "";
  const found = Array.from(
    stack.matchAll(FRAME),
    ([, line, column]) => places[Number(line)]?.findLast(([start]) => start < Number(column))?.[1],
  );
  const innermost = found.find(Boolean);
  return innermost ? `${innermost}: ${thrown}` : String(thrown);
}
