// Paths on a grid of 24. The page and the map draw the same ones.

const CIRCLE = "M12 1.5a10.5 10.5 0 1 0 0 21a10.5 10.5 0 0 0 0-21z";
const SQUARE = "M6 2h12a4 4 0 0 1 4 4v12a4 4 0 0 1-4 4H6a4 4 0 0 1-4-4V6a4 4 0 0 1 4-4z";
const SHIELD = "M12 1l9.5 3.5v7c0 5.5-4 9.5-9.5 11.5c-5.5-2-9.5-6-9.5-11.5v-7z";
const TICK = "M7.5 12.3l3 3l6-6.3";
const SPEAKER = "M4 9.5v5h3.5l4.5 4v-13l-4.5 4z";

/** Each has an outline of its own, which is filled, and a mark on it. */
export const SYMBOLS = {
  response: ["M7.3 .7h9.4l6.6 6.6v9.4l-6.6 6.6H7.3L.7 16.7V7.3z", "M9.3 6.5v7m0 4v.1M14.7 6.5v7m0 4v.1"],
  warning: ["M10.4 1.9a1.85 1.85 0 0 1 3.2 0l10 17.5a1.85 1.85 0 0 1-1.6 2.8H2a1.85 1.85 0 0 1-1.6-2.8z", "M12 8.3v6m0 3.7v.1"],
  advisory: [CIRCLE, "M12 11v6m0-9.7v.1"],
  fault: [SQUARE, "M8.3 8.3l7.4 7.4m0-7.4l-7.4 7.4"],
  lost: [CIRCLE, "M7 12h10"],
  ok: [CIRCLE, TICK],
  unknown: [CIRCLE, "M9.3 9.5a2.7 2.7 0 1 1 4 2.4c-.9.5-1.3 1-1.3 2m0 3.2v.1"],
  friend: [SHIELD, TICK],
  bird: ["M0 9c5-3 9.5-1.5 12 3c2.5-4.5 7-6 12-3c-5.5-.5-9.5 2.5-12 9c-2.5-6.5-6.5-9.5-12-9z", ""],
  aircraft: ["M12 1l1.6 2.5V9l9 5.5v2.3l-9-2.8v5l2.6 2v1.7L12 21.6l-4.2 1.1V21l2.6-2v-5l-9 2.8v-2.3l9-5.5V3.5z", ""],
  track: ["M12 6.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11z", ""],
  find: ["M12 .5L23.5 12L12 23.5L.5 12z", "M12 7.5v5m0 3.7v.1"],
  pilot: ["M12 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM3.5 22a8.5 8.5 0 0 1 17 0z", ""],
};

const LINES = {
  sound: `${SPEAKER}M15.5 9a4 4 0 0 1 0 6m2.8-8.8a8 8 0 0 1 0 11.6`,
  muted: `${SPEAKER}M16 9.5l5 5m0-5l-5 5`,
  user: "M12 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8M5 20.5a7 6 0 0 1 14 0",
  theme: "M20 14.5A8.5 8.5 0 1 1 9.5 4a7 7 0 0 0 10.5 10.5",
  help: "M12 2.5a9.5 9.5 0 1 0 0 19a9.5 9.5 0 0 0 0-19M9.3 9.5a2.7 2.7 0 1 1 4 2.4c-.9.5-1.3 1-1.3 2m0 3.2v.1",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  fit: "M4 9V4h5m6 0h5v5m0 6v5h-5m-6 0H4v-5m8-3v.1",
  north: "M12 3l7 18l-7-4.5L5 21z",
  back: "M14.5 5l-7 7l7 7",
  download: "M12 4v11m-5-4.5l5 5l5-5M5 20h14",
  play: "M8 5v14l11-7z",
  pause: "M8.5 5v14m7-14v14",
};

export function icon(name) {
  const make = (tag, attributes) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
    return node;
  };
  const svg = make("svg", { viewBox: "0 0 24 24", class: "icon", "aria-hidden": "true" });
  const [shape, mark] = SYMBOLS[name] ?? [null, LINES[name]];
  if (shape) svg.append(make("path", { d: shape, class: "shape" }));
  svg.append(make("path", { d: mark }));
  return svg;
}

export function setIcon(holder, name) {
  if (holder.dataset.shown === name) return;
  holder.dataset.shown = name;
  holder.replaceChildren(icon(name));
}
