// The risk map: each cell's risk or age, hatching where nothing watches, and suggested patrols.

import { $, $$, setText, show } from "./dom.js";
import { isRiskStale } from "./live.js";
import { joined, length } from "./words.js";

const OLDEST_S = 600;
const AGE_SHADE = 0.45; // lighter than a risk, since most of a wide map is old

const isWatched = (risk, cell) => risk.watched[cell] && !isRiskStale();

/** One pixel for each cell, stretched over the map. */
function drawCells(pen, risk, colour, alphaOf) {
  const [width, height] = [risk.columns, risk.risk.length / risk.columns];
  const ink = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
  const image = ink.createImageData(width, height);
  risk.risk.forEach((_, cell) => {
    const row = height - 1 - Math.floor(cell / width);
    image.data.set([...colour, 255 * alphaOf(cell)], 4 * (row * width + (cell % width)));
  });
  ink.putImageData(image, 0, 0);
  const [left, bottom] = pen.view.at([risk.west_m, risk.south_m]);
  const [right, top] = pen.view.at([risk.west_m + width * risk.cell_m, risk.south_m + height * risk.cell_m]);
  pen.ink.imageSmoothingEnabled = false;
  pen.ink.drawImage(ink.canvas, left, top, right - left, bottom - top);
  pen.ink.imageSmoothingEnabled = true;
}

/** It must be the first thing on its canvas. */
export function drawRisk(pen, risk, byAge) {
  drawCells(pen, risk, [0, 0, 0], (cell) => !isWatched(risk, cell));
  pen.ink.globalCompositeOperation = "source-in";
  pen.fill(new Path2D(`M0 0H${pen.view.width}V${pen.view.height}H0z`), pen.hatch("quiet"), 0.55);
  pen.ink.globalCompositeOperation = "destination-over";
  const share = (cell) => (byAge ? Math.min((risk.age_s[cell] ?? OLDEST_S) / OLDEST_S, 1) * AGE_SHADE : risk.risk[cell] ** 1.5);
  drawCells(pen, risk, pen.colour(byAge ? "stale" : "heat").split(" ").map(Number), (cell) => 0.8 * share(cell));
  pen.ink.globalCompositeOperation = "source-over";
  for (const { scout_id, kind, waypoints_m, duration_s } of risk.patrols.filter((patrol) => patrol.waypoints_m.length)) {
    pen.stroke(pen.line(waypoints_m), "map", 4, 0.7);
    pen.stroke(pen.line(waypoints_m), "friend", 2, 1, kind === "aerial" ? [9, 5] : [2, 4]);
    pen.fill(pen.circle(waypoints_m[0], (4 * pen.unit) / pen.view.perMetre), "friend");
    pen.label([`Suggested for ${scout_id}`, joined(kind, length(duration_s))], pen.view.at(waypoints_m.at(-1)), "friend");
  }
}

export function drawRiskKey(risk, layers) {
  for (const button of $$("[data-layer=risk], [data-layer=age]")) show(button, risk);
  show($("#risk-key"), risk && (layers.risk || layers.age));
  if ($("#risk-key").hidden) return;
  const texts = layers.age ? ["Since anything looked", "just now", `${length(OLDEST_S)} or never`] : ["Chance that a drone is there", "low", "high"];
  $$("#risk-key b, #risk-key span").forEach((node, place) => setText(node, texts[place]));
  $("#risk-key").style.setProperty("--ramp", `var(--${layers.age ? "stale" : "heat"})`);
  $("#risk-key").style.setProperty("--most", layers.age ? 0.8 * AGE_SHADE : 0.8);
  show($("#routes"), risk.patrols.length);
}

export function riskAt(risk, [east_m, north_m]) {
  const [column, row] = [east_m - risk.west_m, north_m - risk.south_m].map((m) => Math.floor(m / risk.cell_m));
  const cell = row * risk.columns + column;
  if (column < 0 || column >= risk.columns || !(cell in risk.risk)) return "";
  const looked = risk.age_s[cell] === null ? "Never looked at" : `Looked at ${length(risk.age_s[cell])} ago`;
  return `${isWatched(risk, cell) ? "Watched" : "Not watched"}, risk ${Math.round(risk.risk[cell] * 100) || "under 1"}%\n${looked}`;
}
