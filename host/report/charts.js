// The top of the page: its figures and charts.

const FIGURE_NAMES = new Map(
  Object.entries({
    f1: "F1",
    micro_f1: "micro F1",
    auc: "AUC",
    rmse: "RMSE",
    mae: "MAE",
    r2: "R²",
    miou: "mean IoU",
    map: "mAP",
    map50: "mAP50",
    ap: "AP",
    ap50: "AP50",
    iou: "IoU",
  }),
);

/** @typedef {(n: number) => string} Format */

/** @param {string} name */
const colour = (name) => `--colour: var(--${name})`;
/** @type {(name: string, text: string) => HTMLElement} */
const legend = (name, text) => make("span", { class: "dot", style: colour(name) }, text);

/**
 * Round numbers that cover `low` to `high`.
 * @type {(low: number, high: number) => number[]}
 */
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) || 1) / 5;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((n) => n * unit >= rough) ?? 10);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(1, Math.ceil(high / step) - first) + 1 }, (_, i) => (first + i) * step);
}

/**
 * @param {number} height
 * @param {number[]} xs
 * @param {number[]} ys
 * @param {string} xName
 */
function axes(height, xs, ys, xName, yText = compact) {
  /** @type {(list: number[], from: number, to: number) => (v: number) => number} */
  const scale = (list, from, to) => (v) => from + ((to - from) * (v - list[0])) / (list[list.length - 1] - list[0]);
  const x = scale(xs, 40, 384);
  const y = scale(ys, height - 34, 8);
  const svg = draw(
    "svg",
    { viewBox: `0 0 400 ${height}` },
    ys.map((v) => draw("line", { x1: 40, x2: 384, y1: y(v), y2: y(v) })),
    ys.map((v) => draw("text", { x: 34, y: y(v) + 4, "text-anchor": "end" }, yText(v))),
    xs.map((v) => draw("text", { x: x(v), y: height - 18, "text-anchor": "middle" }, compact(v))),
    draw("text", { x: 212, y: height - 3, "text-anchor": "middle" }, xName),
  );
  return { svg, x, y };
}

/** @typedef {[number, number][]} Line */

/** @type {(points: Point[]) => Line} */
const knownPoints = (points) => points.flatMap(([step, value]) => (typeof value === "number" ? [[step, value]] : []));

/**
 * A validation figure by step, with a new line wherever its labels were edited, since those figures do not compare.
 * @param {string} name
 */
function validationLines(name) {
  /** @type {Point[][]} */
  const lines = [];
  for (const [i, epoch] of (summary.history ?? []).entries()) {
    if (i === 0 || epoch.val_labels?.id !== summary.history?.[i - 1].val_labels?.id) lines.push([]);
    lines[lines.length - 1].push([epoch.step, epoch[name]]);
  }
  return lines.map(knownPoints).filter((line) => line.length);
}

/**
 * A plot and its caption, or nothing if there are no points.
 * @type {(train: Point[], name: string, yText: Format) => HTMLElement[]}
 */
