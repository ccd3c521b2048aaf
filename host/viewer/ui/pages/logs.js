// A container's log, followed as it is written.

import { find, h, redraw } from "../dom.js";
import { Feed } from "../feed.js";
import { picker, toggle } from "../parts/controls.js";
import { blank, loading } from "../parts/notices.js";
import { chosen } from "../route.js";

const MAX_CHARACTERS = 500_000;
const COLOURS = /\p{Cc}\[[\d;]*[A-Za-z]/gu;

let isAtEnd = true;

/** @type {Feed<string>} */
const feed = new Feed(() => {
  let log = "";
  isAtEnd = true;
  return (text) => {
    log = (log + text).slice(-MAX_CHARACTERS);
    return log;
  };
}, true);

/** To be called after each drawing. It leaves alone a reader who has scrolled up. */
export function followLog() {
  const log = find(".log");
  if (log && isAtEnd) log.scrollTop = log.scrollHeight;
}

/**
 * @param {TreeNode} pod
 * @param {Record<string, string>} place
 */
export function logs({ containers }, place) {
  const container = containers.find((name) => name === chosen("container")) ?? containers[0] ?? "";
  const log = feed.read("logs", { ...place, container, previous: String(chosen("previous") !== "") });
  const again = () => {
    feed.stop();
    redraw();
  };
  const toolbar = h(
    "div.toolbar",
    {},
    picker(
      "container",
      "Container",
      containers.map((name) => [name, name]),
    ),
    toggle("previous", "Previous run"),
    h("span.grow"),
    feed.state === "open" && h("span.quiet", {}, "Following"),
    ["ended", "refused"].includes(feed.state) && h("button.button", { type: "button", onclick: again }, "Reload"),
  );
  const onscroll = (/** @type {{ target: Element }} */ { target }) => {
    isAtEnd = target.scrollHeight - target.scrollTop - target.clientHeight < 40;
  };
  if (feed.state === "refused") return [toolbar, blank("lock", "Cannot show the log", feed.refusal)];
  if (log === undefined) return [toolbar, loading()];
  if (log === "") return [toolbar, blank("ConfigMap", "The log is empty")];
  return [toolbar, h("pre.code.log", { tabindex: 0, "aria-label": "Log", onscroll }, log.replace(COLOURS, ""))];
}
