// What there is to review, each under a tab: lists of suspects, duplicates and outliers.

/**
 * @typedef {object} Item One card, or a pair side by side.
 * @property {[Subject, Extras][]} cards
 * @property {() => HTMLElement} [heading] Only a pair has one.
 */

/**
 * @typedef {object} View
 * @property {string} title
 * @property {number | null} found Null if the run cannot tell.
 * @property {string} notice
 * @property {string[]} choices For the menu beside the classes.
 * @property {(choice: number) => Item[]} items
 * @property {(choice: number) => string} caption
 * @property {boolean} [hasFlags]
 * @property {{ name: (n: number) => string, markFor: (subject: Subject) => Mark | null }} [bulk]
 */

/** @type {(list: SuspectList) => View} */
function suspectView(list) {
  const orders = list.columns.flatMap(({ name, highest, lowest }, column) => [
    { title: `Highest ${name}`, name, column, entries: highest },
    { title: `Lowest ${name}`, name, column, entries: lowest },
  ]);
  /** @type {(suspect: Suspect, number: Extras["number"], trail: Extras["trail"]) => Item} */
  const item = (suspect, number, trail) => ({
    cards: [[suspect, { number, trail, columns: list.columns.map(({ name }, i) => [name, suspect.values[i]]) }]],
  });
  const leading = list.suspects.slice(0, list.leading);
  const unlisted = list.flagged - leading.filter((suspect) => suspect.flagged).length;
  const what = list.split === "val" ? "Validation" : "Training";
  const [instances, samples] = data.has_boxes ? ["boxes", "photos"] : ["instances", "suspects"];
  const issues = data.has_boxes ? Object.keys(ISSUE_NAMES) : [];
  return {
    title: `${what} ${list.kind === "instances" ? instances : samples}`,
    found: list.no_verdict || !list.leading ? null : list.flagged,
    notice: [
      list.no_verdict && `No verdict, so nothing is flagged: ${list.no_verdict}.`,
      unlisted > 0 &&
        `The page has no room for ${count(unlisted)} more that are flagged. Review these and write the report again, or use sluice suspects.`,
      list.columns_left_out > 0 && `For ${counted(list.columns_left_out, "more column")}, use sluice suspects --score.`,
      data.has_boxes && "Labels are yellow, and predictions dashed blue.",
      data.has_boxes && list.kind === "instances" && "Drag over a picture to draw its box. More keys: m moves, a adds, x dismisses.",
      list.split === "val" &&
        list.flagged > 0 &&
        "Check these yourself: labels taken from the model would flatter its figures.",
    ]
      .filter(Boolean)
      .join(" "),
    choices: ["Most suspect", ...issues.map((issue) => `Only ${ISSUE_NAMES[issue]}`), ...orders.map((order) => order.title)],
    items(choice) {
      if (choice <= issues.length) {
        return leading.filter((suspect) => choice === 0 || suspect.issue === issues[choice - 1]).map((suspect) =>
          item(
            suspect,
            { text: valueText(suspect.score), meaning: list.score },
            { name: list.trail, values: suspect.history },
          ),
        );
      }
      const { name, column, entries } = orders[choice - 1 - issues.length];
      return entries.map(({ card, history }) => {
        const suspect = list.suspects[card];
        return item(suspect, { text: valueText(suspect.values[column]), meaning: name }, { name, values: history });
      });
    },
    caption(choice) {
      if (choice > issues.length) return `of ${count(list.total)} · numbers are ${orders[choice - 1 - issues.length].name} over all epochs`;
      const flags = list.no_verdict
        ? `of ${count(list.total)}`
        : `· ${count(list.flagged)} of ${count(list.total)} flagged`;
      return `${flags} · numbers are ${list.score}${list.trail ? ` · lines show ${list.trail} by epoch` : ""}`;
    },
    hasFlags: true,
    bulk: {
      name: (n) => `Accept ${counted(n, "suggestion")}`,
      markFor: ({ offer, repair }) => (offer === undefined ? (repair ?? null) : { action: "relabel", value: offer }),
    },
  };
}

/** @type {(found: DuplicateLists) => View} */
function duplicateView(found) {
  /** @type {[string, (pair: DuplicateLists["pairs"][number]) => boolean][]} */
  const kinds = [
    ["All pairs", () => true],
    ["Leaks into validation", (pair) => pair.leak],
    ["Labels differ", (pair) => pair.conflict],
  ];
  const unlisted = found.pair_count - found.pairs.length;
  return {
    title: "Duplicates",
    found: found.impossible ? null : found.pair_count,
    notice: [
      found.impossible && `Nothing was compared: ${found.impossible}.`,
      ...found.notes,
      unlisted > 0 && `The page has no room for ${counted(unlisted, "more pair")}; sluice duplicates lists all.`,
    ]
      .filter(Boolean)
      .join(" "),
    choices: kinds.map(([name]) => name),
    items: (choice) =>
      found.pairs
        .filter(kinds[choice][1])
        .sort((a, b) => b.score - a.score)
        .map((pair) => {
          const [left, right] = pair.cards.map((card) => found.cards[card]);
          return {
            cards: [
              [{ ...left, suggested: right.label }, { isTwin: true }],
              [{ ...right, suggested: left.label }, { isTwin: true }],
            ],
            heading: () =>
              make(
                "div",
                { class: "heading" },
                pair.leak ? make("span", { class: "badge val" }, "leak") : null,
                pair.conflict ? make("span", { class: "badge" }, "labels differ") : null,
                make("span", { class: "muted" }, `likeness ${short(pair.score)}`),
              ),
          };
        }),
    caption: () => `of ${counted(found.pair_count, "pair")} · a likeness of 1 is an exact copy`,
    bulk: {
      name: (n) => `Discard ${counted(n, "spare copy", "spare copies")}`,
      markFor: (subject) => (subject.is_spare && !subject.discarded ? { action: "discard", value: "" } : null),
    },
  };
}

/** @type {(found: DuplicateLists) => View} */
function outlierView(found) {
  const meaning = "deviations from the usual distance to a sample's neighbours";
  return {
    title: "Outliers",
    found: found.outlier_count,
    notice: "",
    choices: ["Farthest"],
    items: () =>
      found.outliers.map(({ card, score }) => ({
        cards: [[found.cards[card], { number: { text: short(score), meaning } }]],
      })),
    caption: () => `of ${count(found.outlier_count)} · numbers are ${meaning}`,
  };
}

const views = [...data.lists.map(suspectView), duplicateView(data.duplicates)];
if (!data.duplicates.impossible) views.push(outlierView(data.duplicates));
