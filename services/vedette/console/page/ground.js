// What stands still: coverage, zones, buildings, links, nodes and sensors.

import { Pen } from "./pen.js";
import { drawRisk } from "./risk.js";
import { metres, middleOf } from "./words.js";

const KINDS = { camera: "Camera", acoustic: "Sound", radar: "Radar", rf: "Radio" };
const MAX_LINKS = 60; // beyond that, only those in trouble

export const sensorsOf = (site) => site.nodes.flatMap((node) => node.sensors);

export function outlineOf(pen, zone) {
  const path = zone.radius_m ? pen.circle(zone.centre_m, zone.radius_m) : pen.line(zone.polygon_m, undefined, true);
  for (const hole of zone.holes_m) pen.line(hole, path, true);
  return path;
}

function reachOf(pen, sensors) {
  const path = new Path2D();
  for (const { position_m, max_range_m, sectors_deg } of sensors) {
    const [x, y] = pen.view.at(position_m);
    for (const [from, to] of sectors_deg) {
      if (to - from === 360) pen.circle(position_m, max_range_m, path);
      else {
        path.moveTo(x, y);
        path.arc(x, y, max_range_m * pen.view.perMetre, ((from - 90) * Math.PI) / 180, ((to - 90) * Math.PI) / 180);
        path.closePath();
      }
    }
  }
  return path;
}

/** Each kind's joint reach, widest first. What only a failed sensor covered is hatched. */
function drawCoverage(pen, site, works, shown) {
  const kinds = Object.keys(KINDS)
    .map((kind) => sensorsOf(site).filter((sensor) => sensor.kind === kind))
    .filter((sensors) => sensors.length)
    .sort((one, other) => other[0].max_range_m - one[0].max_range_m);
  const layer = new Pen(pen.once("layer", () => document.createElement("canvas")));
  for (const sensors of kinds) {
    const [working, failed] = [true, false].map((state) => sensors.filter((sensor) => works(sensor) === state));
    const reach = reachOf(pen, working);
    layer.begin(pen.view);
    if (failed.length) layer.fill(reachOf(pen, failed), layer.hatch("fault"), 0.7);
    if (shown) layer.stroke(reach, "cover", 2, 0.4);
    layer.erase(reach);
    if (shown) layer.fill(reach, "cover", 0.035);
    pen.ink.drawImage(layer.canvas, 0, 0, pen.view.width, pen.view.height);
    const west = (sensor) => sensor.position_m[0] - sensor.max_range_m;
    const [farthest] = working.filter((sensor) => sensor.sectors_deg.some(([from, to]) => from <= 270 && 270 <= to)).sort((a, b) => west(a) - west(b));
    if (shown && farthest && pen.view.at([west(farthest), 0])[0] > 0) {
      const [x, y] = pen.view.at([west(farthest), farthest.position_m[1]]);
      pen.text(`${KINDS[farthest.kind]} reach`, [x + 7 * pen.unit, y], "accent", { size: 11, align: "left" });
    }
  }
}

function drawZones(pen, site) {
  for (const { polygon_m } of site.obstacles) {
    const path = pen.line(polygon_m, undefined, true);
    pen.fill(path, "building");
    pen.stroke(path, "edge", 1.5);
  }
  for (const zone of site.zones) {
    const path = outlineOf(pen, zone);
    pen.fill(path, "zone", 0.07, "evenodd");
    pen.stroke(path, "zone", 1.8, 0.9);
    const south_m = zone.radius_m ? zone.centre_m[1] - zone.radius_m : Math.min(...zone.polygon_m.map((corner) => corner[1]));
    const depth = (middleOf(zone)[1] - south_m) * pen.view.perMetre;
    if (depth < 14 * pen.unit) continue;
    const [x, y] = pen.view.at([middleOf(zone)[0], south_m]);
    const roomy = depth > 50 * pen.unit;
    const fits = depth > 4 * zone.name.length * pen.unit; // or else under it, where nodes' names often are
    const nameY = roomy ? y - Math.max(0.35 * depth, 34 * pen.unit) : fits ? y - depth : y + 11 * pen.unit;
    pen.text(zone.name.slice(0, 40), [x, nameY], "zone", { size: 13, weight: 700 });
    if (roomy && zone.ceiling_m !== null) pen.text(`up to ${metres(zone.ceiling_m)}`, [x, nameY + 15 * pen.unit], "quiet", { size: 11 });
  }
}

function drawMesh(pen, site, health, works) {
  const places = new Map(site.nodes.map((node) => [node.node_id, node.position_m]));
  for (const { ends, state } of health?.links ?? []) {
    const ends_m = ends.map((id) => places.get(id));
    if (!ends_m.every(Boolean) || (state === "ok" && health.links.length > MAX_LINKS)) continue;
    if (state === "ok") pen.stroke(pen.line(ends_m), "quiet", 1, 0.25);
    else pen.stroke(pen.line(ends_m), "fault", 1.5, 0.9, [2, 5]);
  }
  const down = new Set(health?.nodes.filter((node) => node.state === "down").map((node) => node.node_id));
  for (const { node_id, position_m, sensors } of site.nodes.filter((node) => node.position_m)) {
    for (const sensor of sensors) pen.fill(pen.circle(sensor.position_m, (2.5 * pen.unit) / pen.view.perMetre), works(sensor) ? "accent" : "fault");
    const [x, y] = pen.view.at(position_m);
    const trouble = down.has(node_id) ? "down" : !sensors.every(works) && "check sensors";
    if (trouble) pen.symbol("fault", "fault", [x, y], 18);
    else {
      const box = new Path2D();
      box.roundRect(x - 6 * pen.unit, y - 6 * pen.unit, 12 * pen.unit, 12 * pen.unit, 3 * pen.unit);
      pen.stroke(box, "map", 4);
      pen.stroke(box, "accent", 1.5);
    }
    const isBeside = (other) => other && other !== position_m && Math.hypot(other[0] - position_m[0], other[1] - position_m[1]) * pen.view.perMetre < 55 * pen.unit;
    if (!trouble && [...places.values()].some(isBeside)) continue; // too close to name
    const outward = position_m[1] >= 0 ? -1 : 1;
    pen.text(trouble ? `${node_id}: ${trouble}` : node_id, [x, y + outward * 17 * pen.unit], trouble ? "fault" : "quiet", { weight: trouble ? 700 : 400 });
  }
}

export function drawGround(pen, { site, health, risk }, layers) {
  const states = new Map(health?.nodes.flatMap((node) => node.sensors.map((sensor) => [sensor.sensor_id, sensor.state])));
  const works = ({ sensor_id }) => (states.get(sensor_id) ?? "ok") === "ok";
  if (risk && (layers.risk || layers.age)) drawRisk(pen, risk, layers.age);
  else drawCoverage(pen, site, works, layers.coverage);
  drawZones(pen, site);
  drawMesh(pen, site, health, works);
}
