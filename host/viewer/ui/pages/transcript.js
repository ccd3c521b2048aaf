// A log's lines on the page. They are only ever added to, so that nothing moves under a reader.

import { find, h, redraw } from "../dom.js";
import { MAX_LINES } from "../log.js";
import { counted } from "../parts/badges.js";

/** @import { Line, Log } from "../log.js" */

const NEAR_END_PIXELS = 8;

/** @type {{ element?: Element, log?: Log, next: number, isAtEnd: boolean }} */
let shown = { next: 0, isAtEnd: true };

/** @param {boolean} withTimes */
export function transcript(withTimes) {
  const onscroll = (/** @type {{ target: Element }} */ { target }) => {
    const isAtEnd = target.scrollHeight - target.scrollTop - target.clientHeight < NEAR_END_PIXELS;
    if (isAtEnd !== shown.isAtEnd) redraw();
    shown.isAtEnd = isAtEnd;
  };
  const attributes = { tabindex: 0, "aria-label": "Log", "data-times": withTimes, "data-filled": true, onscroll };
  return h("pre.code.log", attributes);
}

/** Whether the reader has scrolled up, or selected some of it. */
export function isBeingRead() {
  const selection = getSelection();
  const isSelected = shown.element && !selection?.isCollapsed && selection?.containsNode(shown.element, true);
  return !shown.isAtEnd || Boolean(isSelected);
}

export function goToEnd() {
  getSelection()?.removeAllRanges();
  shown.isAtEnd = true;
  redraw();
}

/** @param {Log} log */
export function unshownLines(log) {
  return log === shown.log ? log.dropped + log.lines.length - shown.next : 0;
}

/** @param {Line} line */
function row({ text, time, isNote }) {
  const clock = time && new Date(time).toTimeString().slice(0, 8);
  return h(isNote ? "span.note" : "span", { "data-time": clock }, `${text}\n`);
}

/**
 * To be called after each drawing.
 * @param {Log} log
 * @param {boolean} isPaused
 */
export function fill(log, isPaused) {
  const element = find(".log");
  if (!element) return;
  if (element !== shown.element || log !== shown.log) {
    element.replaceChildren();
    shown = { element, log, next: log.dropped, isAtEnd: true };
  } else if (isPaused || (isBeingRead() && element.childElementCount > 2 * MAX_LINES)) return;
  const missed = log.dropped - shown.next;
  if (missed > 0) element.append(row({ text: `${counted(missed, "line")} left out`, time: "", isNote: true }));
  element.append(...log.lines.slice(Math.max(-missed, 0)).map(row));
  shown.next = log.dropped + log.lines.length;
  if (isBeingRead()) return;
  for (let extra = element.childElementCount - log.lines.length; extra > 0; extra--) element.firstChild?.remove();
  element.scrollTop = element.scrollHeight;
}
