// The overview's list of Reconcilers. Choosing one narrows the table to its parents.

import { h } from "../dom.js";
import { counted, healthBadge, needsAttention, WORST_FIRST } from "../parts/badges.js";
import { chosen, link } from "../route.js";

const DIGEST_CHARACTERS = "sha256:".length + 12;
/** @type {Map<string, Health>} */
const STATES = new Map([
  ["Pending", "Unknown"],
  ["Hidden", "Unknown"],
  ["Removing", "Progressing"],
  ["Suspended", "Suspended"],
  ["Observing", "Suspended"],
  ["RollingOut", "Progressing"],
  ["AwaitingApproval", "Suspended"],
]);

/** @param {Overview} overview */
export function reconcilerList({ reconcilers, parents }) {
  const own = (/** @type {Served} */ served) => parents.filter((parent) => parent.reconcilers.includes(served.name));
  const cards = reconcilers.map((served) => card(served, own(served)));
  return h("nav.reconcilers", { "aria-label": "Reconcilers" }, h("h2", {}, "Reconcilers"), cards);
}

/**
 * @param {Served} served
 * @returns {Health}
 */
function state({ ready, reason, host }) {
  return STATES.get(reason) ?? (!ready ? "Degraded" : host === "running" ? "Healthy" : "Unknown");
}

/**
 * @param {Served} served
 * @param {Summary[]} parents
 */
function card(served, parents) {
  const isChosen = chosen("reconciler") === served.name;
  const byHealth = Map.groupBy(parents, (parent) => (parent.stale ? null : parent.health));
  const unhealthy = parents.filter(needsAttention).length;
  const tone = served.reason === "Hidden" ? "Unknown" : served.ready ? "Missing" : "Degraded";
  const doubt = served.ready && served.host === "unknown" ? " (unconfirmed)" : "";
  const shares = [...WORST_FIRST, null].map((health) => {
    const count = byHealth.get(health)?.length;
    return count
      ? h("span", {
          "data-health": health ?? "None",
          "--share": count,
          title: `${count} ${health ?? "with no current status"}`,
        })
      : null;
  });
  return h(
    "a.card.reconciler",
    {
      href: link({ reconciler: isChosen ? null : served.name, page: null }),
      "aria-current": isChosen && "true",
      "data-key": `${served.name} ${served.report}`,
    },
    h("header", {}, h("strong", {}, served.name), healthBadge(state(served), served.reason + doubt)),
    h(
      "p",
      {},
      h("span", { title: served.for?.apiVersion }, served.for?.kind),
      h("span", {}, counted(parents.length, "parent"), unhealthy > 0 && `, ${unhealthy} unhealthy`),
    ),
    h("div.shares", {}, shares),
    served.plugin && h("p", {}, served.plugin),
    served.digest && h("p", {}, h("samp", { title: served.digest }, served.digest.slice(0, DIGEST_CHARACTERS))),
    served.report && h("p.origin", {}, `From a file, as last reported in ConfigMap ${served.report}`),
    served.rollout && h("p.remark", { "data-health": state(served) }, `Rollout: ${served.rollout}`),
    served.remarks.map((remark) => h("p.remark", { "data-health": tone }, remark)),
  );
}
