// Each node, sensor, clock, link, service and output.

import { makeRow, setRow } from "./cards.js";
import { $, make, setList, setText, setTone, show } from "./dom.js";
import { icon } from "./icons.js";
import { isCutOff, live } from "./live.js";
import { joined } from "./words.js";

const MAX_LINKS = 200;
const STATES = { ok: "Working", degraded: "Needs attention", down: "Cannot be reached", unknown: "Unknown" };
const LINKS = { ok: "Up", thin: "Too thin for all scans", down: "Down", unknown: "Unknown" };

/** Once the page is cut off, it knows nothing. */
const known = (state) => (isCutOff() ? "unknown" : state);
const toneOf = (state) => ({ ok: "ok", unknown: "unknown" })[known(state)] ?? "fault";

/** How many work, and how many there are. */
export function totalsOf({ nodes, links }) {
  const count = (states) => [states.filter((state) => known(state) === "ok").length, states.length];
  return {
    Nodes: count(nodes.map((node) => node.state)),
    Sensors: count(nodes.flatMap((node) => node.sensors.map((sensor) => sensor.state))),
    Links: count(links.map((link) => link.state)),
    Clocks: count(nodes.map((node) => node.clock)),
  };
}

function clockOf({ clock, clock_ahead_s }) {
  if (known(clock) === "unknown") return "Clock unknown";
  const off_s = Math.abs(clock_ahead_s);
  const off = `${off_s < 1 ? `${Math.round(off_s * 1000)} ms` : `${off_s.toFixed(1)} s`} ${clock_ahead_s > 0 ? "ahead" : "behind"}`;
  return clock === "wrong" ? `Clock wrong: ${off}` : `Clock ${off_s ? off : "in step"}`;
}

const makeChip = (name, state) =>
  make("li", { tone: toneOf(state) }, icon(toneOf(state)), state === "ok" ? name : `${name}: ${state}`);

function makeNode(node) {
  const here = node.node_id === live.site.node_id;
  const problems = [...node.problems, ...node.sensors.filter((s) => s.problem).map((s) => `${s.sensor_id}: ${s.problem}`)];
  const state = joined(STATES[known(node.state)], here && "this node");
  return make(
    "li.card",
    { tone: toneOf(node.state) },
    make("header", {}, icon(toneOf(node.state)), make("b", {}, node.node_id), state, make("span.quiet", {}, clockOf(node))),
    make("ul.chips", {}, ...node.sensors.map((sensor) => makeChip(sensor.sensor_id, sensor.state))),
    ...problems.map((problem) => make("p", {}, problem)),
  );
}

function setLink(row, { ends, state, round_trip_s, loss }) {
  const measured = round_trip_s !== null && !isCutOff();
  const figures = measured ? [`${(round_trip_s * 1000).toFixed(1)} ms`, `${Math.round(loss * 100)}% lost`] : [];
  setRow(row, toneOf(state), ends.join(" – "), joined(...figures, LINKS[known(state)]));
}

export function drawHealth() {
  if (!live.health) return;
  const { nodes, links, services, outputs } = live.health;
  const totals = Object.entries(totalsOf(live.health));
  const sound = (node) => node.state === "ok" && node.sensors.every((sensor) => sensor.state === "ok");
  const faults = nodes.filter((node) => !sound(node)).length || links.filter((link) => link.state !== "ok").length;
  setText($("#fault-count"), isCutOff() ? "?" : String(faults + outputs.filter((output) => output.problem).length || ""));
  setTone($("#fault-count"), "fault");
  if ($("#health").hidden) return;
  // What is drawn from a value is made anew when the value changes.
  const keyOf = (value) => JSON.stringify([value, isCutOff()]);
  const worstFirst = (things, isSound) => [...things].sort((one, other) => isSound(one) - isSound(other));
  setList($("#totals"), totals, keyOf, ([name, [working, all]]) => {
    const tone = toneOf(working === all ? "ok" : "failed");
    return make("div", { tone }, make("dt", {}, icon(tone), name), make("dd", {}, `${working} of ${all}`));
  });
  setList($("#nodes"), worstFirst(nodes, sound), keyOf, makeNode);
  show($("#links-title"), links.length);
  const shown = worstFirst(links, (link) => link.state === "ok").slice(0, MAX_LINKS);
  setList($("#links"), shown, (link) => link.ends.join(), makeRow, setLink);
  setList($("#services"), [...services, ...outputs], keyOf, (part) => makeChip(part.service ?? part.name, part.state));
}
