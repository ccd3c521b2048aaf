// The frame around the pages. Everything is drawn again from the address and the feeds on any change.

import { find, h, patch, redraw } from "./dom.js";
import { withFeeds } from "./feed.js";
import { followLog } from "./pages/logs.js";
import { overviewPage } from "./pages/overview.js";
import { closePanel } from "./pages/panel.js";
import { parentPage } from "./pages/parent.js";
import { icon } from "./parts/icons.js";
import { blank, code } from "./parts/notices.js";
import { banner, outage } from "./parts/outage.js";
import { chosen, link, type } from "./route.js";
import { noteScrolling, restoreScrolling } from "./scrolling.js";
import { request, session, signIn } from "./session.js";

const AGES_MILLISECONDS = 20_000;

/** @type {{ cluster?: string, namespace?: string }} */
let about = {};
/** With the filters that it last had. */
let overviewLink = "#";
let lastObject = "";

function signedOutPage() {
  const advice = ["Each address works once. Open the last one that ", code("wasmop ui"), " printed in its terminal."];
  return { title: "Not signed in", gaps: [], main: h("main.refused", {}, blank("lock", "Not signed in", ...advice)) };
}

/** @param {string | null} theme */
function setTheme(theme) {
  if (!theme) return;
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("theme", theme);
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  setTheme((document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark");
}

/**
 * @param {string} title
 * @param {boolean} isLive
 */
function topBar(title, isLive) {
  const trail = chosen("parent") ? [h("a", { href: overviewLink }, "Overview"), h("span.quiet", {}, "/")] : [];
  const state = h("span.pulse", { "data-health": isLive ? "Healthy" : "Degraded" }, isLive ? "Live" : "Not live");
  return h(
    "header.top",
    {},
    h("a.brand", { href: "#" }, h("img", { src: "/icon.svg", alt: "" }), "wasmop"),
    h("nav.trail.grow", { "aria-label": "Pages" }, trail, h("strong", {}, title)),
    h("span.cluster.quiet", {}, [about.cluster, about.namespace].filter(Boolean).join(" · ")),
    state,
    h(
      "button.plain",
      { type: "button", "aria-label": "Switch between light and dark", onclick: switchTheme },
      icon("theme"),
    ),
  );
}

function draw() {
  if (chosen("token")) return;
  const page = session.isRefused ? signedOutPage : chosen("parent") ? parentPage : overviewPage;
  if (page === overviewPage) overviewLink = link({});
  const { title, gaps, main } = withFeeds(page);
  const problem = outage(gaps);
  const [focused, room] = [document.activeElement, find(".canvas")?.clientWidth];
  const top = topBar(title, !problem && !session.isRefused);
  main.toggleAttribute("data-stale", problem?.isWhole ?? false);
  patch(find("#page") ?? document.body, h("div", {}, top, problem && banner(problem), main));
  document.title = `${title} · wasmop`;
  // An element that was moved has lost the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  restoreScrolling();
  followLog();
  // The tree is fitted to the room that it had, which the panel changes.
  if (room !== find(".canvas")?.clientWidth) redraw();
  else if (room && lastObject !== `${chosen("object")} ${room}`) {
    lastObject = `${chosen("object")} ${room}`;
    find(".node[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  if (find("dialog") || event.ctrlKey || event.metaKey || event.altKey) return;
  const isTyping = event.target instanceof Element && event.target.matches("input[type=search]");
  if (event.key === "/" && !isTyping) find("input[type=search]")?.focus();
  else if (event.key === "ArrowDown" && isTyping) find("tbody a, .node")?.focus();
  else if (event.key === "Escape" && isTyping && chosen("q")) type({ q: null, page: null });
  else if (event.key === "Escape" && chosen("object")) closePanel();
  else return;
  event.preventDefault();
}

/** A dialog belongs to the page on which it was opened. */
function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

async function start() {
  setTheme(localStorage.getItem("theme"));
  const token = chosen("token");
  if (token) {
    history.replaceState(null, "", link({ token: null }));
    await signIn(token);
  }
  // An address with a new token, pasted into this tab, loads nothing by itself.
  addEventListener("hashchange", () => (chosen("token") ? location.reload() : draw()));
  // Another tab has signed in.
  addEventListener("storage", ({ key }) => key === "session" && location.reload());
  addEventListener("popstate", closeDialogs);
  addEventListener("scroll", noteScrolling, { capture: true });
  document.addEventListener("selectionchange", () => find(".log") && redraw());
  addEventListener("redraw", draw);
  addEventListener("resize", redraw);
  addEventListener("keydown", shortcut);
  setInterval(redraw, AGES_MILLISECONDS);
  about = await request("/api/about").then(
    (response) => response.json(),
    () => about,
  );
  draw();
}

start();
