// Finding an incident, and activity by weekday and hour, in this browser's time zone.

import { ask } from "./api.js";
import { makeHead, setHead } from "./cards.js";
import { $, make, setList, setText, show } from "./dom.js";
import { now_s } from "./live.js";
import { openIncident } from "./playback.js";
import * as words from "./words.js";

const LIMIT = 100;
const DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const form = $("#search").elements;
let searches = 0;

function span() {
  show(form.day, form.days.value === "day");
  if (form.days.value !== "day") return { from_s: Math.round(now_s() - form.days.value * 86400) };
  const start = form.day.value ? new Date(`${form.day.value}T00:00`) : new Date(new Date().setHours(0, 0, 0, 0));
  return { from_s: start / 1000, until_s: new Date(start).setDate(start.getDate() + 1) / 1000 };
}

/** A square's area is its count, so the chart needs no colour. */
function drawActivity(quarters, graveOnly) {
  const counts = DAYS.map(() => Array(24).fill(0));
  for (const [time_s, alerts, warnings] of quarters) {
    const date = new Date(time_s * 1000);
    counts[(date.getDay() + 6) % 7][date.getHours()] += graveOnly ? warnings : alerts;
  }
  const [all, thing] = [counts.flat(), graveOnly ? "warning" : "alert"];
  const [most, total] = [Math.max(...all), all.reduce((sum, count) => sum + count)];
  const hour = (at) => String(at).padStart(2, "0");
  const named = (place) => `${DAYS[Math.floor(place / 24)]} ${hour(place % 24)}:00`;
  const cell = (count, place) => {
    const node = make("i", { title: `${named(place)}: ${words.counted(count, thing)}` });
    if (count) node.style.setProperty("--size", `${Math.max(Math.sqrt(count / most) * 100, 25)}%`);
    return node;
  };
  $("#activity").replaceChildren(
    ...DAYS.flatMap((name, row) => [make("span", {}, name), ...counts[row].map((count, at) => cell(count, row * 24 + at))]),
    make("span"),
    ...[0, 3, 6, 9, 12, 15, 18, 21].map((at) => make("span.hour", {}, hour(at))),
  );
  const note = `${words.counted(total, thing)}.${total > 1 ? ` The busiest hour is ${named(all.indexOf(most))}, with ${most}.` : ""}`;
  setText($("#activity-note"), ($("#activity").ariaLabel = note));
}

function setIncident(card, { tag, from_s, until_s, level, reason, actions }, fault) {
  const mark = words.lastMark(actions) ?? actions[0];
  setHead(card, fault ? "fault" : level, [
    words.joined(fault ? "Fault" : level, !fault && tag, `${words.day(from_s)}, ${words.clock(from_s)}`),
    words.firstSentence(reason),
    mark ? `${words.DONE[mark.verb]} by ${mark.by}` : "Nobody answered",
    until_s === null ? "Open" : words.length(until_s - from_s),
  ]);
}

export async function search() {
  const [turn, period, kind] = [++searches, span(), form.kind.value];
  const which = kind === "faults" ? { faults: true } : { level: kind };
  try {
    const [{ incidents }, { quarters }] = await Promise.all([
      ask(`incidents?${new URLSearchParams({ ...period, ...which, text: form.text.value, limit: LIMIT })}`),
      ask(`activity?${new URLSearchParams(period)}`),
    ]);
    if (turn !== searches) return;
    const makeCard = ({ alert_id }) => make("li.card.aside", {}, makeHead(() => openIncident(alert_id)));
    setList($("#incidents"), incidents, (found) => found.alert_id, makeCard, (card, found) => setIncident(card, found, kind === "faults"));
    const full = incidents.length === LIMIT ? `The newest ${LIMIT}. Narrow the search for others.` : "";
    setText($("#found"), incidents.length ? full : "This node's record has none.");
    drawActivity(quarters, kind === "warning");
  } catch (refusal) {
    $("#incidents").replaceChildren();
    setText($("#found"), `${refusal.message}.`);
  }
}

let typing;
$("#to-finder").addEventListener("click", search); // the incident may have been marked meanwhile
$("#search").onsubmit = (event) => event.preventDefault();
$("#search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, 200);
};
