// A sentence with its entities, and below it with the suggested ones. A click on a word retags it.

/**
 * @typedef {object} TaggedSentence What word_ranking.cpp and the host add to a card.
 * @property {string} [words] With a space between each two.
 * @property {number[]} [tags] Each word's place in the classes, or below 0 for none.
 * @property {[number, number][]} [doubts] The flagged words, each with its suggested tag.
 */

/** @type {(name: string) => { mark: string, type: string } | null} Null for a word outside of any entity. */
function tagParts(name) {
  if (/^[Oo0_]?$/.test(name)) return null;
  const found =
    /^(?<mark>[BIESLUM])(?:[-_](?<type>.+))?$/i.exec(name) ?? /^(?<type>.+)[-_](?<mark>[BIESLUM])$/i.exec(name);
  return { mark: found?.groups?.mark.toUpperCase() ?? "S", type: found ? (found.groups?.type ?? "entity") : name };
}

/**
 * Runs of words, each an entity or a word outside of any, as sluice/tags.hpp finds them.
 * @type {(names: string[]) => { type?: string, first: number, end: number }[]}
 */
function entityRuns(names) {
  const parts = names.map(tagParts);
  /** @type {ReturnType<entityRuns>} */
  const runs = [];
  for (const [at, own] of parts.entries()) {
    const before = parts[at - 1];
    if (own && before?.type === own.type && "BIM".includes(before.mark) && "IMEL".includes(own.mark))
      runs[runs.length - 1].end++;
    else runs.push({ type: own?.type, first: at, end: at + 1 });
  }
  return runs;
}

/** @type {string[] | undefined} */
let entityTypes;

/** @param {string} type */
function hueOfType(type) {
  entityTypes ??= [...new Set(data.classes.flatMap((name) => tagParts(name)?.type ?? []))];
  return (215 + 137.5 * entityTypes.indexOf(type)) % 360;
}

/** @type {(sentence: Subject & TaggedSentence, place: number) => Subject} */
function wordOf({ split, sample, fingerprint, index, tags = [] }, place) {
  return { split, sample, fingerprint, index, instance: `${place}`, label: tags[place], discarded: false, kept: false };
}

/** @type {(word: Subject, present: string, node: HTMLElement) => void} */
function chooseTag(word, present, node) {
  const select = make(
    "select",
    { "aria-label": `Tag of ${node.textContent}` },
    data.classes.map((name) => new Option(name, name)),
  );
  select.value = present;
  select.onchange = () => setMarks([[word, { action: "relabel", value: select.value }]]);
  select.onblur = () => setTimeout(() => select.remove());
  node.after(select);
  select.focus();
}

/** What each sentence on the page does when the marks change. @type {WeakMap<Element, () => void>} */
const sentenceUpdates = new WeakMap();

/** @type {TaskCards["draw"]} */
function drawSentence(/** @type {Subject & TaggedSentence} */ subject) {
  if (!subject.words) return null;
  const { tags = [], doubts = [] } = subject;
  const words = subject.words.split(" ");
  const focus = subject.instance === undefined ? null : Number(subject.instance);
  const mostWords = 60;
  let first = Math.max(0, Math.min((focus ?? doubts[0]?.[0] ?? 0) - mostWords / 2, words.length - mostWords));
  let end = first + mostWords;
  const node = make("div", { class: "sentence" });

  /** @type {(names: string[], stressed: Set<number>, isGiven: boolean) => HTMLElement} */
  const line = (names, stressed, isGiven) => {
    /** @param {number} at */
    const drawWord = (at) => {
      const kinds = ["word", stressed.has(at) && "stressed", at === focus && "focus", isGiven && canEdit && "retags"];
      const word = make("span", { class: kinds.filter(Boolean).join(" "), title: `${at}: ${names[at]}` }, words[at]);
      if (isGiven && canEdit) word.onclick = () => chooseTag(wordOf(subject, at), names[at], word);
      return word;
    };
    const more = (/** @type {boolean} */ isCut) => {
      const button = make("button", { tabindex: -1, title: "Show all words" }, "…");
      button.onclick = () => {
        [first, end] = [0, words.length];
        update(true);
      };
      return isCut ? button : null;
    };
    const runs = entityRuns(names)
      .filter((run) => run.end > first && run.first < end)
      .flatMap(({ type, first: from, end: until }) => {
        const own = words.slice(from, until).flatMap((_, i) => (i ? [" ", drawWord(from + i)] : [drawWord(from)]));
        if (!type) return [...own, " "];
        const entity = make("mark", {}, own, make("small", {}, type));
        entity.style.setProperty("--hue", `${hueOfType(type)}`);
        return [entity, " "];
      });
    return make(
      "p",
      { class: isGiven ? "given" : "suggested", dir: "auto" },
      more(first > 0),
      runs,
      more(end < words.length),
    );
  };

  let shown = "";
  const update = (isForced = false) => {
    const last = words.map((_, at) => marked.get(keyOf(wordOf(subject, at)))?.marks.at(-1));
    if (shown === JSON.stringify(last) && !isForced) return;
    shown = JSON.stringify(last);
    const given = last.map((mark, at) =>
      mark?.action === "relabel" ? mark.value : mark?.action === "discard" ? "" : (data.classes[tags[at]] ?? ""),
    );
    const open = doubts.filter(([at]) => !last[at]);
    // A word's own card has its suggestion even where that is not flagged.
    if (focus !== null && !last[focus] && (subject.suggested ?? -1) >= 0 && !open.some(([at]) => at === focus))
      open.push([focus, subject.suggested ?? 0]);
    const suggested = [...given];
    for (const [at, tag] of open) suggested[at] = data.classes[tag];
    const stressed = new Set(open.map(([at]) => at));
    const take = make("button", { tabindex: -1 }, "take");
    take.onclick = () =>
      setMarks(open.map(([at]) => [wordOf(subject, at), { action: "relabel", value: suggested[at] }]));
    const heading = make("div", { class: "row muted" }, make("span", {}, "suggested"), canEdit ? take : null);
    node.replaceChildren(
      line(given, stressed, true),
      ...(open.length ? [heading, line(suggested, stressed, false)] : []),
    );
  };
  sentenceUpdates.set(node, update);
  update();
  return { node };
}

document.addEventListener("marked", () => {
  for (const node of document.querySelectorAll(".sentence")) sentenceUpdates.get(node)?.();
});

taskCards.tags = {
  draw: drawSentence,
  grid: "sentences",
  notice: () => sentences("Words in doubt are underlined.", canEdit && "Click a word to give it another tag."),
};
