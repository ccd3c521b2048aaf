// The actions that a plugin declares: buttons, the lists that they choose from, and the confirmation.

import { find, h } from "../dom.js";
import { age, titled } from "../parts/badges.js";
import { icon } from "../parts/icons.js";
import { blank } from "../parts/notices.js";
import { request } from "../session.js";

const TOAST_MILLISECONDS = 8000;
const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d/;

/**
 * @param {Summary} parent
 * @param {Offer} action
 * @param {Map<string, string>} given
 */
export function actionButton(parent, action, given = new Map()) {
  const onclick = () => confirmation(parent, action, given);
  return h("button.button", { type: "button", title: action.description, onclick }, titled(action.name));
}

/**
 * @param {Summary} parent
 * @param {Offer} action
 * @param {List} list
 */
export function choiceTable(parent, action, { argument, title, caption, entries }) {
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
      h("td.end", {}, actionButton(parent, action, new Map([[argument, value]]))),
    );
  const titles = [argument, caption, ...fields, ""].map((name) => h("th", {}, titled(name)));
  return h(
    "div.card.choices",
    {},
    h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, entries.map(row))),
  );
}

/**
 * @param {Argument} argument
 * @param {List | undefined} list
 * @param {string | undefined} given
 */
function field({ name, description, type, required }, list, given) {
  const label = h("span", {}, h("strong", {}, titled(name)), h("small", {}, description));
  if (type === "boolean") return h("label.check", {}, h("input", { type: "checkbox", name, value: "true" }), label);
  const input = list
    ? h(
        "select",
        { name, required },
        h("option", { value: "" }, required ? "Choose one" : "Default"),
        list.entries.map(({ value, label }) =>
          h("option", { value, selected: value === given }, label ? `${value}: ${label}` : value),
        ),
      )
    : h("input", { type: type === "integer" ? "number" : "text", name, required, autocomplete: "off" });
  return h("label.field", {}, label, input);
}

/**
 * @param {Summary} parent
 * @param {Offer} action
 * @param {Map<string, string>} given
 */
function confirmation(parent, action, given) {
  const listOf = (/** @type {string} */ name) => action.lists.find((list) => list.argument === name);
  const inputs = action.arguments.map((each) => field(each, listOf(each.name), given.get(each.name)));
  const failure = h("p.remark", { role: "alert", "data-health": "Degraded" });
  const submit = h("button.button.primary", { type: "submit" }, titled(action.name));
  // Focus starts here, so that a second press of Enter confirms nothing.
  const cancel = h("button.button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Cancel");
  const onsubmit = async (/** @type {SubmitEvent & { target: HTMLFormElement }} */ event) => {
    event.preventDefault();
    const switches = action.arguments.filter((each) => each.type === "boolean").map((each) => [each.name, "false"]);
    const filled = [...new FormData(event.target)].filter(([, value]) => value !== "");
    const wish = { parent: parent.id, name: action.name, arguments: Object.fromEntries([...switches, ...filled]) };
    failure.textContent = "";
    submit.toggleAttribute("disabled", true);
    [submit.textContent, cancel.textContent] = ["Waiting for the plugin…", "Close"];
    try {
      await request("/api/action", { method: "POST", body: JSON.stringify(wish) });
      dialog.close();
      toast("Healthy", `${parent.kind} ${parent.name} accepted ${action.name}`);
    } catch (error) {
      const { message } = /** @type {Error} */ (error);
      if (!dialog.open) toast("Degraded", message);
      [failure.textContent, submit.textContent] = [message, titled(action.name)];
      submit.toggleAttribute("disabled", false);
      cancel.focus();
    }
  };
  const question = `${titled(action.name)} ${parent.kind} ${parent.name}?`;
  const head = [h("h2", {}, question), h("p.quiet", {}, action.description)];
  const form = h("form", { onsubmit }, head, inputs, failure, h("footer", {}, cancel, submit));
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog.card", { "aria-label": question }, form));
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {Health} health
 * @param {string} text
 */
function toast(health, text) {
  find(".toast")?.remove();
  const element = h("p.card.toast", { role: "alert", "data-health": health }, icon(health), text);
  document.body.append(element);
  setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}