function curves(train, name, yText) {
  const lines = { train: [knownPoints(train)].filter((line) => line.length), val: validationLines(`val.${name}`) };
  const all = Object.values(lines).flat(2);
  if (!all.length) return [];
  /** @type {(pick: (a: number, b: number) => number, i: number) => number} */
  const extreme = (pick, i) => all.reduce((best, point) => pick(best, point[i]), all[0][i]);
  const { svg, x, y } = axes(
    190,
    ticks(0, extreme(Math.max, 0)),
    ticks(extreme(Math.min, 1), extreme(Math.max, 1)),
    "step",
    yText,
  );
  for (const [split, own] of Object.entries(lines)) {
    const style = colour(split);
    svg.append(
      ...own.map((line) => draw("polyline", { style, points: line.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") })),
    );
    for (const [a, b] of own.filter((line) => line.length <= 40).flat()) {
      svg.append(draw("circle", { style, cx: x(a), cy: y(b), r: 2.8 }, draw("title", {}, `step ${a}: ${yText(b)}`)));
    }
  }
  for (const [i, line] of lines.val.slice(1).entries()) {
    const between = x((line[0][0] + lines.val[i][lines.val[i].length - 1][0]) / 2);
    svg.append(draw("line", { class: "edited", x1: between, x2: between, y1: 8, y2: 156 }));
  }
  return [
    make("div", { class: "plot" }, svg),
    make(
      "figcaption",
      {},
      lines.train.length ? legend("train", "training") : null,
      lines.val.length ? legend("val", "validation") : null,
      lines.val.length > 1 ? "Dashes: its labels were edited." : null,
    ),
  ];
}

/** @type {(name: "loss" | "accuracy", yText: Format) => void} */
function drawCurves(name, yText) {
  const parts = curves(data[name], name, yText);
  if (parts.length) $(name).append(...parts);
  else $(name).remove();
}

function drawMetrics() {
  const { curves: all, total } = data.metrics;
  if (!all.length) return $("metrics").remove();
  const select = make(
    "select",
    { "aria-label": "Metric" },
    all.map(({ name }) => new Option(name)),
  );
  const plot = make("div");
  const show = () =>
    plot.replaceChildren(...curves(all[select.selectedIndex].points, all[select.selectedIndex].name, compact));
  select.onchange = show;
  show();
  $("metrics").append(select, plot);
  if (total > all.length)
    $("metrics").append(
      make("p", { class: "muted" }, `For ${count(total - all.length)} more, use sluice export --table metrics.`),
    );
}

/** @param {number} label Only this class is shown, unless it is negative. */
function drawMap(label) {
  if (!data.map.length) return $("map")?.remove();
  const widest = data.map.reduce((most, point) => Math.max(most, point[0]), 10) / 1000;
  const { svg, x, y } = axes(260, ticks(0, widest), ticks(0, 1), "variability");
  const canvas = make("canvas", { width: 1200, height: 780 });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(3, 3);
  const size = data.map.length > 3000 ? 1.4 : 3;
  for (const [flagged, name] of ["--train", "--flag"].entries()) {
    pen.fillStyle = getComputedStyle(document.body).getPropertyValue(name);
    pen.globalAlpha = flagged || size > 2 ? 0.7 : 0.25;
    for (const [variability, confidence, own, flag] of data.map) {
      if (flag === flagged && (label < 0 || own === label))
        pen.fillRect(x(variability / 1000) - size / 2, y(confidence / 1000) - size / 2, size, size);
    }
  }
  $("map").replaceChildren(
    $("map").children[0],
    make("div", { class: "plot" }, canvas, svg),
    make("figcaption", {}, legend("flag", "flagged"), "Height is the confidence in the label."),
  );
}

function drawConfusion() {
  if (!data.confusion) return $("confusion").remove();
  const { classes, rows, split } = data.confusion;
  const names = classes.map((c) => data.classes[c]);
  // Long names may differ anywhere, so they are given whole beside the rows, and by number above the columns.
  const numbered = names.some((name) => name.length > 11);
  $("confusion").classList.toggle("numbered", numbered);
  /** @type {(n: number, total: number, right: boolean, title: string) => HTMLElement} */
  const cell = (n, total, right, title) => {
    const strength = right ? (35 * n) / (total || 1) : Math.min(70, 150 * Math.sqrt(n / (total || 1)) - 3);
    const fill = `color-mix(in srgb, var(--${right ? "train" : "flag"}) ${Math.max(0, strength)}%, transparent)`;
    return make("td", { style: `background: ${fill}`, title }, n && classes.length <= 12 ? String(n) : "");
  };
  $("confusion").append(
    make(
      "table",
      {},
      make(
        "thead",
        {},
        make(
          "tr",
          {},
          make("th"),
          names.map((name, i) => make("th", { title: name }, numbered ? String(i + 1) : make("span", {}, name))),
        ),
      ),
      make(
        "tbody",
        {},
        rows.map((row, i) =>
          make(
            "tr",
            {},
            make("th", { title: names[i] }, numbered ? `${names[i]} · ${i + 1}` : names[i]),
            row.counts.map((n, j) => cell(n, row.total, i === j, `${names[i]} taken for ${names[j]}: ${n}`)),
          ),
        ),
      ),
    ),
    make(
      "figcaption",
      {},
      `Labels down, predictions across; last epoch of ${split === "val" ? `validation, on ${data.measured_on || "its labels"}` : "training"}.`,
      classes.length < data.classes.length ? ` The ${classes.length} classes with most mistakes.` : "",
    ),
  );
}

/** The classes that do worst come first, and those without a figure last. */
function drawByClass() {
  const rows = [...(summary.val_by_class ?? [])].sort((a, b) => Number(a.f1 ?? 2) - Number(b.f1 ?? 2));
  if (!rows.length) return $("by-class").remove();
  const columns = Object.keys(rows[0]).filter((name) => name !== "class");
  /** @type {(row: Figures, name: string) => string} */
  const cell = (row, name) => (name === "count" ? count(Number(row.count)) : (row[name]?.toFixed(3) ?? "–"));
  $("by-class").append(
    make(
      "div",
      { class: "scrolls" },
      make(
        "table",
        {},
        make(
          "thead",
          {},
          make(
            "tr",
            {},
            make("th"),
            columns.map((name) => make("th", {}, FIGURE_NAMES.get(name) ?? name)),
          ),
        ),
        make(
          "tbody",
          {},
          rows.map((row) =>
            make(
              "tr",
              {},
              make("th", {}, row.class),
              columns.map((name) => make("td", {}, cell(row, name))),
            ),
          ),
        ),
      ),
    ),
    make("figcaption", {}, `Last validation, on ${data.measured_on}; the lowest F1 first.`),
  );
}

function drawTime() {
  const phases = Object.entries(summary.cost?.seconds ?? {})
    .filter(([, s]) => s > 0)
    .sort((a, b) => b[1] - a[1]);
  if (!phases.length) return $("time").remove();
  const total = phases.reduce((sum, [, seconds]) => sum + seconds, 0);
  $("time").append(
    make(
      "div",
      { class: "bars" },
      phases.flatMap(([name, seconds]) => [
        make("span", {}, name),
        make("i", { style: `width: ${(100 * seconds) / phases[0][1]}%` }),
        make("span", { class: "muted", title: `${short(seconds)} s` }, `${((100 * seconds) / total).toFixed(1)}%`),
      ]),
    ),
  );
}

function drawOptimizations() {
  /** @type {Map<string, string[]>} */
  const groups = new Map([["active", []]]);
  for (const [name, status] of Object.entries(summary.optimizations ?? {}))
    groups.set(status, [...(groups.get(status) ?? []), name]);
  for (const [status, names] of groups) {
    $("optimizations").append(
      make("p", { class: "muted" }, names.length ? status : "None were active. Try --enable all."),
      make(
        "div",
        { class: status === "active" ? "chips active" : "chips" },
        names.map((name) => make("span", {}, name)),
      ),
    );
  }
}

function drawHeader() {
  document.title = `${data.name} · Sluice report`;
  $("name").textContent = data.name;
  $("about").textContent = [
    data.model,
    `${count(data.samples)} training samples`,
    summary.epochs && `${summary.epochs} epochs`,
    summary.device,
    summary.status,
  ]
    .filter(Boolean)
    .join(" · ");
  const { cost, train, val } = summary;
  /** @type {(name: string, value: Value | undefined, text: Format) => void} */
  const add = (name, value, text) => {
    if (value === null || value === undefined) return;
    $("figures").append(
      make("div", {}, make("dt", {}, name), make("dd", {}, typeof value === "number" ? text(value) : value)),
    );
  };
  add("Validation accuracy", val?.accuracy, (v) => `${(100 * v).toFixed(1)}%`);
  for (const [key, name] of FIGURE_NAMES) add(`Validation ${name}`, val?.[key], figure);
  add("Validation loss", val?.loss, compact);
  add("Training loss", train?.loss, compact);
  add("Per step", cost?.steps ? (1000 * cost.training_seconds) / cost.steps : null, (v) => `${short(v)} ms`);
  const [first] = data.lists;
  if (first.leading) add(`Flagged ${first.kind}`, first.no_verdict ? "no verdict" : first.flagged, count);
  add("Leaks", data.duplicates.leak_count || null, count);
  if (data.measured_on) $("measured").textContent = `Validation figures were measured on ${data.measured_on}.`;
  $("notes").append(...data.notes.map((note) => make("p", { class: "note" }, note)));
}

drawHeader();
drawCurves("loss", compact);
drawCurves("accuracy", (v) => `${short(100 * v)}%`);
drawMetrics();
drawTime();
drawConfusion();
drawByClass();
drawOptimizations();
