// Controls whose state is a parameter of the address.

import { h } from "../dom.js";
import { choose, chosen, link, type } from "../route.js";
import { icon } from "./icons.js";

/** @typedef {{ id: string, title: string, count?: number | undefined }} Tab */

/**
 * @template {Tab} Own
 * @param {string} parameter
 * @param {[Own, ...Own[]]} all
 */
export function chosenTab(parameter, all) {
  return all.find((tab) => tab.id === chosen(parameter)) ?? all[0];
}

/**
 * @param {string} parameter
 * @param {string} label
 * @param {[Tab, ...Tab[]]} all
 */
export function tabs(parameter, label, all) {
  const current = chosenTab(parameter, all);
  const tab = (/** @type {Tab} */ each) =>
    h(
      "a",
      { href: link({ [parameter]: each.id }), "aria-current": each === current && "true", "data-key": each.id },
      each.title,
      each.count !== undefined && h("span.count", {}, String(each.count)),
    );
  return h("nav.tabs", { "aria-label": label }, all.map(tab));
}

/** @param {string} label */
export function searchBox(label) {
  const oninput = (/** @type {{ target: HTMLInputElement }} */ event) => type({ q: event.target.value, page: null });
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, value: chosen("q"), oninput });
  return h("label.search", {}, icon("search"), input, h("kbd", {}, "/"));
}

/** @type {WeakMap<Summary, string>} */
const texts = new WeakMap();

/** @param {Summary} object */
function searchable(object) {
  const { kind, namespace, name, health, sync, message, reconcilers } = object;
  const names = [`${kind}/${name}`, `${kind}/${namespace}/${name}`];
  const text = texts.get(object) ?? [...names, health, sync, message, ...reconcilers].join(" ").toLowerCase();
  texts.set(object, text);
  return text;
}

/** Gives a test for whether an object has every word that is searched for, in its name, state or reason. */
export function searched() {
  const words = chosen("q").toLowerCase().split(/\s+/).filter(Boolean);
  return (/** @type {Summary} */ object) => words.every((word) => searchable(object).includes(word));
}

/**
 * @param {string} parameter
 * @param {string} label
 * @param {[value: string, text: string][]} options
 */
export function picker(parameter, label, options, current = chosen(parameter)) {
  const onchange = (/** @type {{ target: HTMLSelectElement }} */ event) =>
    choose({ [parameter]: event.target.value, page: null });
  const option = (/** @type {[string, string]} */ [value, text]) =>
    h("option", { value, selected: value === current }, text);
  return h("select", { "aria-label": label, "data-key": parameter, onchange }, options.map(option));
}

/**
 * @param {string} parameter
 * @param {string} label
 */
export function toggle(parameter, label) {
  const onchange = () => choose({ [parameter]: chosen(parameter) ? null : "true" });
  return h("label.toggle", {}, h("input", { type: "checkbox", checked: chosen(parameter) !== "", onchange }), label);
}
