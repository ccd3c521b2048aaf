// The first page: the Reconcilers, and a table of their parents.

import { h } from "../dom.js";
import { Feed, jsonLines } from "../feed.js";
import { age, counted, healthBadge, syncBadge, WORST_FIRST } from "../parts/badges.js";
import { picker, searchBox, searched } from "../parts/controls.js";
import { icon, kindIcon } from "../parts/icons.js";
import { namespaceChooser } from "../parts/namespaces.js";
import { blank, code, gapNotices, loading } from "../parts/notices.js";
import { isOutage } from "../parts/outage.js";
import { reasonInOverview } from "../parts/reasons.js";
import { chosen, link, parentLink } from "../route.js";
import { reconcilerList } from "./reconcilers.js";

const PAGE_ROWS = 100;
/** Of a longer reason the middle is left out, as the cause comes first or last. */
const REASON_CHARACTERS = 600;
const NAMES = new Intl.Collator("en", { numeric: true });

/** @param {Summary} parent */
function rank(parent) {
  return WORST_FIRST.indexOf(parent.health ?? "Healthy") * 2 + (parent.message ? 0 : 1);
}

/** @type {Feed<Overview>} */
const feed = new Feed(() => {
  /** @type {Map<string, Summary>} */
  const byId = new Map();
  return jsonLines((/** @type {OverviewNews} */ { reconcilers, changed, removed, gaps, namespaces }) => {
    for (const id of removed) byId.delete(id);
    for (const parent of changed) byId.set(parent.id, parent);
    const parents = [...byId.values()].sort((one, other) => rank(one) - rank(other) || NAMES.compare(one.id, other.id));
    return { reconcilers, parents, gaps, namespaces };
  });
});

export function overviewPage() {
  const overview = feed.read("overview", { namespaces: chosen("namespaces") });
  const content = overview?.reconcilers.length
    ? [reconcilerList(overview), parentList(overview)]
    : [overview ? nothingServed(overview) : loading()];
  return { title: "Overview", gaps: overview?.gaps ?? [], main: h("main.overview", {}, content) };
}

/** @param {Overview} overview */
function nothingServed({ gaps, namespaces }) {
  const gap = gaps.find(isOutage) ?? gaps[0];
  if (!gap) {
    const [inspect, run] = [code("wasmop inspect PLUGIN --reconciler"), code("wasmop run")];
    return blank("parent", "No Reconcilers yet", inspect, " prints one to apply, and ", run, " serves it.");
  }
  if (gap.reason !== "forbidden") return blank("unplugged", "Cannot show the Reconcilers", gap.cause);
  const view = blank("lock", "You may not see the Reconcilers", "No parent was found where you may look.");
  view.append(namespaceChooser(namespaces) ?? "", gapNotices(gaps) || "");
  return view;
}

/** @param {Overview} overview */
function parentList({ parents, gaps, namespaces }) {
  const [reconciler, namespace, sync, health] = ["reconciler", "namespace", "sync", "health"].map(chosen);
  const matches = searched();
  const served = parents.filter((parent) => !reconciler || parent.reconcilers.includes(reconciler));
  const found = served.filter(
    (parent) => (!namespace || parent.namespace === namespace) && (!sync || parent.sync === sync) && matches(parent),
  );
  const shown = found.filter((parent) => !health || parent.health === health);
  const choices = (/** @type {"namespace" | "sync"} */ field, /** @type {string} */ all) => {
    const values = new Set([...served.map((parent) => parent[field] ?? ""), chosen(field)].filter(Boolean));
    const options = [...values].sort().map((value) => /** @type {[string, string]} */ ([value, value]));
    return values.size > 0 && picker(field, field, [["", all], ...options]);
  };
  const none = served.length
    ? blank("search", "No parent matches", h("a", { href: "#" }, "Clear the filters"))
    : blank("parent", "No parents to show", "An object of a kind that a Reconciler serves appears here at once.");
  return h(
    "section.parents",
    { "aria-label": "Parents" },
    h("h1", {}, "Parents", reconciler && h("span.quiet", {}, ` of ${reconciler}`)),
    gapNotices(gaps),
    namespaceChooser(namespaces),
    healthTiles(found),
    h(
      "div.toolbar",
      {},
      searchBox("Search parents"),
      choices("namespace", "All namespaces"),
      choices("sync", "Any sync state"),
    ),
    shown.length ? table(shown) : none,
  );
}

/** @param {Summary[]} parents */
function healthTiles(parents) {
  const byHealth = Map.groupBy(parents, (parent) => parent.health);
  const tile = (/** @type {Health | null} */ health) => {
    const count = health ? (byHealth.get(health)?.length ?? 0) : parents.length;
    const attributes = {
      href: link({ health, page: null }),
      "aria-current": (health ?? "") === chosen("health") && "true",
      "data-health": count && health ? health : "None",
      "data-stale": health === "Healthy" && byHealth.get(health)?.some((parent) => parent.stale),
    };
    const label = h("span", {}, health && icon(health), health ?? "All");
    return h("a.tile", attributes, label, h("strong", {}, count.toLocaleString("en")));
  };
  return h("nav.tiles", { "aria-label": "Health" }, [null, ...WORST_FIRST].map(tile));
}

/** @param {Summary[]} parents */
function table(parents) {
  const pages = Math.ceil(parents.length / PAGE_ROWS);
  const page = Math.min(Math.max(Number.parseInt(chosen("page"), 10) || 1, 1), pages);
  const turn = (/** @type {number} */ to, /** @type {string} */ text) =>
    h("a.button", to >= 1 && to <= pages ? { href: link({ page: String(to) }) } : { "aria-disabled": "true" }, text);
  const titles = ["Name", "Namespace", "Health", "Sync", "Age", "Reason"].map((title) => h("th", {}, title));
  const rows = parents.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS).map(row);
  const total = counted(parents.length, "parent") + (pages > 1 ? `, page ${page} of ${pages}` : "");
  return h(
    "div.card.listing",
    {},
    h(
      "div.rows",
      { "data-key": page },
      h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", { onkeydown: step }, rows)),
    ),
    h(
      "footer",
      {},
      h("span", { role: "status" }, total),
      pages > 1 && [turn(page - 1, "Previous"), turn(page + 1, "Next")],
    ),
  );
}

/** @param {Summary} parent */
function row(parent) {
  const name = h("span", {}, h("strong", {}, parent.name), h("small", {}, parent.kind));
  return h(
    "tr",
    { "data-key": parent.id, "data-stale": parent.stale },
    h("td", {}, h("a.named", { href: parentLink(parent.id) }, kindIcon(parent), name)),
    h("td", {}, parent.namespace),
    h("td", {}, healthBadge(parent.health) ?? h("span.quiet", {}, "No status")),
    h("td", {}, syncBadge(parent.sync)),
    h("td.quiet", {}, age(parent.created)),
    h("td.quiet", {}, parent.message && reason(parent)),
  );
}

/** @param {Summary} parent */
function reason({ id, message }) {
  const half = REASON_CHARACTERS / 2;
  const text = message.length > REASON_CHARACTERS ? `${message.slice(0, half)} … ${message.slice(-half)}` : message;
  return h("span.reason", {}, reasonInOverview(text, id));
}

/** @param {KeyboardEvent & { target: Element }} event */
function step(event) {
  const row = event.target.closest("tr");
  const next =
    event.key === "ArrowDown" ? row?.nextElementSibling : event.key === "ArrowUp" && row?.previousElementSibling;
  if (!next) return;
  event.preventDefault();
  next.querySelector("a")?.focus();
}
