// The suspects, the reader's marks on them, and the edits file.
const PAGE = 96;
const everySuspect = data.lists.flatMap((list) => list.suspects);
const keyOf = (suspect) => JSON.stringify([suspect.sample, suspect.instance ?? ""]);
let visible = [];

// Marks outlive a reload wherever the browser lets a local page store them.
const storageKey = `sluice ${location.pathname} ${summary.steps} ${summary.cost?.training_seconds}`;
const marks = new Map();
try {
  for (const [key, mark] of JSON.parse(localStorage.getItem(storageKey) ?? "[]")) marks.set(key, mark);
} catch {}

/** Rows of sample, action, value and instance. Keeping needs no edit, unless the sample was discarded before. */
function edits() {
  return everySuspect.flatMap((suspect) => {
    const { action, value = "" } = marks.get(keyOf(suspect)) ?? {};
    const row = (what, given) => [suspect.sample, what, given, suspect.instance ?? ""];
    if (!action) return [];
    return [...(suspect.discarded && action !== "discard" ? [row("restore", "")] : []), ...(action === "keep" ? [] : [row(action, value)])];
  });
}

/** An apostrophe keeps a spreadsheet from running the cell as a formula. `sluice curate` takes it off again. */
function csvCell(text) {
  const safe = /^[' ]*[=+\-@\t\r]/.test(text) && !/^-[0-9.]+$/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]|^\s|\s$/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function download() {
  const width = data.lists.length > 1 ? 4 : 3;
  const rows = [["sample", "action", "value", "instance"], ...edits()].map((row) => `${row.slice(0, width).map(csvCell).join(",")}\n`);
  make("a", { href: URL.createObjectURL(new Blob(rows, { type: "text/csv" })), download: "edits.csv" }).click();
}

function showTotal() {
  const total = edits().length;
  $("download").textContent = `Download ${total} ${total === 1 ? "edit" : "edits"}`;
  $("download").disabled = total === 0;
}

function trail(values, name) {
  const known = values.filter((v) => v !== null);
  const top = name === "confidence" ? 1 : Math.max(...known, 1e-9);
  const points = (known.length === 1 ? [known[0], known[0]] : known).map((v, i, all) => `${(100 * i) / (all.length - 1)},${24 - (22 * v) / top}`);
  return make("svg", { viewBox: "0 0 100 26", preserveAspectRatio: "none", role: "img" },
    make("title", {}, `${name} by epoch: ${known.map(short).join(", ")}`),
    [2, 24].map((y) => make("line", { x1: 0, x2: 100, y1: y, y2: y })), make("polyline", { points: points.join(" ") }));
}

/** Where the reader picks a new label; null if this suspect cannot take one. */
function labelChooser(suspect) {
  if ("instance" in suspect) return null;
  if (data.label_entry === "number") return make("input", { type: "number", step: "any", placeholder: "new value", "aria-label": "New value" });
  if (data.label_entry === "text") return make("input", { type: "text", value: suspect.predicted ?? "", placeholder: "no class", "aria-label": "New labels" });
  if (data.label_entry !== "one_class") return null;
  const first = data.classes[Math.max(suspect.suggested, 0)];
  const select = make("select", { "aria-label": "New label" }, new Option(`→ ${first}`, first));
  // There may be thousands of classes, so the list is filled only when it is wanted.
  select.fill = () => {
    for (const name of select.length > 1 ? [] : data.classes) if (name !== first) select.add(new Option(`→ ${name}`, name));
  };
  select.onfocus = select.onpointerdown = select.fill;
  return select;
}

function makeCard(suspect, list) {
  const row = (left, right, kind = "muted") => make("div", { class: "row" }, make("span", { class: kind, title: left }, left), right);
  const chooser = labelChooser(suspect);
  const buttons = ["keep", "discard", ...(chooser ? ["relabel"] : [])].map((action) => make("button", { "data-action": action, tabindex: -1 }, action));
  const name = "instance" in suspect ? `${suspect.sample} / ${suspect.instance}` : suspect.sample;
  const spelt = (value) => (data.label_entry === "number" ? figure(Number(value)) : value || "no class");
  const label = "value" in suspect ? suspect.value || "no class" : data.classes[suspect.label] ?? "";
  const field = ([name, value]) => (value.length > 28
    ? make("p", { class: "passage" }, make("span", { class: "muted" }, name), value)
    : row(name, make("span", { title: value }, value)));
  const card = make("article", { class: "card", tabindex: 0 },
    suspect.picture ? make("img", { src: suspect.picture, alt: name }) : null,
    row(name, suspect.discarded || suspect.flagged ? make("span", { class: "badge" }, suspect.discarded ? "discarded" : "flagged") : null),
    make("div", { class: "row" }, make("b", { title: label }, label), make("span", { class: "muted", title: list.score }, suspect.score === null ? "∞" : compact(suspect.score))),
    "predicted" in suspect ? row(data.label_entry === "number" ? "predicted" : "suggested", make("span", { class: "predicted" }, spelt(suspect.predicted))) : null,
    suspect.fields ? make("div", { class: "fields" }, suspect.fields.map(field)) : null,
    list.trail ? trail(suspect.history, list.trail) : null, make("div", { class: "actions" }, chooser, buttons));

  const show = () => {
    const mark = marks.get(keyOf(suspect));
    mark ? card.setAttribute("data-mark", mark.action) : card.removeAttribute("data-mark");
    for (const button of buttons) button.setAttribute("aria-pressed", button.dataset.action === mark?.action);
    if (mark?.action !== "relabel") return;
    chooser.fill?.();
    chooser.value = mark.value;
  };
  /** Returns whether the mark was made. No action takes the mark away. */
  card.mark = (action) => {
    if (action === "relabel" && !chooser?.value && data.label_entry !== "text") return chooser?.focus();
    action ? marks.set(keyOf(suspect), { action, value: action === "relabel" ? chooser.value : "" }) : marks.delete(keyOf(suspect));
    try {
      localStorage.setItem(storageKey, JSON.stringify([...marks]));
    } catch {}
    show();
    showTotal();
    return true;
  };
  for (const button of buttons) {
    button.onclick = () => {
      card.focus();
      const { action } = button.dataset;
      card.mark(action === card.dataset.mark && action !== "relabel" ? null : action);
    };
  }
  if (chooser) chooser.onchange = () => card.mark("relabel");
  show();
  return card;
}

function showMore() {
  const shown = $("cards").children.length;
  $("cards").append(...visible.slice(shown, shown + PAGE).map((suspect) => makeCard(suspect, data.lists[$("kind").value])));
  $("more").hidden = shown + PAGE >= visible.length;
}

function filter() {
  const list = data.lists[$("kind").value];
  $("class").hidden = !list.suspects.some((suspect) => suspect.label >= 0);
  const label = $("class").hidden ? -1 : Number($("class").value);
  visible = list.suspects.filter((suspect) => (label < 0 || suspect.label === label) && (suspect.flagged || !$("flagged").checked));
  $("shown").textContent = `${count(visible.length)} shown, most suspect first · ${count(list.flagged)} of ${count(list.total)} flagged · numbers are ${list.score}${list.trail ? ` · lines show ${list.trail} by epoch` : ""}`;
  $("cards").classList.toggle("rows", list.suspects.some((suspect) => suspect.fields && !suspect.picture));
  $("cards").replaceChildren();
  showMore();
  drawMap(label);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, .card input")) return;
  const cards = $("cards").children;
  const at = [...cards].indexOf(event.target.closest(".card"));
  const columns = getComputedStyle($("cards")).gridTemplateColumns.split(" ").length;
  const action = { k: "keep", d: "discard", r: "relabel", u: null }[event.key.toLowerCase()];
  let step = { ArrowLeft: -1, ArrowRight: 1, ...(at >= 0 && { ArrowUp: -columns, ArrowDown: columns }) }[event.key];
  if (action !== undefined) step = at < 0 || (cards[at].mark(action) && action) ? 1 : null;
  if (step === undefined) return;
  event.preventDefault();
  if (step === null) return;
  if (at + step >= cards.length) showMore();
  cards[Math.max(0, Math.min(at + step, cards.length - 1))]?.focus();
}

data.lists.forEach((list, i) => $("kind").add(new Option(list.kind, i)));
$("kind").hidden = data.lists.length < 2;
["All classes", ...data.classes].forEach((name, i) => $("class").add(new Option(name, i - 1)));
for (const id of ["kind", "class", "flagged"]) $(id).onchange = filter;
$("more").onclick = showMore;
$("download").onclick = download;
document.onkeydown = onKey;
filter();
showTotal();
