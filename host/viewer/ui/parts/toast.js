// A line that appears for a few seconds.

import { find, h } from "../dom.js";
import { icon } from "./icons.js";

const TOAST_MILLISECONDS = 8000;

/**
 * @param {Health} health
 * @param {string} text
 */
export function toast(health, text) {
  find(".toast")?.remove();
  const element = h("p.card.toast", { role: "alert", "data-health": health }, icon(health), text);
  document.body.append(element);
  setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}
