// YAML with its keys picked out.

import { h } from "../dom.js";

/** Above this it is shown plain, as one element for each line would be slow. */
const MAX_LINES = 3000;
const ENTRY = /^( *(?:- )*)([^\s:]+:)( .*|)$/s;

/** @param {string} yaml */
export function highlighted(yaml) {
  const lines = yaml.trimEnd().split("\n");
  if (lines.length > MAX_LINES) return h("pre.code", {}, yaml);
  // The lines of a block of text are those indented further than its key.
  let textAfter = Number.POSITIVE_INFINITY;
  const line = (/** @type {string} */ text) => {
    const indent = text.search(/\S|$/);
    const entry = indent <= textAfter && ENTRY.exec(text);
    if (!entry) return h("span.line", { "--indent": indent }, `${text}\n`);
    const [, lead = "", key, value = ""] = entry;
    textAfter = /^ [|>]/.test(value) ? lead.length : Number.POSITIVE_INFINITY;
    return h("span.line", { "--indent": indent }, lead, h("b", {}, key), `${value}\n`);
  };
  return h("pre.code", {}, lines.map(line));
}
