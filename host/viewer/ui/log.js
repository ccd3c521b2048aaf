// The lines of one container's log. They outlast a lost connection, a restart of the container, and the Pod.

import { redraw } from "./dom.js";
import { Refusal, stream } from "./session.js";

export const FIRST_LINES = 1000;
export const MAX_LINES = 10_000;
const MAX_CHARACTERS = 4_000_000;
const MAX_LINE_CHARACTERS = 65_536;
const RETRY_MILLISECONDS = 1000;
const COLOURS = /\p{Cc}\[[\d;]*[A-Za-z]/gu;
const STAMP = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d) /;

/** @typedef {{ text: string, time: string, isNote?: boolean }} Line */

/**
 * The time is in UTC and of one length, so that times compare as text.
 * @param {string} raw
 * @returns {Line}
 */
function parse(raw) {
  const [stamp = "", seconds, fraction = "", zone] = STAMP.exec(raw) ?? [];
  const whole = new Date(`${seconds}${zone}`).toJSON()?.slice(0, 19);
  const text = raw.slice(stamp.length).replace(COLOURS, "").replace(/\r$/, "");
  return { text, time: stamp && whole ? `${whole}.${fraction.padEnd(9, "0")}Z` : "" };
}

export class Log {
  /** @type {Line[]} */
  lines = [];
  /** How many lines came before the first that is kept. */
  dropped = 0;
  /** @type {"opening" | "open" | "ended" | "refused" | "lost"} */
  state = "opening";
  refusal = "";
  #query;
  #characters = 0;
  #lastTime = "";
  /** The run of the container that wrote the last line. */
  #lastRun = "";
  #occasion = "";
  /** @type {AbortController | undefined} */
  #running;

  /** @param {Record<string, string>} query */
  constructor(query) {
    this.#query = query;
  }

  /**
   * Goes on from the last line. Once the log has ended, that takes a change in the container.
   * @param {string} run
   * @param {string} state
   */
  follow(run, state) {
    const isOver = this.state === "ended" || this.state === "refused";
    if (this.#running || (isOver && this.#occasion === `${run} ${state}`)) return;
    this.#occasion = `${run} ${state}`;
    this.#running = new AbortController();
    this.#read(run, this.#running.signal);
  }

  stop() {
    if (this.#running) this.state = "opening";
    this.#running?.abort();
    this.#running = undefined;
  }

  /**
   * @param {string} run
   * @param {AbortSignal} signal
   */
  async #read(run, signal) {
    const since = this.#lastTime;
    const rest = since && { since: `${since.slice(0, 19)}Z`, lines: String(MAX_LINES) };
    // Without times, nothing tells where the new lines begin.
    let isRepeated = !since && run === this.#lastRun;
    let unfinished = "";
    const add = (/** @type {string} */ raw) => {
      const line = parse(raw);
      if (line.time && line.time <= since) return;
      if (isRepeated) this.#drop(this.lines.length);
      else if (this.#lastRun && run !== this.#lastRun) this.#add({ text: "Started again", time: "", isNote: true });
      [isRepeated, this.#lastRun] = [false, run];
      this.#add(line);
    };
    const url = `/api/logs?${new URLSearchParams({ ...this.#query, ...rest })}`;
    const failure = await stream(url, signal, (text) => {
      if (signal.aborted) return;
      const lines = (unfinished + text).split("\n");
      unfinished = (lines.pop() ?? "").slice(0, MAX_LINE_CHARACTERS);
      for (const line of lines) add(line.slice(0, MAX_LINE_CHARACTERS));
      this.#drop(this.lines.length - MAX_LINES);
      while (this.#characters > MAX_CHARACTERS) this.#drop(1);
      this.state = "open";
      redraw();
    }).catch((error) => error);
    if (signal.aborted) return;
    if (!failure && unfinished) add(unfinished);
    this.refusal = failure instanceof Refusal ? failure.message : "";
    this.state = failure instanceof Refusal ? "refused" : failure ? "lost" : "ended";
    redraw();
    if (this.state === "lost") await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    if (signal.aborted) return;
    this.#running = undefined;
    redraw();
  }

  /** @param {Line} line */
  #add(line) {
    this.lines.push(line);
    this.#characters += line.text.length;
    this.#lastTime = line.time || this.#lastTime;
  }

  /** @param {number} count */
  #drop(count) {
    for (const line of this.lines.splice(0, count)) {
      this.#characters -= line.text.length;
      this.dropped++;
    }
  }
}
