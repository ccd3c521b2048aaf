// The drawn tree, from left to right, or on a phone as an indented list. The arrow keys move through it as it is drawn.

import { find, h } from "../dom.js";
import { counted, hasLongName, healthBadge, longName, syncBadge } from "../parts/badges.js";
import { icon, kindIcon } from "../parts/icons.js";
import { isOpen, link, objectLink, parentLink } from "../route.js";
import { changeBadge } from "./diff.js";
import { toDraw } from "./filters.js";

const [LOW, TALL, SPACE, GAP, MARGIN] = [66, 84, 12, 32, 24];
const [INDENT, MAX_LIST_ROOM] = [18, 560];
const [NARROWEST, WIDEST] = [200, 290];
const REASON_CHARACTERS = 26;
const MAX_DRAWN = 1000;
/** In a taller tree an owner stays beside its first child, where it can be seen without scrolling. */
const MAX_CENTRED_ROWS = 9;

/** @import { Drawn } from "./filters.js" */
/** @typedef {{ isList: boolean, width: number, height: number }} Shape Of the cards. */
/** @typedef {{ node: Drawn, owner: Branch | undefined, below: Branch[], row: number }} Branch */

/**
 * @param {Drawn[]} nodes
 * @param {boolean} isList
 */
function arrange(nodes, isList) {
  /** @type {Branch[]} */
  const lastAtDepth = [];
  const branches = nodes.map((node) => {
    const branch = { node, owner: lastAtDepth[node.depth - 1], below: /** @type {Branch[]} */ ([]), row: 0 };
    branch.owner?.below.push(branch);
    lastAtDepth[node.depth] = branch;
    return branch;
  });
  let rows = 0;
  for (const branch of branches) if (isList || !branch.below.length) branch.row = rows++;
  for (const branch of branches.toReversed()) {
    const [first, last] = [branch.below[0], branch.below.at(-1)];
    if (first && last && !isList) branch.row = rows > MAX_CENTRED_ROWS ? first.row : (first.row + last.row) / 2;
  }
  return { branches, rows, columns: lastAtDepth.length };
}

/**
 * @param {Branch} branch
 * @param {Shape} shape
 */
function line({ node, owner, row }, { isList, width, height }) {
  if (!owner) return null;
  const [from, to] = [owner.row * (height + SPACE) + height / 2, row * (height + SPACE) + height / 2];
  if (isList) return h("path", { d: `M${(node.depth - 0.5) * INDENT} ${from}V${to - 6}q0 6 6 6h${INDENT}` });
  const [end, bend] = [node.depth * (width + GAP), Math.min(10, Math.abs(to - from) / 2)];
  const [middle, turn] = [end - GAP / 2, bend * Math.sign(to - from)];
  const d = `M${end - GAP} ${from}H${middle - bend}q${bend} 0 ${bend} ${turn}V${to - turn}q0 ${turn} ${bend} ${turn}H${end}`;
  return h("path", { d });
}

/** @param {TreeNode[]} nodes */
export function drawing(nodes) {
  const kept = toDraw(nodes);
  const namespaces = new Set(nodes.slice(1).map((node) => node.namespace));
  namespaces.delete("");
  const room = (find(".canvas")?.clientWidth ?? innerWidth) - 2 * MARGIN;
  const isList = room < MAX_LIST_ROOM;
  const { branches, rows, columns } = arrange(kept.slice(0, MAX_DRAWN), isList);
  const height = kept.some((node) => !node.count && hasLongName(node.name)) ? TALL : LOW;
  const width = Math.max(NARROWEST, Math.min(WIDEST, Math.floor((room + GAP) / columns) - GAP));
  const stop = branches.find((branch) => isOpen(branch.node)) ?? branches[0];
  const corner = (/** @type {Branch} */ { node, row }) => ({
    "--x": `${node.depth * (isList ? INDENT : width + GAP)}px`,
    "--y": `${row * (height + SPACE)}px`,
  });
  const item = (/** @type {Branch} */ branch) => {
    const { node } = branch;
    /** @type {import("../dom.js").Attributes} */
    const place = {
      role: "treeitem",
      "aria-level": node.depth + 1,
      tabindex: branch === stop ? 0 : -1,
      ...corner(branch),
      onkeydown: (event) => step(event, branch, branches),
    };
    if (node.count) return [stackCard(node, place)];
    const isChild = node.depth === 1 || Boolean(branch.owner?.node.reconcilers.length && node.parent);
    return [card(node, place, namespaces.size > 1 && isChild), entrance(node, corner(branch))];
  };
  const size = {
    "--width": `${width}px`,
    "--height": `${height}px`,
    "--across": `${isList ? room : columns * (width + GAP) - GAP}px`,
    "--down": `${rows * (height + SPACE)}px`,
    "data-list": isList,
  };
  const lines = h(
    "svg.lines",
    { "aria-hidden": "true" },
    branches.map((branch) => line(branch, { isList, width, height })),
  );
  return h(
    "div.drawing",
    {},
    kept.length > MAX_DRAWN &&
      h("p.quiet", {}, `The first ${MAX_DRAWN} of ${kept.length} objects. Filter to see the others.`),
    h("div.tree", { role: "tree", "aria-label": "Objects", ...size }, lines, branches.flatMap(item)),
    kept.length === 1 && nodes.length > 1 && h("p.quiet", {}, "Nothing below it matches."),
  );
}

