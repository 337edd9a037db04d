// The top of the page. Users' text only ever becomes text nodes and attributes, never markup.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const summary = data.summary;
const $ = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en");
const short = (n) => String(Number(n.toPrecision(3)));

/** A figure with about four digits, never in powers of ten unless it is tiny. */
const figure = (n) => (Math.abs(n) >= 1000 ? count(Math.round(n)) : String(Number(n.toPrecision(4))));
const compact = (n) => (Math.abs(n) >= 10000 ? n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 }) : short(n));
const FIGURE_NAMES = { f1: "F1", micro_f1: "micro F1", auc: "AUC", rmse: "RMSE", mae: "MAE", r2: "R²", miou: "mean IoU", iou: "IoU" };

function make(tag, attributes = {}, ...children) {
  const drawn = ["svg", "line", "polyline", "circle", "text", "title"].includes(tag);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}

const colour = (name) => `--colour: var(--${name})`;
const legend = (...entries) => entries.map(([name, text]) => make("span", { class: "dot", style: colour(name) }, text));

/** Round numbers that cover `low` to `high`. */
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) || 1) / 5;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((n) => n * unit >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(1, Math.ceil(high / step) - first) + 1 }, (_, i) => (first + i) * step);
}

function axes(height, xs, ys, xName, yText = compact) {
  const scale = (list, from, to) => (v) => from + ((to - from) * (v - list[0])) / (list.at(-1) - list[0]);
  const x = scale(xs, 40, 384);
  const y = scale(ys, height - 34, 8);
  const svg = make("svg", { viewBox: `0 0 400 ${height}` },
    ys.map((v) => make("line", { x1: 40, x2: 384, y1: y(v), y2: y(v) })),
    ys.map((v) => make("text", { x: 34, y: y(v) + 4, "text-anchor": "end" }, yText(v))),
    xs.map((v) => make("text", { x: x(v), y: height - 18, "text-anchor": "middle" }, compact(v))),
    make("text", { x: 212, y: height - 3, "text-anchor": "middle" }, xName));
  return { svg, x, y };
}

function drawCurves(id, train, metric, yText) {
  const val = (summary.history ?? []).map((epoch) => [epoch.step, epoch[metric]]);
  const series = [["train", "training", train], ["val", "validation", val]]
    .map(([name, text, points]) => [name, text, points.filter((point) => typeof point[1] === "number")])
    .filter(([, , points]) => points.length);
  if (!series.length) return $(id).remove();
  const all = series.flatMap(([, , points]) => points);
  const extreme = (pick, i) => all.reduce((best, point) => pick(best, point[i]), all[0][i]);
  const { svg, x, y } = axes(190, ticks(0, extreme(Math.max, 0)), ticks(extreme(Math.min, 1), extreme(Math.max, 1)), "step", yText);
  for (const [name, , points] of series) {
    svg.append(make("polyline", { style: colour(name), points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }));
    for (const [a, b] of points.length <= 40 ? points : []) {
      svg.append(make("circle", { style: colour(name), cx: x(a), cy: y(b), r: 2.8 }, make("title", {}, `step ${a}: ${yText(b)}`)));
    }
  }
  $(id).append(make("div", { class: "plot" }, svg), make("figcaption", {}, legend(...series)));
}

/** Shows only the class `label`, unless that is negative. */
function drawMap(label) {
  if (!data.map.length) return $("map")?.remove();
  const widest = data.map.reduce((most, point) => Math.max(most, point[0]), 10) / 1000;
  const { svg, x, y } = axes(260, ticks(0, widest), ticks(0, 1), "variability");
  const canvas = make("canvas", { width: 1200, height: 780 });
  const pen = canvas.getContext("2d");
  pen.scale(3, 3);
  const size = data.map.length > 3000 ? 1.4 : 3;
  for (const [flagged, name] of [[0, "--train"], [1, "--flag"]]) {
    pen.fillStyle = getComputedStyle(document.body).getPropertyValue(name);
    pen.globalAlpha = flagged || size > 2 ? 0.7 : 0.25;
    for (const [variability, confidence, own, flag] of data.map) {
      if (flag === flagged && (label < 0 || own === label)) pen.fillRect(x(variability / 1000) - size / 2, y(confidence / 1000) - size / 2, size, size);
    }
  }
  $("map").replaceChildren($("map").firstChild, make("div", { class: "plot" }, canvas, svg),
    make("figcaption", {}, legend(["flag", "flagged"]), "Height is the confidence in the label."));
}

