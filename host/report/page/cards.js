// A card: a sample or an instance, with the buttons that mark it.

/**
 * @typedef {object} Extras What a list adds to a card.
 * @property {{ text: string, meaning: string }} [number] Beside the label.
 * @property {{ name: string, values: (number | null)[] }} [trail]
 * @property {[string, Value][]} [columns]
 * @property {boolean} [isTwin] It is about a copy and not about its label, so it names its split and has no "keep".
 */

/**
 * @typedef {object} Card
 * @property {Subject} subject
 * @property {HTMLElement} node
 * @property {() => void} pick Adds it to those that are picked, or takes it out.
 * @property {() => void} show Brings it up to date with the marks.
 * @property {(action: Mark["action"] | null) => boolean} mark Returns whether it could. Null takes the mark away.
 */

/**
 * By the task's name. Each is set by a card.js in the task's own folder.
 * @type {Record<string, TaskCards | undefined>}
 */
const taskCards = {};

/** @param {Subject[]} subjects */
const gridClass = (subjects) =>
  subjects.some(({ fields, picture }) => fields && !picture)
    ? "grid rows"
    : `grid ${taskCards[data.task]?.grid ?? ""}`.trim();

/** @param {NonNullable<Extras["trail"]>} trail */
function drawTrail({ name, values }) {
  const known = values.filter((value) => value !== null);
  const low = Math.min(...known, 0);
  const range = name === "confidence" ? 1 : Math.max(...known, 0) - low || 1;
  const points = (known.length === 1 ? [known[0], known[0]] : known).map(
    (value, i, all) => `${(100 * i) / (all.length - 1)},${24 - (22 * (value - low)) / range}`,
  );
  return draw(
    "svg",
    { viewBox: "0 0 100 26", preserveAspectRatio: "none", role: "img" },
    draw("title", {}, `${name} by epoch: ${known.map(short).join(", ")}`),
    [2, 24].map((y) => draw("line", { x1: 0, x2: 100, y1: y, y2: y })),
    draw("polyline", { points: points.join(" ") }),
  );
}

/**
 * There may be thousands of classes, so a list of them is filled only when it is wanted.
 * @param {HTMLSelectElement} select
 */
function listEveryClass(select) {
  if (select.length > 1) return;
  const first = select.value;
  for (const name of data.classes) if (name !== first) select.add(new Option(`→ ${name}`, name));
}

/**
 * Where the reader picks a new label; null if the subject cannot take one.
 * @param {Subject} subject
 */
function labelChooser(subject) {
  if (!isWholeSample(subject) && !data.parts.are_judged) return null;
  if (data.label_entry === "number")
    return make("input", { type: "number", step: "any", placeholder: "new value", "aria-label": "New value" });
  if (data.label_entry === "text")
    return make("input", {
      type: "text",
      value: subject.predicted ?? subject.value ?? "",
      placeholder: "no class",
      "aria-label": "New labels",
    });
  if (data.label_entry !== "one_class" && isWholeSample(subject)) return null;
  // Where nothing is suggested, as for a blank photo, the label stays until the reader picks another.
  const first = data.classes[subject.suggested ?? -1] ?? data.classes[Math.max(subject.label, 0)];
  const select = make("select", { "aria-label": "New label" }, new Option(`→ ${first}`, first));
  select.onfocus = () => listEveryClass(select);
  select.onpointerdown = () => listEveryClass(select);
  return select;
}

/** @type {(left: string, right: Node | null) => HTMLElement} */
const cardRow = (left, right) =>
  make("div", { class: "row" }, make("span", { class: "muted", title: left }, left), right);

/** @param {[string, string]} field */
const fieldRow = ([name, value]) =>
  value.length > 28 || (value.length > 16 && value.split(" ").length > 3)
    ? make("p", { class: "passage" }, make("span", { class: "muted" }, name), value)
    : cardRow(name, make("span", { title: value }, value));

/** @type {(subject: Subject, extras: Extras) => HTMLElement | null} */
function badgeOf(subject, extras) {
  if (extras.isTwin) return make("span", { class: `badge ${subject.split}` }, subject.split);
  return subject.flagged ? make("span", { class: "badge" }, data.parts.issues[subject.issue ?? ""] ?? "flagged") : null;
}

