// Fills the page, and keeps it up to date.

const POLL_MILLISECONDS = 500;

/** @type {Overview} */
let data;
/**
 * The run that it is compared with.
 * @type {Overview | null}
 */
let other = null;
/** @type {Maps} */
let maps = { data: [], embeddings: [] };
/** @type {DuplicateLists | null} */
let duplicates = null;
/** @type {QualityList | null} */
let quality = null;
/**
 * The overviews that were drawn to the end. A request that fails halfway leaves these behind, so it is made again.
 * @type {{ data?: Overview, other?: Overview | null }}
 */
let lastDrawn = {};

/** The server works these out together, so they have one version. */
async function fetchFindings() {
  [duplicates, quality] = await Promise.all([source.duplicates(), source.quality()]);
}

/** Asks only for what has changed, and returns whether the ranking has. */
async function catchUp() {
  const known = lastDrawn.data?.versions;
  const [own, theirs] = await Promise.all([
    source.overview(runNumber, known?.all),
    otherNumber === null ? null : source.overview(otherNumber, lastDrawn.other?.versions?.all),
  ]);
  if (!own && !theirs) {
    drawStatus(); // it may say "not connected"
    return false;
  }
  data = own ?? data;
  other = theirs ?? other;
  const isRanked = !known || known.ranking !== data.versions?.ranking;
  if (isRanked || lastDrawn.data?.edit_entries !== data.edit_entries) {
    maps = await source.maps();
    drawMaps();
  }
  if (!known || known.duplicates !== data.versions?.duplicates) await fetchFindings();
  if (other) drawComparison(await ask("compare", { other: otherNumber }));
  drawPanels();
  drawStatus();
  drawActivity();
  drawTabs();
  showMarks();
  lastDrawn = { data, other };
  return isRanked;
}

async function poll() {
  if (!document.hidden) {
    await inTurn(async () => {
      if (await catchUp()) offerNewRanking();
    }, "poll");
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

/** @param {string[]} runs */
function offerRuns(runs) {
  $("runs").hidden = runs.length < 2;
  const options = runs.map((name, i) => /** @type {[string, string]} */ ([String(i), name]));
  fillMenu("run", options);
  fillMenu("other", [["", "no other"], ...options.filter((_, i) => i !== runNumber)]);
  $select("run").value = String(runNumber);
  $select("other").value = String(otherNumber ?? "");
  for (const id of ["run", "other"]) {
    $(id).onchange = () => {
      const [run, against] = [$select("run").value, $select("other").value];
      address.set("run", run);
      address.set("other", against === run ? String(runNumber) : against);
      location.search = address.toString();
    };
  }
}

$("brand").textContent = isServed ? (canEdit ? "Sluice" : "Sluice, read-only") : "Sluice report";
$("download").hidden = isServed;
$("offline").hidden = isServed;
$("edit-keys").hidden = !canEdit;
if (start.server) {
  offerRuns(start.server.runs);
  poll();
} else {
  inTurn(async () => {
    data = /** @type {Overview} */ (await source.overview(0));
    recallMarks();
    await catchUp();
    showList();
  });
}
matchMedia("(prefers-color-scheme: dark)").onchange = drawMaps;