function drawConfusion() {
  if (!data.confusion) return $("confusion").remove();
  const { classes, rows, split } = data.confusion;
  const names = classes.map((c) => data.classes[c]);
  // Long names may differ anywhere, so they are given whole beside the rows, and by number above the columns.
  const numbered = names.some((name) => name.length > 11);
  $("confusion").classList.toggle("numbered", numbered);
  const cell = (n, total, right, title) => {
    const strength = right ? (35 * n) / (total || 1) : Math.min(70, 150 * Math.sqrt(n / (total || 1)) - 3);
    const fill = `color-mix(in srgb, var(--${right ? "train" : "flag"}) ${Math.max(0, strength)}%, transparent)`;
    return make("td", { style: `background: ${fill}`, title }, n && classes.length <= 12 ? String(n) : "");
  };
  $("confusion").append(
    make("table", {},
      make("thead", {}, make("tr", {}, make("th"), names.map((name, i) => make("th", { title: name }, numbered ? String(i + 1) : make("span", {}, name))))),
      make("tbody", {}, rows.map((row, i) => make("tr", {}, make("th", { title: names[i] }, numbered ? `${names[i]} · ${i + 1}` : names[i]),
        row.counts.map((n, j) => cell(n, row.total, i === j, `${names[i]} taken for ${names[j]}: ${n}`)))))),
    make("figcaption", {}, `Labels down, predictions across; last epoch of ${split === "val" ? "validation" : "training"}.`,
      classes.length < data.classes.length ? ` The ${classes.length} classes with most mistakes.` : ""));
}

/** The classes that do worst come first. */
function drawByClass() {
  const rows = (summary.val_by_class ?? []).filter((row) => row.f1 !== null).sort((a, b) => a.f1 - b.f1);
  if (!rows.length) return $("by-class").remove();
  const columns = Object.keys(rows[0]).filter((name) => name !== "class");
  const cell = (row, name) => (row[name] === null ? "–" : name === "count" ? count(row[name]) : row[name].toFixed(3));
  $("by-class").append(
    make("div", { class: "scrolls" }, make("table", {},
      make("thead", {}, make("tr", {}, make("th"), columns.map((name) => make("th", {}, FIGURE_NAMES[name] ?? name)))),
      make("tbody", {}, rows.map((row) => make("tr", {}, make("th", {}, row.class), columns.map((name) => make("td", {}, cell(row, name)))))))),
    make("figcaption", {}, "Last validation; the lowest F1 first."));
}

function drawTime() {
  const phases = Object.entries(summary.cost?.seconds ?? {}).filter(([, s]) => s > 0).sort((a, b) => b[1] - a[1]);
  if (!phases.length) return $("time").remove();
  const total = phases.reduce((sum, [, seconds]) => sum + seconds, 0);
  $("time").append(
    make("div", { class: "bars" }, phases.flatMap(([name, seconds]) => [
      make("span", {}, name), make("i", { style: `width: ${(100 * seconds) / phases[0][1]}%` }),
      make("span", { class: "muted", title: `${short(seconds)} s` }, `${((100 * seconds) / total).toFixed(1)}%`)])));
}

function drawOptimizations() {
  const groups = new Map([["active", []]]);
  for (const [name, status] of Object.entries(summary.optimizations ?? {})) groups.set(status, [...(groups.get(status) ?? []), name]);
  for (const [status, names] of groups) {
    $("optimizations").append(make("p", { class: "muted" }, names.length ? status : "None were active. Try --enable all."),
      make("div", { class: status === "active" ? "chips active" : "chips" }, names.map((name) => make("span", {}, name))));
  }
}

function drawHeader() {
  document.title = `${data.name} · Sluice report`;
  $("name").textContent = data.name;
  $("about").textContent = [data.model, `${count(data.samples)} training samples`, summary.epochs && `${summary.epochs} epochs`,
    summary.device, summary.status].filter(Boolean).join(" · ");
  const cost = summary.cost;
  const figures = [
    ["Validation accuracy", summary.val?.accuracy, (v) => `${(100 * v).toFixed(1)}%`],
    ...Object.entries(FIGURE_NAMES).map(([key, name]) => [`Validation ${name}`, summary.val?.[key], figure]),
    ["Validation loss", summary.val?.loss, compact],
    ["Training loss", summary.train?.loss, compact],
    ["Per step", cost?.steps ? (1000 * cost.training_seconds) / cost.steps : null, (v) => `${short(v)} ms`],
    [`Flagged ${data.lists[0].kind}`, data.lists[0].suspects.length ? data.lists[0].flagged : null, count],
  ];
  for (const [name, value, text] of figures) {
    if (typeof value === "number") $("figures").append(make("div", {}, make("dt", {}, name), make("dd", {}, text(value))));
  }
  $("notes").append(...data.notes.map((note) => make("p", {}, note)));
}

drawHeader();
drawCurves("loss", data.loss, "val.loss", compact);
drawCurves("accuracy", data.accuracy, "val.accuracy", (v) => `${short(100 * v)}%`);
drawTime();
drawConfusion();
drawByClass();
drawOptimizations();