/** @type {(subject: Subject, extras: Extras, drawn?: Drawn | null) => (Element | null)[]} */
function cardContents(subject, extras, drawn) {
  const { number, trail, columns = [] } = extras;
  const name = subject.instance === undefined ? subject.sample : `${subject.sample} / ${subject.instance}`;
  const unlabelled = subject.issue ? `${data.classes[subject.suggested ?? -1]}?` : "";
  const label = subject.value === undefined ? (data.classes[subject.label] ?? unlabelled) : subject.value || "no class";
  const fields = drawn?.fields ?? subject.fields;
  const isNumber = data.label_entry === "number";
  const predicted = isNumber ? figure(Number(subject.predicted)) : subject.predicted || "no class";
  return [
    drawn?.node ?? (subject.picture ? make("img", { src: subject.picture, alt: name }) : null),
    make("div", { class: "row" }, make("a", { class: "muted", title: name }, name), badgeOf(subject, extras)),
    make(
      "div",
      { class: "row" },
      make("b", { title: label }, label),
      number ? make("span", { class: "muted", title: number.meaning }, number.text) : null,
    ),
    subject.predicted === undefined
      ? null
      : cardRow(isNumber ? "predicted" : "suggested", make("span", { class: "predicted" }, predicted)),
    fields?.length ? make("div", { class: "fields" }, fields.map(fieldRow)) : null,
    trail?.values.length ? drawTrail(trail) : null,
    columns.length
      ? make(
          "div",
          { class: "columns" },
          columns.map(([column, value]) => cardRow(column, make("span", {}, valueText(value)))),
        )
      : null,
  ];
}

/** @type {(subject: Subject, extras: Extras, canRelabel: boolean) => Mark["action"][]} */
function actionsFor(subject, extras, canRelabel) {
  if (!canEdit) return [];
  if (hasPlace(subject)) return isProposal(subject) ? ["dismiss", "add"] : ["keep", "discard", "relabel", "move"];
  /** @type {Mark["action"][]} */
  const actions = extras.isTwin ? ["discard"] : ["keep", "discard"];
  return canRelabel ? [...actions, "relabel"] : actions;
}

/** @param {Mark} mark */
const markText = ({ action, value }) =>
  ({
    keep: "kept",
    discard: "discarded",
    relabel: `now ${value}`,
    weight: `weight ${value}`,
    move: "moved",
    add: "added",
    dismiss: "dismissed",
    restore: "",
  })[action];

/** @type {(subject: Subject, extras: Extras) => Card} */
function makeCard(subject, extras) {
  const chooser = canEdit ? labelChooser(subject) : null;
  const actions = actionsFor(subject, extras, chooser !== null);
  const canWeigh = canEdit && isWholeSample(subject);
  let place = subject.place ?? "";
  /** @param {string} chosen */
  const onPlaced = (chosen) => {
    place = chosen;
    mark(isProposal(subject) ? "add" : "move");
  };
  const drawn = taskCards[data.task]?.draw(subject, canEdit && hasPlace(subject) ? onPlaced : null);
  const buttons = actions.map((action) => make("button", { tabindex: -1 }, action));
  const effect = make("p", { class: "effect" });
  const node = make(
    "article",
    { class: "card", tabindex: 0 },
    cardContents(subject, extras, drawn),
    effect,
    make("div", { class: "actions" }, chooser, buttons),
  );

  let shown = "";
  const show = () => {
    const marks = marksOf(subject);
    node.ariaSelected = picks.has(keyOf(subject)) ? "true" : null;
    effect.textContent = [...marks.map(markText), effectOf(subject)].filter(Boolean).join(", ");
    if (shown === JSON.stringify(marks)) return;
    shown = JSON.stringify(marks);
    /** @param {string} action */
    const markOf = (action) => marks.find((one) => one.action === action);
    if (marks.length) node.dataset.mark = marks[marks.length - 1].action;
    else delete node.dataset.mark;
    for (const [i, button] of buttons.entries()) button.ariaPressed = String(Boolean(markOf(actions[i])));
    drawn?.showPlace?.((markOf("move") ?? markOf("add"))?.value ?? null);
    const label = markOf("relabel")?.value;
    if (!chooser || label === undefined || chooser.value === label) return;
    if (chooser instanceof HTMLSelectElement) listEveryClass(chooser);
    chooser.value = label;
  };
  /** @type {Card["mark"]} */
  const mark = (action) => {
    if (!action) return canEdit && Boolean(unmark(subject));
    if (!(action === "weight" ? canWeigh : actions.includes(action))) return false;
    const label = chooser?.value ?? "";
    /** @type {Record<string, string | undefined>} */
    const values = {
      relabel: label,
      weight: $input("weight").value,
      move: place,
      add: `${label} ${place}`,
      dismiss: subject.place,
    };
    if (values[action] === "" && !(action === "relabel" && data.label_entry === "text")) {
      (action === "weight" ? $("weight") : chooser)?.focus();
      return false;
    }
    setMarks([[subject, { action, value: values[action] ?? "" }]]);
    return true;
  };
  const pick = () => {
    if (!dialog.open && !picks.delete(keyOf(subject))) picks.add(keyOf(subject));
    showMarks();
  };
  for (const [i, button] of buttons.entries()) {
    button.onclick = () => {
      node.focus();
      mark(actions[i] === node.dataset.mark && actions[i] !== "relabel" ? null : actions[i]);
    };
  }
  node.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) pick();
    else if (/** @type {Element} */ (event.target).closest("img, a, .opens")) openDetails(subject);
  };
  if (chooser) chooser.onchange = () => mark(isProposal(subject) ? "add" : "relabel");
  show();
  return { subject, node, show, mark, pick };
}
