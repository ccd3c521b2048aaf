// What would change: for one object in its panel, and for the whole parent in a view of its own.

import { h } from "../dom.js";
import { counted } from "../parts/badges.js";
import { icon } from "../parts/icons.js";
import { blank } from "../parts/notices.js";
import { link } from "../route.js";

/** Of one diff, and of all those that are open at first. */
const MAX_LINES = 3000;
const HEADING = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@ ?(.*)$/;
const WORDS = {
  create: { sign: "+", mark: "To create" },
  update: { sign: "~", mark: "To update" },
  prune: { sign: "−", mark: "To prune" },
  keep: { sign: "=", mark: "Not pruned" },
};

/** @typedef {{ sign: string, text: string, number: number | null, partner?: string | undefined }} Row */

/** @param {Change["change"]} change */
export function changeBadge(change) {
  const { sign, mark } = WORDS[change];
  return h("span.change", { "data-change": change }, h("b", { "aria-hidden": "true" }, sign), mark);
}

/** @param {Change} change */
function idOf({ apiVersion, kind, namespace, name }) {
  return [apiVersion.includes("/") ? apiVersion.split("/")[0] : "", kind, namespace, name].join("/");
}

/**
 * @param {TreeNode} node
 * @param {Preview} preview
 */
export function changeOf(node, { changes, kept }) {
  return [...changes, ...kept].find((change) => idOf(change) === node.id && (change.cluster ?? "") === node.server);
}

/** @param {Preview} preview */
export function changesTab(preview) {
  const count = preview.changes.length + preview.omitted;
  return { id: "changes", title: "Changes", count: count || undefined, draw: () => allChanges(preview) };
}

/**
 * @param {Change} change
 * @param {Preview} preview
 */
export function diffPart(change, preview) {
  return [doubts(preview), changeBadge(change.change), ...oneChange(change)];
}

/** @param {Preview} preview */
function doubts({ stale, unverified }) {
  const notice = (/** @type {string} */ picture, /** @type {string} */ title, /** @type {string} */ cause) =>
    h("p.notice", { role: "status" }, icon(picture), h("span", {}, h("strong", {}, title), " ", cause));
  if (stale) return notice("Unknown", "This may be out of date,", `as ${stale}.`);
  return unverified && notice("lock", "This is what a host last stored.", "You may not see whether it still runs.");
}

/** @param {Preview} preview */
function allChanges(preview) {
  const { changes, kept, omitted, revision, stale } = preview;
  if (!changes.length && !kept.length && !omitted) {
    const advice = "The command wasmop diff can run the plugin to find out.";
    if (stale) return blank("Unknown", "It is not known what would change", `That is because ${stale}. ${advice}`);
    const none = blank("same", "Nothing would change", "Each child is as the plugin wants it.");
    return h("div.changes", {}, doubts(preview), none);
  }
  const totals = Object.entries(Object.groupBy(changes, ({ change }) => change)).map(([change, alike]) =>
    h("span.change", { "data-change": change }, `${alike.length} to ${change}`),
  );
  let lines = 0;
  const entry = (/** @type {Change} */ change) => {
    lines += change.diff?.split("\n").length ?? 0;
    return section(change, lines <= MAX_LINES);
  };
  return h(
    "div.changes",
    {},
    doubts(preview),
    h(
      "header",
      {},
      totals.length ? totals : h("strong", {}, "Nothing would change"),
      revision && h("span.quiet", {}, "at revision ", h("samp", {}, revision)),
    ),
    [...changes, ...kept].map(entry),
    omitted > 0 && h("p.quiet", {}, `The parent has no room to name ${counted(omitted, "more change")}.`),
  );
}

/**
 * @param {Change} change
 * @param {boolean} hasRoom
 */
