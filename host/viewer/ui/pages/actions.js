// The actions that a plugin declares: their buttons, and the lists that they choose from.

import { h } from "../dom.js";
import { age, titled } from "../parts/badges.js";
import { blank } from "../parts/notices.js";
import { openConfirmation } from "./confirmation.js";

const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d/;

/**
 * @param {Tree} tree
 * @param {Offer} action
 * @param {Map<string, string>} given
 */
export function actionButton(tree, action, given = new Map()) {
  const onclick = () => openConfirmation(tree, action, given);
  const attributes = { type: "button", title: action.description, "data-key": action.name, onclick };
  return h("button.button", attributes, titled(action.name));
}

/**
 * Of the actions that apply now, either those that steer a running operation or the others.
 * @param {Tree} tree
 * @param {boolean} steering
 */
export function actionButtons(tree, steering) {
  const steers = (/** @type {Offer} */ action) =>
    tree.operation !== null && ["resumes", "ends"].includes(action.operation ?? "");
  const offered = tree.actions.filter((action) => action.applies && steers(action) === steering);
  return offered.map((action) => actionButton(tree, action));
}

/**
 * @param {Tree} tree
 * @param {Offer} action
 * @param {List} list
 */
export function choiceTable(tree, action, { argument, title, caption, entries }) {
  if (!entries.length) return blank("Job", `Nothing in ${title} yet`);
  const fields = [...new Set(entries.flatMap((entry) => entry.facts.map(([field]) => field)))];
  const fact = (text = "") => h("td.quiet", {}, TIME.test(text) ? age(text, " ago") : text);
  const row = (/** @type {List["entries"][0]} */ { value, label, facts }) =>
    h(
      "tr",
      { "data-key": value },
      h("td", {}, h("strong", {}, value)),
      h("td", {}, h("samp", {}, label)),
      fields.map((field) => fact(new Map(facts).get(field))),
      h("td.end", {}, action.applies && actionButton(tree, action, new Map([[argument, value]]))),
    );
  const titles = [argument, caption, ...fields, ""].map((name) => h("th", {}, titled(name)));
  return h(
    "div.card.choices",
    {},
    h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, entries.map(row))),
  );
}
