// A Pod's containers, each with its state and the way to its logs.

import { h } from "../dom.js";
import { age, counted, healthBadge } from "../parts/badges.js";
import { link } from "../route.js";

/**
 * Its restarts and last exit, to follow its state.
 * @param {Container} container
 */
export function restartsAndExit({ restarts, lastExit, state }) {
  const facts = restarts > 0 ? [` · ${counted(restarts, "restart")}`] : [];
  if (!lastExit) return facts;
  const reason = lastExit.reason && lastExit.reason !== state ? ` (${lastExit.reason})` : "";
  return [...facts, ` · last exit code ${lastExit.code}${reason} `, age(lastExit.time, " ago")];
}

/** @param {Container} container */
function row(container) {
  const { name, image, isInit, isReady, isFailing, hasStarted, state, message, restarts } = container;
  const health = isFailing ? "Degraded" : isReady || state === "Completed" ? "Healthy" : "Progressing";
  const log = (/** @type {string} */ text, /** @type {string | null} */ previous) =>
    h("a.button", { href: link({ tab: "logs", container: name, previous }) }, text);
  return h(
    "li",
    { "data-key": name },
    h("header", {}, h("strong", {}, name), isInit && h("span.count", {}, "init"), healthBadge(health, state)),
    h("p", {}, image, restartsAndExit(container)),
    message && h("p", {}, message),
    hasStarted && h("div.toolbar", {}, log("Log", null), restarts > 0 && log("Previous log", "true")),
  );
}

/** @param {TreeNode} pod */
export function containerList({ containers }) {
  if (!containers.length) return null;
  return h("section", {}, h("h3", {}, "Containers"), h("ul.remarks.containers", {}, containers.map(row)));
}
