// A chat as the model gets it, with each token of its answers shaded by its loss.

/**
 * @typedef {object} Piece A token of an answer, or else a stretch of the prompt.
 * @property {string} text
 * @property {number} [loss]
 * @property {string} [expected] The likeliest token, if that was another.
 * @property {number} [probability] Its probability.
 * @property {number} [surprise] The loss beyond what the model itself expected there.
 * @property {boolean} [is_omitted] The answer seems to leave it out.
 */

/** @typedef {{ tokens?: Piece[], has_prompt?: boolean }} ShadedChat What token_text.cpp adds to a card. */

/** @param {string} token */
const spellToken = (token) => (token.trim() || token.replaceAll(" ", "␣")).replaceAll("\n", "↵");

/** @type {(piece: Piece, isCorrected: boolean) => (Element | null)[]} */
function drawPiece({ text, loss, expected, probability, is_omitted }, isCorrected) {
  if (is_omitted) return [make("mark", { title: "The answer seems to leave this out" }, text)];
  if (loss === undefined) return [make("span", { class: "muted" }, text)];
  const chance = probability === undefined ? "" : `, at ${Math.round(100 * probability)}%`;
  const title = `loss ${loss}${expected === undefined ? "" : `; expected ${JSON.stringify(expected)}${chance}`}`;
  const token = make("span", { class: "token", title }, text.replaceAll("\n", "↵\n"));
  token.style.setProperty("--shade", `${Math.min(7 * loss, 70)}%`);
  return [token, isCorrected ? make("ins", { title }, spellToken(expected ?? "")) : null];
}

/** @type {(subject: Subject & ShadedChat) => Drawn | null} */
function drawChat({ tokens, has_prompt, fields = [] }) {
  if (!tokens) return null;
  const surprising = tokens
    .filter(({ surprise = 0 }) => surprise >= 2)
    .sort((a, b) => Number(b.surprise) - Number(a.surprise))
    .slice(0, 2 + Math.floor(tokens.length / 50));
  const pieces = tokens.flatMap((piece) => drawPiece(piece, surprising.includes(piece)));
  const drawn = has_prompt ? ["prompt", "answer", "system"] : ["answer"];
  const node = make("div", { class: "chat" }, pieces);
  // A long prompt would hide the answer.
  requestAnimationFrame(() => {
    const first = node.querySelector(".token");
    if (first instanceof HTMLElement) node.scrollTop = first.offsetTop - node.clientHeight / 2;
  });
  return { node, fields: fields.filter(([name]) => !drawn.includes(name)) };
}

taskCards.chat = {
  draw: drawChat,
  notice: () =>
    "The redder a token, the higher its loss. What the model expected instead is green, and any token tells it " +
    "when you point at it. Yellow is a part of the prompt that the answer seems to leave out.",
};
