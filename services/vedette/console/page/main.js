// Puts the page together: views, keys, the theme, and when each part is drawn.

import { answerAll, choose, chosenAlert, drawAlerts, step } from "./alerts.js";
import { act, DEEDS, verbsFor } from "./deeds.js";
import { $, $$, kept, make, say, setText, show } from "./dom.js";
import { drawHeadline, headlineAlert } from "./headline.js";
import { drawHealth } from "./health.js";
import { search } from "./history.js";
import { icon } from "./icons.js";
import { isLost, isRiskStale, live, now_s, watch } from "./live.js";
import { drawMap, fit, restyleMap, toggleLayer, whenChosen } from "./map.js";
import { closeIncident, playedScene, togglePlaying } from "./playback.js";
import { isLetIn } from "./session.js";
import { sound, toggleSound } from "./sound.js";
import { byUrgency, clock, isGrave, needsAnswer } from "./words.js";

const TICK_MS = 250;
const BUSY_MS = 15_000; // an unanswered warning takes the page back to live, unless it is in use
const IDLE_MS = 300_000; // and so does being left alone

let alerts = [];
let touched_ms = -Infinity;

function drawScene() {
  const { site, picture, trails, health, risk } = live;
  const riskStale = risk && isRiskStale();
  if (site) drawMap(playedScene() ?? { site, picture, trails, health, risk, riskStale, alerts, chosen: chosenAlert() });
}

function drawWords() {
  alerts = [...live.alerts.values()].sort(byUrgency);
  if (sound(alerts, Boolean(live.beat) && isLost()).some(isGrave)) {
    choose(null);
    if (performance.now() - touched_ms > BUSY_MS) scrollTo(0, 0); // a phone's map may be out of sight
  }
  const warned = alerts.some((alert) => isGrave(alert) && needsAnswer(alert));
  if (performance.now() - touched_ms > (warned ? BUSY_MS : IDLE_MS)) {
    $("#guide").close();
    if (document.body.dataset.view !== "alerts") setView("alerts");
  }
  drawAlerts(alerts);
  drawHeadline(alerts, listedChoice());
  drawHealth();
  setText($("#clock"), clock(now_s()));
  say($("#caption"), !isLost() && live.beat?.caption);
}

function changed(types) {
  if (types.has("site")) {
    setText($("#site-name"), live.site.name);
    setText($("#node-name"), `node ${live.site.node_id}`);
  }
  // A hidden tab's timers are slowed, but its socket is not, and it must still sound.
  if (types.has("alert") || types.has("site") || (document.hidden && types.has("beat"))) drawWords();
  drawScene();
}

function setView(name) {
  document.body.dataset.view = name;
  for (const view of $$(".view")) show(view, view.id === name);
  for (const tab of $$("nav button")) tab.ariaCurrent = tab.dataset.view === name;
  closeIncident();
  if (name === "history") search();
  drawHealth();
}

const darkness = matchMedia("(prefers-color-scheme: dark)");
function setTheme(theme = kept.get("theme") ?? (darkness.matches ? "night" : "day")) {
  document.documentElement.dataset.theme = theme;
  restyleMap();
}

function toggleTheme() {
  kept.set("theme", document.documentElement.dataset.theme === "day" ? "night" : "day");
  setTheme();
}

/** Away from the list, the headline's is the only alert in sight. */
const listedChoice = () => (document.body.dataset.view === "alerts" ? chosenAlert() : null);

function actOnChosen(verb) {
  const alert = listedChoice() ?? headlineAlert();
  if (alert && verbsFor(alert).includes(verb)) act(alert, verb);
}

const KEYS = [
  ...Object.entries(DEEDS).filter(([, { key }]) => key).map(([verb, { key, confirm, label }]) => [key, confirm ?? label, () => actOnChosen(verb)]),
  ["shift a", "Acknowledge all", answerAll],
  ["j", "Next alert", () => step(1)],
  ["k", "Previous alert", () => step(-1)],
  ...["alerts", "health", "history"].map((name, place) => [`${place + 1}`, `Show ${name}`, () => setView(name)]),
  ["0", "Show the whole site", fit],
  ["r", "Risk map", () => live.risk && toggleLayer("risk")],
  ["q", "Play or pause", togglePlaying],
  ["m", "Mute for ten minutes", toggleSound],
  ["d", "Day or night", toggleTheme],
  ["?", "This guide", () => $("#guide").showModal()],
];
const SYMBOLS = {
  response: "Response: a confirmed threat, well located",
  warning: "Warning: in a zone, or about to be",
  advisory: "Advisory: in the air, and not explained",
  fault: "Fault: part of the system is not working",
  friend: "A friendly flight",
  bird: "A bird",
  aircraft: "A crewed aircraft",
  track: "A track with no alert",
  find: "Where a scout found something",
  pilot: "Where a broadcast puts its pilot",
};

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=range]), select") || $("dialog[open]");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const pressed = (event.shiftKey && /^[a-z]$/i.test(event.key) ? "shift " : "") + event.key.toLowerCase();
  const [, , run] = KEYS.find(([key]) => key === pressed) ?? [];
  if (run) event.preventDefault();
  run?.();
});
for (const type of ["pointerdown", "click", "keydown", "wheel"]) addEventListener(type, () => (touched_ms = performance.now()), true);
addEventListener("played", drawScene);
addEventListener("chosen", () => {
  drawAlerts(alerts);
  drawScene();
});
whenChosen((id) => {
  if (playedScene()) return;
  setView("alerts");
  choose(id);
  $("#alert-list .chosen")?.scrollIntoView({ block: "nearest" });
});
darkness.onchange = () => setTheme();
$("#theme").onclick = toggleTheme;
$("#help").onclick = () => $("#guide").showModal();
$("#answer").onclick = () => act(headlineAlert(), "ack");
$("#to-live").onclick = () => setView("alerts");
for (const tab of $$("nav button")) tab.onclick = () => setView(tab.dataset.view);
for (const node of $$("[data-icon]")) node.prepend(icon(node.dataset.icon));
for (const [key, label] of KEYS) $("#keys").append(make("dt", {}, make("kbd", {}, key.toUpperCase())), make("dd", {}, label));
for (const [name, label] of Object.entries(SYMBOLS)) $("#symbols").append(make("dt", { tone: name }, icon(name)), make("dd", {}, label));
$("#symbols").append(make("dt.unwatched"), make("dd", {}, "Not watched, or coverage that a fault has taken"));
$("#symbols").append(make("dt"), make("dd.quiet", {}, "An arrow reaches five seconds ahead. A trail is the last 30 seconds. A shaded ellipse is the track's 95% uncertainty."));

setTheme();
setView("alerts");
watch(changed, isLetIn);
setInterval(drawWords, TICK_MS);
