// Naming namespaces, for somebody who may not look in all of them, nor list them.

import { h } from "../dom.js";
import { choose, chosen } from "../route.js";

let typed = "";

/** @param {string[] | null} namespaces Where the server looks, unless that is everywhere. */
export function namespaceChooser(namespaces) {
  if (!namespaces) return null;
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const all = new Set([...chosen("namespaces").split(","), typed]);
    typed = "";
    choose({ namespaces: [...all].filter(Boolean).join(","), page: null });
  };
  const input = h("input", {
    "aria-label": "Another namespace",
    placeholder: "Another namespace",
    title: "Lower-case letters, digits and inner dashes",
    pattern: "[a-z0-9]([a-z0-9\\-]{0,61}[a-z0-9])?",
    required: true,
    value: typed,
    oninput: (event) => {
      typed = event.target.value;
    },
  });
  const where = h("span.quiet", {}, `Your namespaces: ${namespaces.join(", ")}`);
  return h("form.namespaces", { onsubmit }, where, input, h("button.button", { type: "submit" }, "Add"));
}
