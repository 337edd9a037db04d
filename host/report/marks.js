// The reader's marks, and the edits file that they become.

/** @typedef {{ action: "keep" | "discard" | "relabel" | "move" | "add" | "dismiss", value: string }} Mark */

/** @param {Subject} subject */
const keyOf = (subject) => JSON.stringify([subject.split, subject.sample, subject.instance ?? subject.suggested_box ?? ""]);
/** Each once, though it may be in several lists. */
const everySubject = new Map(
  [...data.lists.flatMap((list) => list.suspects), ...data.duplicates.cards].map((subject) => [
    keyOf(subject),
    subject,
  ]),
);

const storageKey = `sluice ${location.pathname} ${summary.steps} ${summary.cost?.training_seconds} ${data.edit_entries}`;
/** @type {Map<string, Mark>} */
const marks = new Map(storedMarks());

// Marks outlive a reload wherever the browser lets a local page store them.
function storedMarks() {
  try {
    return JSON.parse(localStorage.getItem(storageKey) ?? "[]");
  } catch {
    return [];
  }
}

/** @param {[Subject, Mark | null][]} changes Null takes a mark away. */
function setMarks(changes) {
  for (const [subject, mark] of changes) {
    if (mark) marks.set(keyOf(subject), mark);
    else marks.delete(keyOf(subject));
  }
  try {
    localStorage.setItem(storageKey, JSON.stringify([...marks]));
  } catch {
    // They then last only as long as the page.
  }
  document.dispatchEvent(new Event("marked"));
}

/** @returns {Record<string, string>[]} */
function edits() {
  return [...everySubject].flatMap(([key, { sample, instance = "", split, discarded }]) => {
    const mark = marks.get(key);
    if (!mark) return [];
    const edit = { sample, instance, split, ...mark };
    return discarded && mark.action === "relabel" ? [{ ...edit, action: "restore", value: "" }, edit] : [edit];
  });
}

/**
 * An apostrophe keeps a spreadsheet from running the cell as a formula. `sluice curate` takes it off again.
 * @param {string} text
 */
function csvCell(text) {
  const safe = /^[' ]*[=+\-@\t\r]/.test(text) && !/^-[0-9.]+$/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]|^\s|\s$/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function download() {
  const header = ["sample", "action", "value"];
  if (data.lists.some((list) => list.kind === "instances")) header.push("instance");
  if (data.has_own_validation_set) header.push("split");
  const rows = [header, ...edits().map((edit) => header.map((name) => edit[name]))];
  const file = new Blob(
    rows.map((row) => `${row.map(csvCell).join(",")}\n`),
    { type: "text/csv" },
  );
  make("a", { href: URL.createObjectURL(file), download: "edits.csv" }).click();
}
