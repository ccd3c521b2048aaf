// Controls whose state is a parameter of the address.

import { h } from "../dom.js";
import { choose, chosen, link } from "../route.js";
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
  const oninput = (/** @type {{ target: HTMLInputElement }} */ event) => choose({ q: event.target.value, page: null });
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, value: chosen("q"), oninput });
  return h("label.search", {}, icon("search"), input, h("kbd", {}, "/"));
}

/** Gives a test for whether a text has every word that is searched for. */
export function searched() {
  const words = chosen("q").toLowerCase().split(/\s+/).filter(Boolean);
  return (/** @type {string} */ text) => words.every((word) => text.toLowerCase().includes(word));
}

/**
 * @param {string} parameter
 * @param {string} label
 * @param {[value: string, text: string][]} options
 */
export function picker(parameter, label, options) {
  const onchange = (/** @type {{ target: HTMLSelectElement }} */ event) =>
    choose({ [parameter]: event.target.value, page: null });
  const option = (/** @type {[string, string]} */ [value, text]) =>
    h("option", { value, selected: value === chosen(parameter) }, text);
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
