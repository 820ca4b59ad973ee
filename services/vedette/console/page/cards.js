// The two shapes that every list is made of: a card's head, and a row.

import { make, setText, setTone } from "./dom.js";
import { setIcon } from "./icons.js";

export function makeHead(onclick) {
  const parts = ["symbol", "level", "title", "where", "when"].map((name) => make(`span.${name}`, { dir: "auto" }));
  return make("button.head", { onclick }, ...parts);
}

export function setHead(card, tone, texts) {
  const [symbol, ...parts] = card.firstChild.children;
  setTone(card, tone);
  setIcon(symbol, tone);
  texts.forEach((text, place) => setText(parts[place], text || ""));
}

export const makeRow = () => make("li", {}, make("span.symbol"), make("bdi.name"), make("span.fact"));

export function setRow(row, tone, name, fact) {
  setTone(row, tone);
  setIcon(row.children[0], tone);
  setText(row.children[1], name);
  setText(row.children[2], fact);
}
