// A Pod's log: which container and run, and the controls to pause and save it.

import { h, redraw } from "../dom.js";
import { FIRST_LINES, Log, MAX_LINES } from "../log.js";
import { counted } from "../parts/badges.js";
import { picker, toggle } from "../parts/controls.js";
import { blank, loading } from "../parts/notices.js";
import { chosen, isOpen } from "../route.js";
import { restartsAndExit } from "./containers.js";
import { fill, goToEnd, isBeingRead, transcript, unshownLines } from "./transcript.js";

/** @typedef {{ key: string, pod: TreeNode, name: string, log: Log, query: Record<string, string> }} Reading */

/** @type {Reading | undefined} */
let reading;
let [isDrawn, isPaused] = [false, false];

/** To be called after each drawing. */
export function followLog() {
  if (reading && isDrawn) fill(reading.log, isPaused);
  else reading?.log.stop();
  if (!chosen("object")) reading = undefined;
  isDrawn = false;
}

/** The Pod whose log is open, which stays so after the Pod has gone. */
export function loggedPod() {
  return reading && isOpen(reading.pod) && chosen("tab") === "logs" ? reading.pod : undefined;
}

/**
 * The one that was chosen, or else the one most worth reading. Another that fails later does not take its place.
 * @param {TreeNode} pod
 */
function containerOf(pod) {
  const named = (/** @type {string | undefined} */ name) => pod.containers.find((each) => each.name === name);
  const kept = reading?.pod.id === pod.id ? named(reading.name) : undefined;
  return (
    named(chosen("container")) ??
    kept ??
    pod.containers.find((each) => each.isFailing) ??
    pod.containers.find((each) => each.isDefault && each.hasStarted) ??
    pod.containers.find((each) => !each.isInit && each.hasStarted) ??
    pod.containers.findLast((each) => each.hasStarted) ??
    pod.containers[0]
  );
}

/**
 * @param {TreeNode} pod
 * @param {Record<string, string>} place
 * @param {boolean} isGone
 */
export function logs(pod, place, isGone) {
  const container = containerOf(pod);
  if (!container) return [blank("Pod", "It has no containers")];
  const isPrevious = chosen("previous") !== "";
  const query = { ...place, container: container.name, previous: String(isPrevious) };
  const key = `${pod.server} ${pod.id} ${container.name} ${isPrevious}`;
  if (reading?.key !== key) {
    reading?.log.stop();
    reading = { key, pod, name: container.name, log: new Log(query), query };
    isPaused = false;
  }
  const { log } = reading;
  [reading.pod, isDrawn] = [pod, true];
  // The previous run is the one that it was when it was opened.
  const run = isPrevious ? "previous" : `${pod.created} ${container.restarts}`;
  if (!isGone && !document.hidden) log.follow(run, isPrevious ? "" : container.state);

  const label = (/** @type {Container} */ each) =>
    [each.name, each.isInit && "(init)", each.isFailing && "· failing"].filter(Boolean).join(" ");
  const choices = h(
    "fieldset.toolbar",
    { disabled: isGone },
    picker(
      "container",
      "Container",
      pod.containers.map((each) => [each.name, label(each)]),
      container.name,
    ),
    toggle("previous", "Previous run"),
  );
  return [
    h("div.toolbar.log-bar", {}, choices, toggle("times", "Times")),
    h(
      "p.log-state",
      { "data-health": container.isFailing ? "Degraded" : "None" },
      container.state,
      restartsAndExit(container),
    ),
    log.lines.length ? transcript(chosen("times") !== "") : absence(log, container, isPrevious),
    footer(reading, isGone),
  ];
}

/**
 * @param {Log} log
 * @param {Container} container
 * @param {boolean} isPrevious
 */
function absence({ state, refusal }, { name, hasStarted, restarts, message }, isPrevious) {
  if (state === "opening" || state === "lost") return loading();
  if (state !== "refused") return blank("ConfigMap", "The log is empty");
  if (refusal.includes("forbidden")) return blank("lock", "Cannot show the log", refusal);
  if (!hasStarted) return blank("Job", `${name} has not started`, message || "Its log will appear here.");
  if (isPrevious && !restarts) return blank("Job", "There is no previous run", `${name} has not restarted.`);
  return blank("unplugged", "Cannot show the log", refusal);
}

/**
 * @param {Log} log
 * @param {boolean} isGone
 */
function progress(log, isGone) {
  if (isGone) return "The Pod has gone";
  if (isPaused) return `Paused, ${counted(unshownLines(log), "new line")}`;
  if (log.state === "refused" && log.lines.length) return `Ended: ${log.refusal}`;
  return { opening: "", open: "Following", ended: "Ended", refused: "", lost: "Reconnecting…" }[log.state];
}

/**
 * @param {Reading} own
 * @param {boolean} isGone
 */
function footer(own, isGone) {
  const { log, query } = own;
  const button = (/** @type {string} */ text, /** @type {() => void} */ act, key = text) => {
    const onclick = () => {
      act();
      redraw();
    };
    return h("button.button", { type: "button", "data-key": key, onclick }, text);
  };
  const reload = (/** @type {number} */ lines) => {
    log.stop();
    own.query = { ...query, lines: String(lines) };
    [own.log, isPaused] = [new Log(own.query), false];
  };
  const pause = () => {
    isPaused = !isPaused;
    if (!isPaused) goToEnd();
  };
  const isOver = log.state === "ended" || log.state === "refused";
  const hasEarlier = !query.lines && log.lines.length >= FIRST_LINES && !log.dropped;
  const words = progress(log, isGone);
  return h(
    "footer.log-foot",
    {},
    h("span.grow.quiet", { title: words }, words),
    log.lines.length > 0 && !isPaused && isBeingRead() && button("To the end", goToEnd),
    !isGone && hasEarlier && button("Earlier", () => reload(MAX_LINES)),
    !isGone && isOver && button("Reload", () => reload(Number(query.lines ?? FIRST_LINES))),
    (isPaused || (!isOver && !isGone)) && button(isPaused ? "Resume" : "Pause", pause, "pause"),
    log.lines.length > 0 && button("Save", () => save(own)),
  );
}

/** @param {Reading} own */
function save({ pod, name, log }) {
  const lines = log.lines.filter((line) => !line.isNote);
  const texts = lines.map(({ text, time }) => (time && chosen("times") ? `${time} ${text}\n` : `${text}\n`));
  const href = URL.createObjectURL(new Blob(texts, { type: "text/plain" }));
  h("a", { href, download: `${pod.name}-${name}${chosen("previous") && "-previous"}.log` }).click();
  URL.revokeObjectURL(href);
}

// A browser has few connections to a server, so a hidden tab holds none.
document.addEventListener("visibilitychange", () => document.hidden && reading?.log.stop());
