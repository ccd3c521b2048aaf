// Building elements, and bringing the page in line with them. Data only ever becomes text.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Attributes */

const SHAPES = new Set(["svg", "path"]);
const LIVE_PROPERTIES = ["onclick", "oninput", "onchange", "onkeydown", "onsubmit", "onscroll", "checked"];

/**
 * `tag` may be followed by `.class`es. An attribute named `--x` is a CSS variable, which unlike a
 * `style` attribute the Content-Security-Policy allows.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const [name = "div", ...classes] = tag.split(".");
  const element = /** @type {HTMLElement} */ (
    SHAPES.has(name) ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name)
  );
  if (classes.length) element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (LIVE_PROPERTIES.includes(key)) Reflect.set(element, key, value);
    else if (key.startsWith("--")) element.style.setProperty(key, String(value));
    else element.setAttribute(key, value === true ? "" : String(value));
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** @param {Node} node */
function identity(node) {
  if (!(node instanceof Element)) return "";
  return `${node.tagName} ${node.getAttribute("class")} ${node.getAttribute("data-key")}`;
}

/**
 * Gives `live` the children of `wanted`. Elements stay where they can, and with them focus,
 * selection and scrolling. Siblings that come and go need a `data-key`. What has `data-filled` keeps its children.
 * @param {Node} live
 * @param {Node} wanted
 */
export function patch(live, wanted) {
  const spare = Map.groupBy([...live.childNodes].reverse(), identity);
  const children = [...wanted.childNodes].map((child) => {
    const kept = spare.get(identity(child))?.pop();
    if (kept) update(kept, child);
    return kept ?? child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = live.firstChild;
  for (const child of children) {
    if (child === next) next = child.nextSibling;
    else live.insertBefore(child, next);
  }
}

/**
 * @param {Node} live
 * @param {Node} wanted
 */
function update(live, wanted) {
  if (!(live instanceof Element)) {
    if (live.nodeValue !== wanted.nodeValue) live.nodeValue = wanted.nodeValue;
    return;
  }
  const [old, fresh] = /** @type {[HTMLInputElement, HTMLInputElement]} */ ([live, wanted]);
  const value = fresh.value;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") for (const key of fresh.style) old.style.setProperty(key, fresh.style.getPropertyValue(key));
    else old.setAttribute(name, value);
  }
  for (const key of LIVE_PROPERTIES) {
    if (Reflect.get(old, key) !== Reflect.get(fresh, key)) Reflect.set(old, key, Reflect.get(fresh, key));
  }
  if (!old.hasAttribute("data-filled")) patch(old, fresh);
  if (old.matches("input, select") && old.value !== value) old.value = value;
}

/** @param {string} selector */
export function find(selector) {
  return /** @type {HTMLElement | null} */ (document.querySelector(selector));
}

let isDue = false;

/** Asks for the page to be drawn again, once for all that has changed by the next frame. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    dispatchEvent(new Event("redraw"));
  });
}
