// What moves: tracks with their trails, headings and uncertainty, bearings, pilots and finds.

import { outlineOf, sensorsOf } from "./ground.js";
import { now_s } from "./live.js";
import * as words from "./words.js";

const AHEAD_S = 5;
const MAX_LABELS = 24;
const FEW = 4; // tracks, among which an alert gets its label even where that covers something
const NARROW = 500; // pixels. On such a map, it would cover a graver one
const CROWD = 40; // tracks, over which trails are short
const SIGMAS = 2.45; // an ellipse that holds 95%
const ORDER = ["response", "warning", "advisory", "friend", "aircraft", "bird", "track"];
const TONES = { warning: "warning-ink", response: "response-ink", advisory: "advisory", friend: "friend" };

/** Each track with its alert and symbol, gravest first. */
function marksOf({ picture, alerts, chosen }) {
  const bySubject = new Map(alerts.map((alert) => [alert.subject, alert]));
  const tracked = new Set(picture.tracks.map((track) => track.track_id));
  const lastSeen = alerts.filter((alert) => alert.position_m && words.isOpen(alert) && !tracked.has(alert.subject));
  const marks = [...picture.tracks, ...lastSeen].map((track) => {
    const alert = bySubject.get(track.track_id ?? track.subject);
    const [symbol, name] = alert ? [words.toneOf(alert), nameOf(alert, track)] : words.kindOf(track);
    const rank = alert && alert === chosen ? -1 : ORDER.indexOf(symbol);
    return { track, alert, symbol, name, rank, tone: TONES[symbol] ?? "neutral", gone: !track.track_id };
  });
  return marks.sort((one, other) => one.rank - other.rank);
}

function nameOf(alert, track) {
  const marked = { hostile: "Hostile", friendly: "Friendly", false_alarm: "False alarm" }[alert.verdict];
  const kind = track.class === "unknown" ? "Possible drone" : words.capital(track.class ?? "");
  return words.joined(alert.tag, marked ?? (track.track_id ? kind : "Last seen"));
}

function drawBearings(pen, { site, picture, alerts, chosen }, marks) {
  const sensors = new Map(sensorsOf(site).map((sensor) => [sensor.sensor_id, sensor]));
  const told = alerts.filter((alert) => words.isOpen(alert) && sensors.has(alert.direction?.sensor_id));
  for (const [{ sensor_id, azimuth_deg }, alert] of [...picture.bearings.map((b) => [b]), ...told.map((a) => [a.direction, a])]) {
    const { position_m, max_range_m } = sensors.get(sensor_id);
    const tone = alert ? "advisory" : "neutral";
    const along = (m) => [position_m[0] + m * Math.sin((azimuth_deg * Math.PI) / 180), position_m[1] + m * Math.cos((azimuth_deg * Math.PI) / 180)];
    const near_m = Math.min(max_range_m, (150 * pen.unit) / pen.view.perMetre);
    const path = azimuth_deg === null ? pen.circle(position_m, near_m / 3) : pen.line([position_m, along(max_range_m)]);
    pen.stroke(path, tone, alert ? 2 : 1, alert ? 0.9 : 0.5, [10, 6]);
    const at = pen.view.at(azimuth_deg === null ? position_m : along(near_m));
    if (alert) pen.label([`${alert.tag} · ${azimuth_deg === null ? "Sensed nearby" : "Bearing only"}`, "distance unknown"], at, tone);
  }
  // Which sensors say so, for the alert in hand.
  const mark = chosen && marks.find((each) => each.alert === chosen && !each.gone);
  if (!mark) return;
  const rays = new Path2D();
  for (const id of chosen.sensor_ids) if (sensors.has(id)) pen.line([sensors.get(id).position_m, mark.track.position_m], rays);
  pen.stroke(rays, mark.tone, 0.8, 0.3);
}

function ellipse(pen, { position_m, covariance_m2: [ee, en, nn] }, path) {
  const [x, y] = pen.view.at(position_m);
  const spread = Math.hypot((ee - nn) / 2, en);
  const [major, minor] = [1, -1].map((sign) => SIGMAS * pen.view.perMetre * Math.sqrt(Math.max((ee + nn) / 2 + sign * spread, 0)));
  if (major < 6) return;
  const turn = -Math.atan2(2 * en, ee - nn) / 2;
  path.moveTo(x + major * Math.cos(turn), y + major * Math.sin(turn));
  path.ellipse(x, y, major, Math.max(minor, 1), turn, 0, 2 * Math.PI);
}

function arrow(pen, { position_m, velocity_mps }, path, reserve) {
  if (Math.hypot(velocity_mps[0], velocity_mps[1]) < 1.5) return;
  const [x, y] = pen.view.at(position_m);
  const turn = Math.atan2(-velocity_mps[1], velocity_mps[0]);
  const reach = Math.max(Math.hypot(velocity_mps[0], velocity_mps[1]) * AHEAD_S * pen.view.perMetre, 26 * pen.unit);
  const [tipX, tipY] = [x + reach * Math.cos(turn), y + reach * Math.sin(turn)];
  const barb = (side) => [tipX - 8 * pen.unit * Math.cos(turn + side), tipY - 8 * pen.unit * Math.sin(turn + side)];
  if (reserve) for (const share of [0.6, 1]) pen.reserve([x + share * (tipX - x), y + share * (tipY - y)], 10);
  path.moveTo(x, y);
  path.lineTo(tipX, tipY);
  path.moveTo(...barb(0.5));
  path.lineTo(tipX, tipY);
  path.lineTo(...barb(-0.5));
}

