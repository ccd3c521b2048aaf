// A reason, with a link for each object that it names.

import { h } from "../dom.js";
import { link, parentLink } from "../route.js";

/** As in `Pod web-1`, `Pod/web-1` and `Pod shop/web-1`. */
const MENTION = /\b([A-Z][A-Za-z\d]+)[ /]"?(?:([a-z\d-]+)\/)?([a-z\d](?:[a-z\d.-]*[a-z\d])?)"?/g;

/**
 * @param {string} text
 * @param {(mention: RegExpExecArray) => string | undefined} hrefOf
 */
function linked(text, hrefOf) {
  const parts = [];
  let done = 0;
  for (const mention of text.matchAll(MENTION)) {
    const href = hrefOf(mention);
    if (!href) continue;
    parts.push(text.slice(done, mention.index), h("a", { href }, mention[0]));
    done = mention.index + mention[0].length;
  }
  return [...parts, text.slice(done)];
}

/**
 * Of namesakes, as in the Applications of a set, one that has something to say.
 * @param {TreeNode[]} nodes
 * @param {string[]} mention
 */
function mentioned(nodes, [, kind, namespace, name]) {
  const all = nodes.filter(
    (node) => node.name === name && node.kind === kind && (!namespace || node.namespace === namespace),
  );
  return all.find((node) => node.message) ?? all[0];
}

/**
 * What shows an object whatever the filters were, with the log of a container that fails.
 * @param {TreeNode} node
 */
function showing({ id, server, containers }) {
  const container = containers.find((each) => each.isFailing && each.hasStarted)?.name ?? null;
  return { object: id, server, tab: container && "logs", container, previous: null, view: null, q: null, group: null };
}

/**
 * @param {string} text
 * @param {TreeNode[]} nodes
 */
export function reasonInTree(text, nodes) {
  return linked(text, (mention) => {
    const node = mentioned(nodes, mention);
    return node && link(showing(node));
  });
}

/**
 * The overview has no tree to look in, so it links to what a colon follows, and the parent's page finds it.
 * @param {string} text
 * @param {string} parent
 */
export function reasonInOverview(text, parent) {
  return linked(text, ({ 0: whole, 1: kind, 2: namespace = "", 3: name, index }) => {
    const isSubject = text[index + whole.length] === ":" && /(^|[:;] )$/.test(text.slice(0, index));
    return isSubject ? `${parentLink(parent)}&named=${kind}/${namespace}/${name}` : undefined;
  });
}

/**
 * The changes to the address that open what a link of the overview named.
 * @param {string} named
 * @param {TreeNode[]} nodes
 */
export function findNamed(named, nodes) {
  const node = mentioned(nodes, ["", ...named.split("/")]);
  return { named: null, ...(node && showing(node)) };
}
