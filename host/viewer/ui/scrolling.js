// The page scrolls in its parts, which a browser does not put back when the user returns.

import { chosen } from "./route.js";

const PARTS = ".overview, .rows, .family, .canvas";

/** @type {Map<string, ScrollToOptions>} */
const places = new Map();
const restored = new WeakSet();

/** @param {Element} part */
function keyOf(part) {
  return `${chosen("parent") || location.hash} ${part.className} ${part.getAttribute("data-key")}`;
}

/** To be called after each drawing. */
export function restoreScrolling() {
  for (const part of document.querySelectorAll(PARTS)) {
    if (!restored.has(part)) part.scrollTo(places.get(keyOf(part)));
    restored.add(part);
  }
}

/** @param {Event} event */
export function noteScrolling({ target }) {
  if (!(target instanceof Element && target.matches(PARTS))) return;
  places.set(keyOf(target), { top: target.scrollTop, left: target.scrollLeft });
}
