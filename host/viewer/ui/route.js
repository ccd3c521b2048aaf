// All that a user has chosen is in the address, so that a link or a reload shows the same.

/** @typedef {Record<string, string | null>} Changes */

function parameters() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @param {string} name */
export function chosen(name) {
  return parameters().get(name) ?? "";
}

/**
 * @param {Changes} changes An empty value takes its parameter out.
 * @param {URLSearchParams} base
 */
export function link(changes, base = parameters()) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) base.set(name, value);
    else base.delete(name);
  }
  return `#${base.toString().replaceAll("%2F", "/")}`;
}

/** @param {string} id */
export function parentLink(id) {
  return link({ parent: id }, new URLSearchParams());
}

/** @param {TreeNode} node */
export function objectLink(node) {
  return link({ object: node.id, server: node.server, container: null, previous: null });
}

/** @param {TreeNode} node */
export function isOpen(node) {
  return node.id === chosen("object") && node.server === chosen("server");
}

/**
 * Changes the address as a link would, so that Back undoes it.
 * @param {Changes} changes
 */
export function choose(changes) {
  history.pushState(null, "", link(changes));
  dispatchEvent(new Event("hashchange"));
}

/**
 * As `choose`, but all that is typed in a row is one entry in the history.
 * @param {Changes} changes
 */
export function type(changes) {
  history[history.state === "typed" ? "replaceState" : "pushState"]("typed", "", link(changes));
  dispatchEvent(new Event("hashchange"));
}

/**
 * Changes the address with no entry in the history.
 * @param {Changes} changes
 */
export function redirect(changes) {
  history.replaceState(null, "", link(changes));
  dispatchEvent(new Event("hashchange"));
}