function section(change, hasRoom) {
  const { kind, namespace, name, cluster, diff } = change;
  const href = link({ object: idOf(change), server: cluster ?? null, tab: "diff" });
  const place = [kind, namespace, cluster && `on ${cluster}`].filter(Boolean).join(" · ");
  const count = (/** @type {string} */ sign) => diff?.split("\n").filter((line) => line.startsWith(sign)).length;
  const header = h(
    "header",
    {},
    changeBadge(change.change),
    h("span.grow", {}, h("a", { href }, name), h("small", {}, place)),
    Boolean(count("+")) && h("samp", { "data-change": "create" }, `+${count("+")}`),
    Boolean(count("-")) && h("samp", { "data-change": "prune" }, `−${count("-")}`),
  );
  const body = hasRoom || !diff ? oneChange(change) : h("p.aside", {}, h("a", { href }, "Show its diff"));
  return h("section.card", { "data-key": `${cluster} ${idOf(change)}`, "aria-label": `${kind} ${name}` }, header, body);
}

/** @param {Change} change */
function oneChange({ held, note, hidden, diff }) {
  const aside = (/** @type {string} */ picture, /** @type {string} */ title, /** @type {string} */ text) =>
    h("p.aside", {}, icon(picture), h("span", {}, h("strong", {}, title), " ", text));
  return [
    !!held && aside("Suspended", "Held:", held),
    !!note && aside("None", "Note:", note),
    !!hidden && aside("lock", "The diff is not shown:", hidden),
    !!diff && table(diff),
  ];
}

/** @param {string} diff */
function table(diff) {
  const rows = rowsOf(diff);
  const row = (/** @type {Row} */ { sign, text, number, partner }) => {
    if (sign === "@") return h("div.hunk", {}, text || "⋯");
    const gutter = h("span.gutter", { "data-number": number, "data-sign": sign });
    const content = h(sign === "+" ? "ins" : sign === "-" ? "del" : "span", {}, marked(text, partner));
    return h("div.row", { "data-sign": sign, "--indent": text.search(/\S|$/) }, gutter, content);
  };
  const rest = rows.length - MAX_LINES;
  const cut = rest > 0 && h("div.hunk", {}, `${counted(rest, "more line")}; the command wasmop diff prints them all`);
  return h("div.diff", {}, rows.slice(0, MAX_LINES).map(row), cut);
}

/**
 * Each line that is replaced one for one knows its partner.
 * @param {string} diff
 */
function rowsOf(diff) {
  /** @type {Row[]} */
  const rows = [];
  let [before, after] = [0, 0];
  for (const line of diff.trimEnd().split("\n")) {
    const [heading, sign] = [HEADING.exec(line), line.charAt(0)];
    if (heading) {
      [before, after] = [Number(heading[1]), Number(heading[2])];
      if (heading[3] || rows.length) rows.push({ sign: "@", text: heading[3] ?? "", number: null });
      continue;
    }
    rows.push({ sign, text: line.slice(1), number: sign === "-" ? before : after });
    if (sign !== "+") before++;
    if (sign !== "-") after++;
  }
  const signs = rows.map(({ sign }) => sign || " ").join("");
  for (const { index, 1: removed = "", 2: added } of signs.matchAll(/(-+)(\+*)/g)) {
    for (let at = index; removed.length === added?.length && at < index + removed.length; at++) {
      const [old, fresh] = [rows[at], rows[at + removed.length]];
      if (old && fresh) [old.partner, fresh.partner] = [fresh.text, old.text];
    }
  }
  return rows;
}

/**
 * Picks out the words in which a line differs from its partner.
 * @param {string} text
 * @param {string | undefined} partner
 */
function marked(text, partner) {
  if (partner === undefined) return text;
  const words = (/** @type {string} */ line) => line.match(/[\p{L}\p{N}]+|./gsu) ?? [];
  const [own, other] = [words(text), words(partner)];
  const most = Math.min(own.length, other.length);
  let [start, end] = [0, 0];
  while (start < most && own[start] === other[start]) start++;
  while (start + end < most && own.at(-1 - end) === other.at(-1 - end)) end++;
  const [head, middle, tail] = [own.slice(0, start), own.slice(start, own.length - end), own.slice(own.length - end)];
  return [head.join(""), middle.length > 0 && h("mark", {}, middle.join("")), tail.join("")];
}
