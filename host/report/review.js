// The lower part of the page: its tabs, filters and keys.

const CARDS_AT_A_TIME = 96;
const flaggedOnly = /** @type {HTMLInputElement} */ ($("flagged"));
const everyColumn = /** @type {HTMLInputElement} */ ($("columns"));

let view = views[0];
/** @type {Item[]} */
let visible = [];
/** @type {Card[]} */
let cards = [];
/**
 * What the last bulk action marked in this list, so that it can be undone.
 * @type {[Subject, Mark][]}
 */
let markedInBulk = [];

/** What a bulk action would mark: all that passes the filters and has no mark yet. */
function bulkMarks() {
  /** @type {Map<string, [Subject, Mark]>} */
  const found = new Map();
  for (const [subject] of visible.flatMap((item) => item.cards)) {
    const mark = view.bulk?.markFor(subject);
    if (mark && !marks.has(keyOf(subject))) found.set(keyOf(subject), [subject, mark]);
  }
  return [...found.values()];
}

function showMarks() {
  for (const card of cards) card.show();
  const total = edits().length;
  $("download").textContent = `Download ${counted(total, "edit")}`;
  $("download").toggleAttribute("disabled", total === 0);
  markedInBulk = markedInBulk.filter(([subject, mark]) => marks.get(keyOf(subject)) === mark);
  const waiting = bulkMarks().length;
  $("bulk").hidden = waiting === 0;
  $("bulk").textContent = view.bulk?.name(waiting) ?? "";
  $("undo").hidden = markedInBulk.length === 0;
  $("undo").textContent = `Undo ${counted(markedInBulk.length, "mark")}`;
}

function showMore() {
  for (const item of visible.slice($("cards").children.length).slice(0, CARDS_AT_A_TIME)) {
    const own = item.cards.map(([subject, extras]) => makeCard(subject, extras));
    const nodes = own.map((card) => card.node);
    cards.push(...own);
    $("cards").append(item.heading ? make("div", { class: "pair" }, item.heading(), nodes) : nodes[0]);
  }
  $("more").hidden = $("cards").children.length >= visible.length;
}

function filter() {
  const choice = $select("choice").selectedIndex;
  const items = view.items(choice);
  const subjects = items.flatMap((item) => item.cards.map(([subject]) => subject));
  $("class").hidden = !subjects.some((subject) => subject.label >= 0);
  const label = $("class").hidden ? -1 : $select("class").selectedIndex - 1;
  const needsFlag = view.hasFlags && flaggedOnly.checked;
  visible = items.filter((item) =>
    item.cards.some(([subject]) => (label < 0 || (subject.issue === "missing" ? subject.suggested : subject.label) === label) && (subject.flagged || !needsFlag)),
  );
  $("shown").textContent = `${count(visible.length)} shown ${view.caption(choice)}`;
  $("cards").classList.toggle(
    "rows",
    subjects.some((subject) => subject.fields && !subject.picture),
  );
  $("cards").classList.toggle(
    "pairs",
    items.some((item) => item.heading),
  );
  $("cards").replaceChildren();
  cards = [];
  markedInBulk = [];
  showMore();
  showMarks();
  drawMap(label);
}

/** @param {View} chosen */
function openView(chosen) {
  view = chosen;
  for (const [i, tab] of [...$("tabs").children].entries())
    tab.setAttribute("aria-selected", String(views[i] === view));
  $("choice").replaceChildren(...view.choices.map((name) => new Option(name)));
  $("choice").hidden = view.choices.length < 2;
  $("of-suspects").hidden = !view.hasFlags;
  $("notice").textContent = view.notice;
  $("notice").hidden = !view.notice;
  filter();
}

/** @type {Record<string, Mark["action"] | null | undefined>} */
const ACTION_KEYS = { k: "keep", d: "discard", r: "relabel", m: "move", a: "add", x: "dismiss", u: null };

/** @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {Element} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("select, .card input")) return;
  const at = cards.findIndex((card) => card.node.contains(target));
  const inRow = getComputedStyle($("cards")).gridTemplateColumns.split(" ").length * (visible[0]?.cards.length ?? 1);
  /** @type {Record<string, number | undefined>} */
  const moves = { ArrowLeft: -1, ArrowRight: 1, ...(at >= 0 && { ArrowUp: -inRow, ArrowDown: inRow }) };
  const action = ACTION_KEYS[event.key.toLowerCase()];
  const step = action === undefined ? moves[event.key] : 1;
  if (step === undefined) return;
  event.preventDefault();
  if (action !== undefined && at >= 0 && !(cards[at].mark(action) && action)) return;
  if (at + step >= cards.length) showMore();
  cards[Math.max(0, Math.min(at + step, cards.length - 1))]?.node.focus();
}

for (const each of views) {
  const tab = make(
    "button",
    { role: "tab" },
    each.title,
    make("span", { class: each.found ? "found" : "" }, each.found === null ? "–" : count(each.found)),
  );
  tab.onclick = () => openView(each);
  $("tabs").append(tab);
}
for (const name of ["All classes", ...data.classes]) $("class").append(new Option(name));
for (const id of ["choice", "class", "flagged"]) $(id).onchange = filter;
everyColumn.onchange = () => $("cards").classList.toggle("with-columns", everyColumn.checked);
$("bulk").onclick = () => {
  markedInBulk = bulkMarks();
  setMarks(markedInBulk);
};
$("undo").onclick = () => setMarks(markedInBulk.map(([subject]) => [subject, null]));
$("more").onclick = showMore;
$("download").onclick = download;
document.onkeydown = onKey;
document.addEventListener("marked", showMarks);
openView(view);
