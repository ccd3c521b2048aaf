// Live answers. A browser has six connections to a server, so only a visible tab keeps any open.

import { redraw } from "./dom.js";
import { Refusal, session, stream } from "./session.js";

const RETRY_MILLISECONDS = 1000;
/** An answer that never ends has a space in it every 2 s. */
const SILENCE_MILLISECONDS = 6000;

/** @type {Set<Feed<any>>} */
const feeds = new Set();

/** @template Value */
export class Feed {
  /** @type {Value | undefined} */
  value;
  /** @type {"opening" | "open" | "ended" | "refused" | "lost"} */
  state = "opening";
  refusal = "";
  isWanted = false;
  heardAt = new Date();
  #url = "";
  /** @type {AbortController | undefined} */
  #running;
  #begin;
  #mayEnd;

  /**
   * @param {() => (text: string) => Value | undefined} begin Makes the reader for one connection.
   * @param {boolean} mayEnd Whether the end of the answer is no fault.
   */
  constructor(begin, mayEnd = false) {
    this.#begin = begin;
    this.#mayEnd = mayEnd;
    feeds.add(this);
  }

  /**
   * To be called on every drawing that needs the value.
   * @param {string} path
   * @param {Record<string, string>} query
   */
  read(path, query = {}) {
    const url = `/api/${path}?${new URLSearchParams(query)}`;
    if (url !== this.#url) {
      this.stop();
      this.#url = url;
      this.value = undefined;
    }
    this.isWanted = true;
    if (!this.#running && !document.hidden) {
      this.#running = new AbortController();
      this.#follow(this.#running.signal);
    }
    return this.value;
  }

  stop() {
    this.#running?.abort();
    this.#running = undefined;
    this.state = "opening";
  }

  /** @param {AbortSignal} signal */
  async #follow(signal) {
    while (!signal.aborted && !session.isRefused) {
      const reader = this.#begin();
      const silence = new AbortController();
      const awaitNext = () => (this.#mayEnd ? undefined : setTimeout(() => silence.abort(), SILENCE_MILLISECONDS));
      let timer = awaitNext();
      const failure = await stream(this.#url, AbortSignal.any([signal, silence.signal]), (text) => {
        if (signal.aborted) return;
        clearTimeout(timer);
        timer = awaitNext();
        const value = reader(text);
        if (this.state !== "lost") this.heardAt = new Date();
        // What was lost stays so until there is something new to show.
        if (value === undefined && !this.#mayEnd) return;
        this.state = "open";
        this.value = value ?? this.value;
        redraw();
      }).catch((error) => error);
      clearTimeout(timer);
      if (signal.aborted) return;
      this.refusal = failure instanceof Refusal ? failure.message : "";
      this.state = failure instanceof Refusal ? "refused" : !failure && this.#mayEnd ? "ended" : "lost";
      redraw();
      if (this.state !== "lost") return;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    }
  }
}

/**
 * A reader for one JSON value a line.
 * @template Value
 * @param {(line: any) => Value} take
 */
export function jsonLines(take) {
  let unfinished = "";
  return (/** @type {string} */ text) => {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    return lines.map((line) => take(JSON.parse(line))).at(-1);
  };
}

/**
 * Runs a drawing, and then stops the feeds that it did not read.
 * @template Drawn
 * @param {() => Drawn} draw
 */
export function withFeeds(draw) {
  for (const feed of feeds) feed.isWanted = false;
  const drawn = draw();
  for (const feed of feeds) if (!feed.isWanted) feed.stop();
  return drawn;
}

/** When `wasmop ui` last answered, if it has stopped. */
export function lostSince() {
  return [...feeds].find((feed) => feed.isWanted && feed.state === "lost")?.heardAt;
}

document.addEventListener("visibilitychange", () => {
  if (document.hidden) for (const feed of feeds) feed.stop();
  redraw();
});
