// The page's data, and how elements and numbers are made. The scripts are joined into one, and so share a scope.
// Users' text only ever becomes text nodes and attributes, never markup.

/** @param {string} id */
const $ = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const $select = (id) => /** @type {HTMLSelectElement} */ ($(id));
/** @param {string} id */
const $input = (id) => /** @type {HTMLInputElement} */ ($(id));

/** @type {Start} */
const start = JSON.parse($("data").textContent);
const isServed = start.server !== undefined;
const canEdit = !start.server?.is_read_only;
const address = new URLSearchParams(isServed ? location.search : "");
const runNumber = Number(address.get("run") ?? 0);
const askedOther = address.get("other") ?? (runNumber === 0 && start.server?.runs[1] ? "1" : "");
const otherNumber = askedOther ? Number(askedOther) : null;

let lastTurn = Promise.resolve();

/**
 * Runs tasks one after another, so that edits are logged in the order of the keys. A failure is shown until the next
 * task of its kind succeeds.
 * @type {(task: () => Promise<unknown>, kind?: string) => Promise<void>}
 */
function inTurn(task, kind = "action") {
  const banner = $("trouble");
  lastTurn = lastTurn.then(task).then(
    () => {
      if (banner.dataset.kind === kind) banner.hidden = true;
    },
    (error) => {
      Object.assign(banner, { textContent: error.message, hidden: false });
      banner.dataset.kind = kind;
      if (error.name !== "Error") console.error(error);
    },
  );
  return lastTurn;
}

/**
 * False at a first click, which puts the question on the button for a while, and at the rest of a double click.
 * @type {(button: HTMLElement, question: string) => boolean}
 */
function isConfirmed(button, question) {
  const usual = button.dataset.usual ?? button.textContent;
  const withdraw = () => {
    button.textContent = usual;
    delete button.dataset.usual;
  };
  if (button.dataset.usual) {
    if (Date.now() - Number(button.dataset.asked) < 400) return false;
    withdraw();
    return true;
  }
  Object.assign(button.dataset, { usual, asked: Date.now() });
  button.textContent = question;
  setTimeout(withdraw, 4000);
  return false;
}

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

/**
 * The first cell of each row is its heading.
 * @type {(heads: string[], rows: string[][]) => HTMLElement}
 */
function drawTable(heads, rows) {
  /** @type {(cells: string[], tag: "th" | "td") => HTMLElement} */
  const row = (cells, tag) =>
    make(
      "tr",
      {},
      cells.map((text, i) => make(i ? tag : "th", {}, text)),
    );
  const body = make(
    "tbody",
    {},
    rows.map((cells) => row(cells, "td")),
  );
  return make(
    "div",
    { class: "scrolls" },
    make("table", {}, heads.length ? make("thead", {}, row(heads, "th")) : null, body),
  );
}