/** One path for each colour and part, so that a swarm costs few strokes. */
function drawMotion(pen, marks, trails) {
  for (const tone of new Set(marks.map((mark) => mark.tone))) {
    const [old, recent, blur, heading] = [0, 1, 2, 3].map(() => new Path2D());
    for (const { track, rank } of marks.filter((mark) => mark.tone === tone && !mark.gone)) {
      const places_m = [...(trails.get(track.track_id) ?? []).map((row) => [row[1], row[2]]), track.position_m];
      if (marks.length <= CROWD || rank < 0) pen.line(places_m.slice(0, -11), old);
      pen.line(places_m.slice(-12), recent);
      ellipse(pen, track, blur);
      arrow(pen, track, heading, marks.length <= CROWD);
    }
    const thin = marks.length > CROWD;
    pen.stroke(old, tone, 2, 0.3);
    pen.stroke(recent, tone, thin ? 1 : 2.4, 0.6);
    pen.fill(blur, tone, 0.13);
    pen.stroke(blur, tone, 1, 0.6);
    pen.stroke(heading, tone, thin ? 1 : 1.8, 0.95);
  }
}

/** An alert that is off the screen is held at its edge; in a crowd, only a grave one. */
function placeOf(pen, { track, alert, rank }, crowded) {
  const { width, height } = pen.view;
  const [x, y] = pen.view.at(track.position_m);
  const over = Math.max(Math.abs(x - width / 2) / (width / 2 - 18 * pen.unit), Math.abs(y - height / 2) / (height / 2 - 18 * pen.unit));
  if (over <= 1 || !alert || !words.isOpen(alert) || (crowded && rank >= ORDER.indexOf("advisory"))) return { at: [x, y], off: false };
  return { at: [width / 2 + (x - width / 2) / over, height / 2 + (y - height / 2) / over], off: true };
}

function drawPilots(pen, pilots) {
  for (const { identity, position_m, mark } of pilots) {
    pen.symbol("pilot", mark?.tone ?? "neutral", pen.view.at(position_m), 17);
    pen.label(["Pilot, as broadcast", identity], pen.view.at(position_m), mark?.tone ?? "neutral");
  }
}

/** On every layer: under a quiet sensor, a scout's find soon fades from the risk map. */
function drawFinds(pen, finds) {
  [...finds].sort((one, other) => other.time_s - one.time_s).forEach(({ scout_id, time_s, position_m }, place) => {
    pen.symbol("find", "advisory", pen.view.at(position_m), 19);
    if (place < FEW) pen.label([`Found by ${scout_id}`, `${words.length(now_s() - time_s)} ago`], pen.view.at(position_m), "advisory");
  });
}

/** Returns the marks, each with its place on the screen. */
export function drawSky(pen, scene) {
  const marks = marksOf(scene).map((mark, _, all) => Object.assign(mark, placeOf(pen, mark, all.length > CROWD)));
  for (const zone of scene.site.zones) {
    const levels = scene.alerts.filter((alert) => words.isGrave(alert) && alert.zone === zone.name).map((alert) => alert.level);
    if (levels.length) pen.stroke(outlineOf(pen, zone), TONES[levels.includes("response") ? "response" : "warning"], 3.2);
  }
  for (const mark of marks.slice(0, MAX_LABELS * 4)) pen.reserve(mark.at, 24);
  for (const { position_m } of scene.site.nodes.slice(0, MAX_LABELS)) if (position_m) pen.reserve(pen.view.at(position_m), 40);
  drawMotion(pen, marks, scene.trails);
  drawBearings(pen, scene, marks);
  const pilots = scene.picture.pilots.map((pilot) => ({ ...pilot, mark: marks.find(({ track }) => track.identity === pilot.identity) }));
  for (const { position_m, mark } of pilots) if (mark) pen.stroke(pen.line([position_m, mark.track.position_m]), mark.tone, 1.2, 0.7, [2, 4]);
  for (const { symbol, at, gone, rank, alert, track } of [...marks].reverse()) {
    const size = rank < 0 ? 28 : marks.length > CROWD && !(alert && words.isGrave(alert)) ? 15 : alert ? 23 : 21;
    pen.ink.globalAlpha = gone || track.explained?.kind === "grouped" ? 0.45 : 1;
    pen.symbol(symbol, symbol in TONES ? symbol : "neutral", at, size);
  }
  pen.ink.globalAlpha = 1;
  for (const { track, name, tone, at, off, rank, alert } of marks.slice(0, marks.length > CROWD ? MAX_LABELS / 4 : MAX_LABELS)) {
    const far = off && `off the map, ${words.metres(Math.hypot(track.position_m[0], track.position_m[1]))}`;
    const visible = at[0] > 0 && at[1] > 0 && at[0] < pen.view.width && at[1] < pen.view.height;
    if (visible && track.explained?.kind !== "grouped") pen.label([name, far || words.heightOf(track)], at, tone, rank < 0 || (alert && marks.length <= FEW && pen.view.width > NARROW));
  }
  drawPilots(pen, pilots);
  drawFinds(pen, scene.risk?.finds ?? []);
  return marks;
}
