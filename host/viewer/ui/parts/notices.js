// Saying that there is nothing to show, and why.

import { h } from "../dom.js";
import { icon } from "./icons.js";
import { isOutage } from "./outage.js";

/** @import { Child } from "../dom.js" */

/**
 * @param {string} picture
 * @param {string} title
 * @param {Child[]} advice
 */
export function blank(picture, title, ...advice) {
  return h("div.blank", {}, icon(picture), h("h2", {}, title), h("p", {}, advice));
}

export function loading() {
  return h("div.blank.loading", { role: "status" }, icon("Progressing"), h("p", {}, "Loading…"));
}

/** @param {string} text */
export function code(text) {
  return h("code", {}, text);
}

/**
 * An outage of the cluster has a banner of its own.
 * @param {Gap[]} gaps
 */
export function gapNotices(gaps) {
  const notice = (/** @type {Gap} */ { reason, what, cause }) => {
    const title = reason === "forbidden" ? `You may not see ${what}:` : `Cannot show ${what}:`;
    const text = h("p", {}, h("strong", {}, title), " ", h("span", {}, cause));
    return h("li.notice", { "data-reason": reason }, icon(reason === "forbidden" ? "lock" : "unplugged"), text);
  };
  const shown = gaps.filter((gap) => !isOutage(gap));
  return shown.length > 0 && h("ul.notices", { "aria-label": "What is not shown" }, shown.map(notice));
}

/**
 * In place of an object that the server did not find.
 * @param {string} id
 * @param {Gap[]} gaps
 */
export function absent(id, gaps) {
  const [, kind, , name] = id.split("/");
  const gap = gaps.find(isOutage) ?? gaps.at(-1);
  if (!gap) return blank("Missing", `${kind} ${name} does not exist`, "If it is made, it will appear here.");
  if (gap.reason === "forbidden") return blank("lock", `You may not see ${kind} ${name}`, gap.cause);
  return blank("unplugged", `Cannot show ${kind} ${name}`, gap.cause);
}
