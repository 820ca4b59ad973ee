// One incident, played on the map as this node recorded it. The headline stays live throughout.

import { ask, request } from "./api.js";
import { act } from "./deeds.js";
import { $, $$, make, setText, show, toast } from "./dom.js";
import { icon, setIcon } from "./icons.js";
import { live } from "./live.js";
import * as words from "./words.js";

const FRAME_S = 0.1;
const TRAIL_S = 30;
const SPEEDS = [1, 4, 16];
const slider = $("#moment");

let incident = null;
let timer = null;
let speed = 1;

const moment_s = () => incident.from_s + Number(slider.value);
const ownChanges = () => incident.changes.filter((change) => incident.alert_ids.includes(change.alert_id));

/** A row is time, position, velocity and sigma. */
function trackAt(track_id, rows, time_s) {
  const place = rows.findLastIndex((row) => row[0] <= time_s);
  if (place < 0 || time_s - rows[place][0] > 2 * incident.step_s) return [];
  const [from, to = from] = rows.slice(place, place + 2);
  const share = to === from ? 0 : (time_s - from[0]) / (to[0] - from[0]);
  const row = from.map((value, at) => value + share * (to[at] - value));
  const variance = row[7] ** 2 / 3;
  const trail = rows.slice(0, place + 1).filter(([at_s]) => at_s > time_s - TRAIL_S);
  return [{ track_id, position_m: row.slice(1, 4), velocity_mps: row.slice(4, 7), covariance_m2: [variance, 0, variance, variance], trail }];
}

/** What the map shows instead of the live picture, or null. */
export function playedScene() {
  if (!incident) return null;
  const time_s = moment_s();
  const tracks = Object.entries(incident.tracks).flatMap(([id, rows]) => trackAt(id, rows, time_s));
  const latest = new Map(incident.changes.filter((change) => change.time_s <= time_s).map((change) => [change.alert_id, change]));
  const alerts = [...latest.values()].filter(words.isOpen).map((change) => ({ ...change, subject: change.track_id, sensor_ids: [] }));
  const trails = new Map(tracks.map((track) => [track.track_id, track.trail]));
  const chosen = alerts.find((alert) => incident.alert_ids.includes(alert.alert_id));
  return { site: incident.site, picture: { tracks, bearings: [], pilots: [] }, trails, alerts, chosen };
}

function seek(offset_s) {
  slider.value = offset_s;
  setText($("#played"), (slider.ariaValueText = words.clock(moment_s())));
  const rows = $$("#story button");
  const now = rows.findLast((row) => row.time_s <= moment_s());
  for (const row of rows) row.classList.toggle("now", row === now);
  dispatchEvent(new Event("played"));
}

function setPlaying(playing) {
  clearInterval(timer);
  const next = () => (Number(slider.value) >= slider.max ? setPlaying(false) : seek(Number(slider.value) + FRAME_S * speed));
  timer = playing ? setInterval(next, FRAME_S * 1000) : null;
  setIcon($("#play"), playing ? "pause" : "play");
  $("#play").ariaLabel = playing ? "Pause" : "Play";
  setText($("#speed"), `${speed}×`);
}

export function togglePlaying() {
  if (!incident) return;
  if (!timer && Number(slider.value) >= slider.max) seek(0);
  setPlaying(!timer);
}

function drawStory() {
  const { alert_ids, from_s, until_s, caveats } = incident;
  const fault = alert_ids[0].startsWith("F");
  const changes = ownChanges().filter((change) => change.level !== "superseded");
  const events = [
    ...changes.map(({ time_s, level, reason }) => {
      const tone = level === "cleared" ? "ok" : fault ? "fault" : level;
      return { time_s, tone, symbol: tone, title: words.capital(tone === "fault" ? tone : level), text: reason };
    }),
    ...incident.actions.map(({ time_s, verb, by, note }) => ({ time_s, tone: "track", symbol: "user", title: `${words.DONE[verb]} by ${by}`, text: note })),
  ].sort((one, other) => one.time_s - other.time_s);
  setText($("#incident h2"), words.joined(fault ? "Fault" : `Incident ${incident.tag}`, words.day(events[0].time_s)));
  const untracked = !fault && !Object.keys(incident.tracks).length && "The record has no track of this time.";
  setText($("#incident > .quiet"), words.joined(alert_ids[0], ...caveats, untracked));
  const marked = !["unmark", undefined].includes(words.lastMark(incident.actions)?.verb);
  const verbs = fault ? ["note"] : marked ? ["note", "unmark"] : ["note", "friendly", "false_alarm"];
  for (const button of $$("#incident [data-verb]")) show(button, verbs.includes(button.dataset.verb));
  $("#story").replaceChildren(
    ...events.map(({ time_s, tone, symbol, title, text }) => {
      const said = make("span", {}, make("b", {}, title), make("small", { dir: "auto" }, text));
      const onclick = () => seek(time_s - from_s + FRAME_S);
      return make("li", { tone }, make("button", { time_s, onclick }, make("time", {}, words.clock(time_s)), icon(symbol), said));
    }),
  );
  $("#marks").replaceChildren(
    ...events.filter(({ time_s }) => time_s <= until_s).map(({ time_s, tone, symbol }) => {
      const mark = make("span", { tone }, icon(symbol));
      mark.style.left = `${(100 * (time_s - from_s)) / (until_s - from_s)}%`;
      return mark;
    }),
  );
  return events[0].time_s;
}

function setIncident(opened) {
  incident = opened;
  document.body.classList.toggle("playback", Boolean(opened));
  show($("#finder"), !opened);
  for (const part of $$("#incident, #player")) show(part, opened);
  setPlaying(false);
}

export async function openIncident(alert_id) {
  try {
    const again = incident?.alert_ids.includes(alert_id);
    const opened = await ask(`incidents/${encodeURIComponent(alert_id)}`);
    if ($("#history").hidden) return;
    setIncident(opened);
    if (!again) for (const scrolled of [$("#history"), window]) scrolled.scrollTo(0, 0);
    slider.max = (incident.until_s - incident.from_s).toFixed(1);
    const began_s = drawStory() - incident.from_s;
    seek(again ? Number(slider.value) : began_s + 1);
  } catch (refusal) {
    toast(`${refusal.message}.`);
  }
}

export function closeIncident() {
  setIncident(null);
  dispatchEvent(new Event("played"));
}

slider.oninput = () => seek(Number(slider.value));
$("#play").onclick = togglePlaying;
$("#to-finder").onclick = closeIncident;
$("#speed").onclick = () => {
  speed = SPEEDS[(SPEEDS.indexOf(speed) + 1) % SPEEDS.length];
  setPlaying(Boolean(timer));
};
for (const button of $$("#incident [data-verb]")) {
  button.onclick = () => {
    // A mark closes an alert that is still open, and the person must be told that.
    const [alert_id] = incident.alert_ids;
    act(live.alerts.get(alert_id) ?? { alert_id, tag: incident.tag }, button.dataset.verb);
  };
}
addEventListener("acted", () => incident && openIncident(incident.alert_ids[0]));

$("#evidence").onclick = async ({ currentTarget: button }) => {
  const [alert_id] = incident.alert_ids;
  button.disabled = true;
  button.lastChild.data = "Writing evidence…";
  try {
    const response = await request(`incidents/${encodeURIComponent(alert_id)}/evidence`, { patience_s: 900 });
    const href = URL.createObjectURL(await response.blob());
    make("a", { href, download: `${alert_id}.zip` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (refusal) {
    toast(`${refusal.message}.`);
  }
  button.disabled = false;
  button.lastChild.data = "Download evidence";
};
