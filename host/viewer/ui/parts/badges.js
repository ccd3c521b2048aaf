// States in a word. Each has a shape of its own as well as a colour.

import { h } from "../dom.js";
import { icon } from "./icons.js";

/** @type {Health[]} */
export const WORST_FIRST = ["Degraded", "Missing", "Unknown", "Progressing", "Suspended", "Healthy"];

const ONE_LINE_CHARACTERS = 28;

/** @type {[string, number][]} */
const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
];

/** @param {Summary} object */
export function needsAttention(object) {
  return (object.health ?? "Healthy") !== "Healthy" || object.message !== "";
}

/**
 * @param {Health | null} health
 * @param {string | null} word
 */
export function healthBadge(health, word = health) {
  return health && h("span.badge", { "data-health": health }, icon(health), h("span", {}, word));
}

/**
 * The word is the plugin's own. Only the usual ones have a colour.
 * @param {string | null} word
 */
export function syncBadge(word) {
  if (!word) return null;
  if (/^(synced|insync|uptodate)$/i.test(word)) return h("span.sync", { "data-health": "Healthy" }, icon("same"), word);
  if (/^(outof|drift)/i.test(word)) return h("span.sync", { "data-health": "Missing" }, icon("differs"), word);
  return h("span.sync", { "data-health": "None" }, word);
}

/**
 * @param {string} time
 * @param {string} suffix
 */
export function age(time, suffix = "") {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  if (Number.isNaN(seconds)) return null;
  const unit = UNITS.find(([, length]) => seconds >= length);
  const text = unit ? `${Math.floor(seconds / unit[1])}${unit[0]}${suffix}` : "just now";
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, text);
}

/**
 * Cut in the middle if need be, since generated names differ at the end. A long one takes two lines.
 * @param {string} name
 */
export function longName(name) {
  const letters = [...name];
  const middle = Math.ceil(letters.length / 2);
  const dash = letters.indexOf("-", middle - 4);
  const halfway = dash > 0 && dash < middle + 4 ? dash + 1 : middle;
  const at = hasLongName(name) ? halfway : -7;
  return h(
    "span.long-name",
    { "data-lines": hasLongName(name) ? 2 : 1 },
    h("span", {}, letters.slice(0, at).join("")),
    h("span", {}, h("bdi", {}, letters.slice(at).join(""))),
  );
}

/** @param {string} name */
export function hasLongName(name) {
  return name.length > ONE_LINE_CHARACTERS;
}

/** @param {string} name A field's or an action's, such as `dryRun`. */
export function titled(name) {
  const words = name.replace(/(?<=[a-z])[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
