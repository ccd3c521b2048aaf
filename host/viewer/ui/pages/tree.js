// The drawn tree, from left to right. The arrow keys move through it as it is drawn.

import { find, h } from "../dom.js";
import { healthBadge, longName, needsAttention, syncBadge } from "../parts/badges.js";
import { searched } from "../parts/controls.js";
import { kindIcon } from "../parts/icons.js";
import { chosen, isOpen, link, objectLink } from "../route.js";

const [HEIGHT, ROW, GAP, MARGIN] = [66, 78, 36, 24];
const [NARROWEST, WIDEST] = [200, 290];
const MAX_DRAWN = 1000;
/** In a taller tree an owner stays beside its first child, where it can be seen without scrolling. */
const MAX_CENTRED_ROWS = 9;
const MAX_ALIKE = 8;

/** @typedef {TreeNode & { count?: number }} Drawn With a count, it stands for that many like it. */
/** @typedef {{ node: Drawn, owner: Branch | undefined, below: Branch[], row: number }} Branch */

/**
 * Those that the filters choose, and their owners.
 * @param {TreeNode[]} nodes
 */
function filtered(nodes) {
  const [matches, onlyUnhealthy] = [searched(), chosen("unhealthy")];
  let keptDepth = 1;
  const isKept = (/** @type {TreeNode} */ node) => {
    const isChosen = matches(`${node.kind} ${node.name}`) && (!onlyUnhealthy || needsAttention(node));
    if (!isChosen && node.depth >= keptDepth) return false;
    keptDepth = node.depth;
    return true;
  };
  return nodes.toReversed().filter(isKept).reverse();
}

/**
 * Many siblings of one kind with nothing to tell become one card, so that they bury nothing that has.
 * @param {TreeNode[]} nodes
 * @returns {Drawn[]}
 */
function stacked(nodes) {
  const quiet = arrange(nodes).branches.filter(
    ({ node, below }) => !below.length && !needsAttention(node) && !node.sync && !isOpen(node),
  );
  const alike = Map.groupBy(quiet, ({ node, owner }) => `${owner?.node.id} ${node.server} ${node.kind} ${node.health}`);
  const stacks = [...alike.values()].filter((stack) => stack.length > MAX_ALIKE);
  const counts = new Map(stacks.flatMap((stack) => stack.map(({ node }, at) => [node, at ? 0 : stack.length])));
  return nodes.flatMap((node) => {
    const count = counts.get(node);
    return count === undefined ? [node] : count ? [{ ...node, count }] : [];
  });
}

/** @param {Drawn[]} nodes */
function arrange(nodes) {
  /** @type {Branch[]} */
  const lastAtDepth = [];
  const branches = nodes.map((node) => {
    const branch = { node, owner: lastAtDepth[node.depth - 1], below: /** @type {Branch[]} */ ([]), row: 0 };
    branch.owner?.below.push(branch);
    lastAtDepth[node.depth] = branch;
    return branch;
  });
  let rows = 0;
  for (const branch of branches) if (!branch.below.length) branch.row = rows++;
  for (const branch of branches.toReversed()) {
    const [first, last] = [branch.below[0], branch.below.at(-1)];
    if (first && last) branch.row = rows > MAX_CENTRED_ROWS ? first.row : (first.row + last.row) / 2;
  }
  return { branches, rows, columns: lastAtDepth.length };
}

/**
 * @param {Branch} branch
 * @param {number} width
 */
function line({ node, owner, row }, width) {
  if (!owner) return null;
  const [from, to] = [owner.row * ROW + HEIGHT / 2, row * ROW + HEIGHT / 2];
  const [end, bend] = [node.depth * (width + GAP), Math.min(10, Math.abs(to - from) / 2)];
  const [middle, turn] = [end - GAP / 2, bend * Math.sign(to - from)];
  const d = `M${end - GAP} ${from}H${middle - bend}q${bend} 0 ${bend} ${turn}V${to - turn}q0 ${turn} ${bend} ${turn}H${end}`;
  return h("path", { d });
}

/** @param {TreeNode[]} nodes */
export function drawing(nodes) {
  const kept = chosen("q") ? filtered(nodes) : stacked(filtered(nodes));
  const namespaces = new Set(nodes.slice(1).map((node) => node.namespace));
  namespaces.delete("");
  const { branches, rows, columns } = arrange(kept.slice(0, MAX_DRAWN));
  const room = (find(".canvas")?.clientWidth ?? innerWidth) - 2 * MARGIN;
  const width = Math.max(NARROWEST, Math.min(WIDEST, Math.floor((room + GAP) / columns) - GAP));
  const stop = branches.find((branch) => isOpen(branch.node)) ?? branches[0];
  const item = (/** @type {Branch} */ branch) => {
    const { node } = branch;
    /** @type {import("../dom.js").Attributes} */
    const place = {
      role: "treeitem",
      "aria-level": node.depth + 1,
      tabindex: branch === stop ? 0 : -1,
      "--x": `${node.depth * (width + GAP)}px`,
      "--y": `${branch.row * ROW}px`,
      onkeydown: (event) => step(event, branch, branches),
    };
    return node.count ? stackCard(node, place) : card(node, place, namespaces.size > 1 && node.depth === 1);
  };
  const size = {
    "--width": `${width}px`,
    "--across": `${columns * (width + GAP) - GAP}px`,
    "--down": `${rows * ROW}px`,
  };
  const lines = h(
    "svg.lines",
    { "aria-hidden": "true" },
    branches.map((branch) => line(branch, width)),
  );
  return h(
    "div.drawing",
    {},
    kept.length > MAX_DRAWN &&
      h("p.quiet", {}, `The first ${MAX_DRAWN} of ${kept.length} objects. Filter to see the others.`),
    h("div.tree", { role: "tree", "aria-label": "Objects", ...size }, lines, branches.map(item)),
  );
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
  const facts = [
    node.kind,
    withNamespace && node.namespace,
    node.ready,
    node.server && `on ${new URL(node.server).host}`,
  ]
    .filter(Boolean)
    .join(" · ");
  // A failure's reason says more than its name, which the icon gives. Progress is told by the count.
  const word = (node.health !== "Progressing" && node.depth > 0 && node.message) || node.health;
  return h(
    "a.card.node",
    {
      href: objectLink(node),
      title: [node.name, facts, node.health, node.message].filter(Boolean).join("\n"),
      "aria-current": isOpen(node) && "true",
      "data-health": node.health ?? "None",
      "data-kind": node.kind,
      "data-key": `${node.server} ${node.id}`,
      ...attributes,
    },
    kindIcon(node),
    h(
      "span.grow",
      {},
      longName(node.name),
      h("small", {}, facts),
      node.health && h("span.state", {}, healthBadge(node.health, word), node.depth > 0 && syncBadge(node.sync)),
    ),
  );
}

/**
 * @param {Drawn} node
 * @param {import("../dom.js").Attributes} attributes
 */
function stackCard(node, attributes) {
  const own = {
    href: link({ q: node.kind }),
    "data-health": node.health ?? "None",
    "data-count": node.count,
    // The card goes, and the box is where the choice is undone.
    onclick: () => find("input[type=search]")?.focus(),
  };
  const text = [h("strong", {}, `${node.count} × ${node.kind}`), h("small", {}, "Show them")];
  const state = node.health && h("span.state", {}, healthBadge(node.health));
  return h("a.card.node", { ...own, ...attributes }, kindIcon(node), h("span.grow", {}, text, state));
}
