// The operation that is running, or else the last: what it waits for, or how it ended.

import { h, redraw } from "../dom.js";
import { age } from "../parts/badges.js";
import { icon } from "../parts/icons.js";
import { revisionChip, stepList, TONES } from "../parts/revisions.js";
import { actionButtons } from "./actions.js";

/** The user's choice of whether steps are shown, for one phase of one operation. */
let choice = { key: "", isOpen: false };

/** @param {Tree} tree */
export function operationCard(tree) {
  const { operation } = tree;
  if (!operation) return null;
  const { title, phase, mended, dryRun, user, message, steps, unchanged } = operation;
  const isPast = phase === "Succeeded" || (mended && !dryRun);
  const key = [tree.nodes[0]?.id, operation.request, operation.id, phase].join(" ");
  const isOpen = choice.key === key ? choice.isOpen : dryRun || !isPast;
  const onclick = () => {
    choice = { key, isOpen: !isOpen };
    redraw();
  };
  const tone = isPast && phase === "Failed" ? "None" : TONES[phase];
  const verb = { Running: "is running", Succeeded: "succeeded", Failed: isPast ? "failed, since mended" : "failed" }[
    phase
  ];
  const time = operation.finishedAt || operation.startedAt;
  const facts = h(
    "p.grow",
    {},
    h("strong", {}, icon(tone), `${title} ${verb}`),
    operation.revisions.map(revisionChip),
    user && h("span.quiet", {}, `by ${user}`),
    time && h("span.quiet", {}, phase === "Running" && "started ", age(time, " ago")),
  );
  const hasSteps = steps.length + unchanged > 0;
  const details =
    hasSteps &&
    h("button.button", { type: "button", "aria-expanded": String(isOpen), onclick }, isOpen ? "Hide steps" : "Steps");
  const isRepeated = tree.nodes[0]?.message.includes(message);
  return h(
    "section.operation",
    { "data-health": tone, "data-phase": phase, "aria-label": "Operation" },
    h("header", {}, facts, h("div.actions", {}, actionButtons(tree, true), details)),
    (isOpen || !isPast) && message && !isRepeated && h("p", { role: "status" }, message),
    isOpen && hasSteps && stepList(operation),
  );
}