/**
 * The way down to a parent's own page. For the keyboard, the panel has the same link.
 * @param {TreeNode} node
 * @param {import("../dom.js").Attributes} corner
 */
function entrance(node, corner) {
  if (!node.depth || !node.reconcilers.length) return null;
  const own = { href: parentLink(node.id), title: `Open ${node.name}`, tabindex: -1, "data-key": node.id };
  return h("a.plain.entrance", { ...own, ...corner }, icon("enter"));
}

/**
 * @param {KeyboardEvent} event
 * @param {Branch} from
 * @param {Branch[]} branches
 */
function step(event, from, branches) {
  const column = branches.filter((branch) => branch.node.depth === from.node.depth);
  const moves = new Map([
    ["ArrowLeft", from.owner],
    ["ArrowRight", from.below[0]],
    ["ArrowUp", column[column.indexOf(from) - 1]],
    ["ArrowDown", column[column.indexOf(from) + 1]],
    ["Home", branches[0]],
  ]);
  if (!moves.has(event.key) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const to = branches.indexOf(moves.get(event.key) ?? from);
  /** @type {HTMLElement} */ (document.querySelectorAll("[role=treeitem]")[to]).focus();
}

/**
 * @param {TreeNode} node
 * @param {import("../dom.js").Attributes} attributes
 * @param {boolean} withNamespace
 */
export function card(node, attributes = {}, withNamespace = false) {
  const restarts = node.containers.reduce((sum, container) => sum + container.restarts, 0);
  const facts = [
    node.kind,
    node.ready,
    withNamespace && node.namespace,
    restarts > 0 && counted(restarts, "restart"),
    node.isFolded && "not opened",
    node.server && `on ${new URL(node.server).host}`,
  ]
    .filter(Boolean)
    .join(" · ");
  // A failure's reason says more than its name, which the icon gives. Progress is told by the count.
  const [first = ""] = node.message.split(": ");
  const reason = !node.reconcilers.length && first.length <= REASON_CHARACTERS && first;
  const word = (node.health !== "Progressing" && node.depth > 0 && reason) || node.health;
  const sync = node.depth > 0 && !node.change && syncBadge(node.sync);
  return h(
    "a.card.node",
    {
      href: objectLink(node),
      title: [node.name, facts, node.health, node.message].filter(Boolean).join("\n"),
      "aria-current": isOpen(node) && "true",
      "data-health": node.health ?? "None",
      "data-stale": node.stale,
      "data-kind": node.kind,
      "data-change": node.change,
      "data-key": `${node.server} ${node.id}`,
      ...attributes,
    },
    kindIcon(node),
    h(
      "span.grow",
      {},
      longName(node.name),
      h("small", {}, facts),
      (node.health || sync) && h("span.state", {}, healthBadge(node.health, word), sync),
    ),
    node.change && changeBadge(node.change),
  );
}

/**
 * @param {Drawn} node
 * @param {import("../dom.js").Attributes} attributes
 */
function stackCard(node, attributes) {
  const own = {
    href: link({ group: node.group ?? null }),
    "data-health": node.health ?? "None",
    "data-stale": node.stale,
    "data-count": node.count,
    // The card goes, so the focus needs another place.
    onclick: () => find("[role=treeitem]")?.focus(),
  };
  const text = [h("strong", {}, `${node.count} × ${node.kind}`), h("small", {}, "Show them")];
  const state = node.health && h("span.state", {}, healthBadge(node.health));
  return h("a.card.node", { ...own, ...attributes }, kindIcon(node), h("span.grow", {}, text, state));
}
