// The banner that says that the page is not live, why, and since when.

import { h } from "../dom.js";
import { lostSince } from "../feed.js";
import { icon } from "./icons.js";

/** @typedef {{ title: string, text: string, since: Date | null, isWhole: boolean }} Outage */

/**
 * @param {Gap[]} gaps
 * @returns {Outage | undefined}
 */
export function outage(gaps) {
  const lost = lostSince();
  if (lost) {
    const text = "wasmop ui does not answer. If it has been stopped, start it and open the address that it prints.";
    return { title: "Disconnected", text, since: lost, isWhole: true };
  }
  const gap = gaps.find(isOutage);
  if (!gap) return undefined;
  const since = gap.since ? new Date(gap.since) : null;
  if (gap.reason === "unauthenticated") {
    const text = `${sentence(gap.cause)} The page goes on by itself once your kubeconfig is renewed.`;
    return { title: "Not logged in", text, since, isWhole: true };
  }
  const isWhole = gap.what === "the cluster";
  return { title: "Disconnected", text: `${sentence(gap.cause)} What is grey is as last seen.`, since, isWhole };
}

/** @param {Gap} gap */
export function isOutage({ reason }) {
  return reason === "disconnected" || reason === "unauthenticated";
}

/** @param {string} text */
function sentence(text) {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

/** @param {Outage} outage */
export function banner({ title, text, since }) {
  const heading = since ? `${title} since ${since.toLocaleTimeString()}.` : `${title}.`;
  return h("div.outage", { role: "alert" }, icon("unplugged"), h("p", {}, h("strong", {}, heading), " ", text));
}
