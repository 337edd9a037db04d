// Curves and scatter plots, and choosing in them with the pointer.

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
/** @typedef {{ split: Split, lines: Line[], isOther: boolean }} Series A line ends where the labels were edited. */
/** @typedef {ReturnType<typeof axes>} Axes */

/** @type {(points: number[][], axis: number) => [number, number]} */
const extent = (points, axis) => [
  points.reduce((low, point) => Math.min(low, point[axis]), Infinity),
  points.reduce((high, point) => Math.max(high, point[axis]), -Infinity),
];

/** @type {(svg: SVGElement, event: MouseEvent) => DOMPoint} */
const pointIn = (svg, event) =>
  new DOMPoint(event.clientX, event.clientY).matrixTransform(
    /** @type {SVGSVGElement} */ (svg).getScreenCTM()?.inverse(),
  );

/**
 * `peaks` are drawn faintly behind the lines.
 * @type {(series: Series[], peaks: Line, yText: Format) => Axes}
 */
function linePlot(series, peaks, yText) {
  const all = [...series.flatMap(({ lines }) => lines.flat()), ...peaks];
  const { svg, x, y } = axes(190, ticks(0, extent(all, 0)[1]), ticks(...extent(all, 1)), "step", yText);
  /** @param {Line} line */
  const spelt = (line) => line.map(([a, b]) => `${x(a)},${y(b)}`).join(" ");
  if (peaks.length) svg.append(draw("path", { class: "peaks", style: colour("train"), d: `M${spelt(peaks)}` }));
  for (const { split, lines, isOther } of series) {
    const look = { style: colour(split), class: isOther ? "other" : "" };
    svg.append(...lines.map((line) => draw("polyline", { ...look, points: spelt(line) })));
    for (const [a, b] of lines.filter((line) => line.length <= 40).flat())
      svg.append(draw("circle", { ...look, cx: x(a), cy: y(b), r: 2.8 }, draw("title", {}, `step ${a}: ${yText(b)}`)));
    for (const [i, line] of isOther ? [] : lines.slice(1).entries()) {
      const between = x((line[0][0] + lines[i][lines[i].length - 1][0]) / 2);
      svg.append(draw("line", { class: "edited", x1: between, x2: between, y1: 8, y2: 156 }));
    }
  }
  return { svg, x, y };
}

/**
 * The pointer snaps to the highest peak near it.
 * @type {(plot: Axes, peaks: Line, onChosen: (step: number) => void) => void}
 */
function offerPeaks({ svg, x, y }, peaks, onChosen) {
  const ring = draw("circle", { class: "ring", r: 0 });
  const label = draw("text", { x: 384, y: 4, "text-anchor": "end" });
  /** @param {MouseEvent} event */
  const peakAt = (event) => {
    const at = pointIn(svg, event).x;
    const distance = (/** @type {number[]} */ [step]) => Math.max(4, Math.abs(x(step) - at));
    return [...peaks].sort((a, b) => distance(a) - distance(b) || b[1] - a[1])[0];
  };
  svg.append(ring, label);
  svg.classList.add("choosing");
  svg.onpointermove = (event) => {
    const [step, loss] = peakAt(event);
    filled(ring, { cx: x(step), cy: y(loss), r: 4.5 }, []);
    label.textContent = `step ${count(step)}: ${short(loss)}`;
  };
  svg.onpointerleave = () => {
    ring.setAttribute("r", "0");
    label.textContent = "";
  };
  svg.onpointerdown = (event) => event.button === 0 && onChosen(peakAt(event)[0]);
}

/**
 * Lets the reader drag out a rectangle.
 * @type {(plot: Axes, chosen: Interval[], onChosen: (xs: number[], ys: number[]) => void) => void}
 */
function offerRectangle({ svg, x, y }, chosen, onChosen) {
  const frame = draw("rect", { class: "chosen" });
  /** @type {(xs: number[], ys: number[]) => Element} */
  const show = ([a, b], [c, d]) =>
    filled(frame, { x: Math.min(a, b), y: Math.min(c, d), width: Math.abs(a - b), height: Math.abs(c - d) }, []);
  /** @type {(scale: (v: number) => number, places: number[]) => number[]} */
  const values = (scale, places) => places.map((at) => (at - scale(0)) / (scale(1) - scale(0))).sort((a, b) => a - b);
  /** @param {Interval} range */
  const ends = ({ from, to }) => [from ?? 0, to ?? 0];
  if (chosen.length) show(ends(chosen[0]).map(x), ends(chosen[1]).map(y));
  svg.append(frame);
  svg.classList.add("choosing");
  svg.onpointerdown = (down) => {
    const from = pointIn(svg, down);
    svg.setPointerCapture(down.pointerId);
    svg.onpointermove = (event) => show([from.x, pointIn(svg, event).x], [from.y, pointIn(svg, event).y]);
    svg.onpointerup = (event) => {
      const to = pointIn(svg, event);
      svg.onpointermove = null;
      svg.onpointerup = null;
      if (Math.hypot(to.x - from.x, to.y - from.y) > 3) onChosen(values(x, [from.x, to.x]), values(y, [from.y, to.y]));
    };
  };
}

/** @type {(points: MapPoint[], plot: Axes, colourOf: (point: MapPoint) => string) => HTMLElement} */
function scatterPlot(points, { svg, x, y }, colourOf) {
  const canvas = make("canvas", { width: 1200, height: 780 });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(3, 3);
  const size = points.length > 3000 ? 1.6 : 3;
  for (const point of [...points].sort((a, b) => a[3] - b[3])) {
    pen.fillStyle = colourOf(point);
    pen.globalAlpha = point[3] || size > 2 ? 0.7 : 0.35;
    pen.fillRect(x(point[0]) - size / 2, y(point[1]) - size / 2, size, size);
  }
  return make("div", { class: "plot" }, canvas, svg);
}
