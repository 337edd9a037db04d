// The page's data, and how elements and numbers are made. The scripts are joined into one, and so share a scope.
// Users' text only ever becomes text nodes and attributes, never markup.

/** @param {string} id */
const $ = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const $select = (id) => /** @type {HTMLSelectElement} */ ($(id));

/** @type {ReportData} */
const data = JSON.parse($("data").textContent);
const summary = data.summary;

/** @param {number} n */
const count = (n) => n.toLocaleString("en");
/** @type {(n: number, noun: string, plural?: string) => string} */
const counted = (n, noun, plural = `${noun}s`) => `${count(n)} ${n === 1 ? noun : plural}`;
/** @param {number} n */
const short = (n) => String(Number(n.toPrecision(3)));
/**
 * With about four digits, and never in powers of ten unless it is tiny.
 * @param {number} n
 */
const figure = (n) => (Math.abs(n) >= 1000 ? count(Math.round(n)) : String(Number(n.toPrecision(4))));
/** @param {number} n */
const compact = (n) =>
  Math.abs(n) >= 10000 ? n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 }) : short(n);
/** @param {Value} value */
const valueText = (value) => (typeof value === "number" ? compact(value) : (value ?? "–"));

/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {(Node | string | null | (Node | string | null)[])[]} Children */

/** @type {<E extends Element>(node: E, attributes: Attributes, children: Children) => E} */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}

/** @type {<T extends keyof HTMLElementTagNameMap>(tag: T, attributes?: Attributes, ...children: Children) => HTMLElementTagNameMap[T]} */
const make = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

/** @type {(tag: keyof SVGElementTagNameMap, attributes?: Attributes, ...children: Children) => SVGElement} */
const draw = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
