// A photo with labels and predictions over it, on which the reader can drag out a box.

/** @type {Record<string, string>} */
const ISSUE_NAMES = { class: "wrong class", box: "bad box", spurious: "spurious", missing: "missing" };

/** @type {(place: number[], kind: string, ...children: Element[]) => Element} */
const drawBox = ([x, y, width, height], kind, ...children) =>
  draw("rect", { x, y, width, height, class: kind }, children);

/**
 * @typedef {object} DrawnPhoto
 * @property {Element} node
 * @property {(box: string | null) => void} showMarked Takes a value that ends in "x y width height".
 */

/**
 * @param {Subject} subject It must have a picture and its window.
 * @param {((box: string) => void) | null} onDrawn
 * @returns {DrawnPhoto}
 */
function drawPhoto({ picture = "", window: area = [], boxes = [], sample }, onDrawn) {
  const [x, y, width, height] = area;
  const marked = drawBox([0, 0, 0, 0], "marked");
  const node = /** @type {SVGSVGElement} */ (
    draw(
      "svg",
      { viewBox: area.join(" "), class: onDrawn ? "photo drawable" : "photo", role: "img", "aria-label": sample },
      draw(
        "svg",
        { x, y, width, height, viewBox: area.join(" ") },
        draw("image", { href: picture, x, y, width, height, preserveAspectRatio: "none" }),
        boxes.map(({ place, label, kind }) =>
          drawBox(
            place,
            kind,
            draw("title", {}, `${kind === "prediction" ? "predicted" : "labelled"} ${data.classes[label]}`),
          ),
        ),
        marked,
      ),
    )
  );
  /** @type {DrawnPhoto["showMarked"]} */
  const showBox = (box) => {
    const numbers = (box ?? "0 0 0 0").split(" ").slice(-4);
    for (const [i, name] of ["x", "y", "width", "height"].entries()) marked.setAttribute(name, numbers[i]);
  };
  /** @type {string | null} */
  let standing = null;
  /** @type {DrawnPhoto["showMarked"]} */
  const showMarked = (box) => {
    standing = box;
    showBox(box);
  };
  /** @param {PointerEvent} event */
  const pointOf = (event) => {
    const point = pointIn(node, event);
    return [Math.min(Math.max(point.x, x), x + width), Math.min(Math.max(point.y, y), y + height)];
  };
  node.onpointerdown = (down) => {
    if (!onDrawn || down.button !== 0 || down.pointerType === "touch") return;
    const from = pointOf(down);
    /** @type {(event: PointerEvent) => number[]} */
    const boxTo = (event) => {
      const to = pointOf(event);
      const place = [...from.map((v, i) => Math.min(v, to[i])), ...from.map((v, i) => Math.abs(v - to[i]))];
      return place.map((value) => Math.round(10 * value) / 10);
    };
    node.setPointerCapture(down.pointerId);
    node.onpointermove = (event) => showBox(boxTo(event).join(" "));
    node.onpointerup = (event) => {
      node.onpointermove = null;
      node.onpointerup = null;
      const box = boxTo(event);
      // A mere click is no box.
      if (Math.min(box[2], box[3]) > Math.max(1, width / 50)) onDrawn(box.join(" "));
      else showBox(standing);
    };
  };
  return { node, showMarked };
}
