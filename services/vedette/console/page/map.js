// The map: Leaflet moves the view and draws the site's map file, and two canvases lie over it.

import { restyleBasemap, setBasemap } from "./basemap.js";
import { $, $$, say } from "./dom.js";
import { drawGround, sensorsOf } from "./ground.js";
import { Pen } from "./pen.js";
import { drawRiskKey, riskAt } from "./risk.js";
import { drawSky } from "./sky.js";
import { counted, joined, metres, whereOf } from "./words.js";

const EQUATOR_M = 6378137;
const ECCENTRICITY_2 = 0.00669437999014;

const map = L.map("map", {
  attributionControl: false,
  zoomControl: false,
  preferCanvas: true,
  zoomAnimation: false, // the canvases could not follow it
  fadeAnimation: false,
  trackResize: false,
  zoomSnap: 0,
  zoomDelta: 0.5,
  minZoom: 5,
  maxZoom: 21,
});
const [ground, sky] = [new Pen($("#ground")), new Pen($("#sky"))];
const layers = { coverage: true };

let scene = null;
let frame = null;
let marks = [];
let groundKey = null;
let moved = false; // by the person, since the site was last fitted
let fitting = false;
let requested = false;
let onChoose = () => {};

const isRiskShown = () => scene.risk && (layers.risk || layers.age);

/** East and north to Web Mercator's metres, to second order: about a metre out at 20 km. */
function frameOf({ lat_deg, lon_deg, height_m }) {
  const lat = (lat_deg * Math.PI) / 180;
  const w2 = 1 - ECCENTRICITY_2 * Math.sin(lat) ** 2;
  const across_m = EQUATOR_M / Math.sqrt(w2) + height_m;
  const along_m = (EQUATOR_M * (1 - ECCENTRICITY_2)) / w2 ** 1.5 + height_m;
  const [stretch, bend] = [EQUATOR_M / Math.cos(lat), Math.tan(lat) / across_m];
  const origin = L.CRS.EPSG3857.project(L.latLng(lat_deg, lon_deg));
  const project = ([east, north]) => [
    origin.x + (stretch * east * (1 + bend * north)) / across_m,
    origin.y + (stretch * (north + (bend * (north ** 2 - east ** 2)) / 2)) / along_m,
  ];
  return { project, stretch: stretch / across_m, toLatLng: (place_m) => L.CRS.EPSG3857.unproject(L.point(project(place_m))) };
}

function viewNow() {
  const { x: width, y: height } = map.getSize();
  const corner = map.getPixelBounds().min;
  const world = L.CRS.EPSG3857.scale(map.getZoom());
  const scale = world / (2 * Math.PI * EQUATOR_M);
  const at = (place_m) => {
    const [x, y] = frame.project(place_m);
    return [world / 2 + x * scale - corner.x, world / 2 - y * scale - corner.y];
  };
  const { x, y } = $("#map").getBoundingClientRect();
  const boxes = $$("#layers, #zoom, #north, #risk-key, #caption, #player").map((node) => node.getBoundingClientRect());
  const covered = boxes.filter((box) => box.width).map((box) => [box.left - x, box.top - y, box.right - x, box.bottom - y]);
  return { width, height, at, covered, perMetre: scale * frame.stretch };
}

/** The zones and the sensors, with room around them to see what is coming; or the risk map. */
export function fit() {
  if (!scene) return;
  const corners = ({ polygon_m, centre_m, radius_m }) => polygon_m ?? [-radius_m, radius_m].map((by) => centre_m.map((m) => m + by));
  const places_m = [...scene.site.zones.flatMap(corners), ...sensorsOf(scene.site).map((sensor) => sensor.position_m)];
  const risk = isRiskShown() && scene.risk;
  if (risk) places_m.push([risk.west_m, risk.south_m], [risk.west_m + risk.columns * risk.cell_m, risk.south_m + (risk.risk.length / risk.columns) * risk.cell_m]);
  const { min, max } = L.bounds(places_m.length ? places_m.map(([east, north]) => [east, north]) : [[0, 0]]);
  const room_m = risk ? 20 : Math.max(0.25 * min.distanceTo(max), 220);
  fitting = true;
  map.fitBounds([frame.toLatLng([min.x - room_m, min.y - room_m]), frame.toLatLng([max.x + room_m, max.y + room_m])], { animate: false });
  fitting = moved = false;
}

function paint() {
  requested = false;
  const view = viewNow();
  if (!view.width || !view.height) return;
  const states = scene.health && [scene.health.nodes.map((node) => [node.state, node.sensors.map((s) => s.state)]), scene.health.links.map((link) => link.state)];
  const risky = isRiskShown() && [scene.risk.time_s, scene.riskStale];
  const key = JSON.stringify([view, view.at([0, 0]), layers, states, risky]);
  if (key !== groundKey) {
    groundKey = key;
    ground.begin(view);
    drawGround(ground, scene, layers);
    drawRiskKey(scene.risk, layers);
  }
  sky.begin(view);
  marks = drawSky(sky, scene);
}

function repaint() {
  if (scene && !requested) requestAnimationFrame(paint);
  requested = Boolean(scene);
}

export function drawMap(next) {
  const old = scene;
  scene = next;
  if (next.site !== old?.site || Boolean(next.risk) !== Boolean(old.risk)) groundKey = null;
  if (next.site !== old?.site) {
    frame = frameOf(next.site.origin);
    if (!moved) fit();
    if (!old) L.control.scale({ imperial: false, maxWidth: 110 * sky.unit }).addTo(map);
    if (next.site.map) setBasemap(map, next.site.map, frame.toLatLng, ground);
  }
  repaint();
}

export function restyleMap() {
  for (const pen of [ground, sky]) pen.restyle();
  restyleBasemap(ground);
  groundKey = null;
  repaint();
}

export const whenChosen = (call) => (onChoose = call);

const isNear = ([x, y], point) => Math.hypot(x - point.x, y - point.y) < 20 * sky.unit;

function tipAt(point) {
  const view = viewNow();
  const mark = marks.find(({ at }) => isNear(at, point));
  if (mark) {
    const [ee, , nn] = mark.track.covariance_m2 ?? [];
    const within = ee !== undefined && `Within about ${metres(Math.max(2 * Math.sqrt(ee + nn), 1))}`;
    return [joined(mark.name, mark.track.identity), whereOf(mark.track, scene.site), within].filter(Boolean).join("\n");
  }
  const sensors = sensorsOf(scene.site).filter((sensor) => isNear(view.at(sensor.position_m), point));
  const lines = sensors.slice(0, 8).map((sensor) => `${sensor.sensor_id}: reach ${metres(sensor.max_range_m)}`);
  if (sensors.length) return [counted(sensors.length, "sensor"), ...lines].join("\n");
  const [x, y] = view.at([0, 0]);
  return isRiskShown() && riskAt(scene.risk, [(point.x - x) / view.perMetre, (y - point.y) / view.perMetre]);
}

function drawLayerButtons() {
  for (const button of $$("[data-layer]")) button.ariaPressed = Boolean(layers[button.dataset.layer]);
}

export function toggleLayer(name) {
  Object.assign(layers, { coverage: layers[name], risk: false, age: false, [name]: !layers[name] });
  drawLayerButtons();
  if (!moved) fit();
  repaint();
}

map.on("move zoom", () => {
  moved ||= !fitting;
  repaint();
});
map.on("mouseout", () => say($("#tip"), ""));
map.on("mousemove click", ({ type, containerPoint: point }) => {
  if (!scene) return;
  const alert = marks.find(({ at }) => isNear(at, point))?.alert;
  $("#map").classList.toggle("pointing", Boolean(alert));
  if (alert && type === "click") onChoose(alert.alert_id);
  say($("#tip"), tipAt(point));
  const leftward = point.x > map.getSize().x / 2;
  Object.assign($("#tip").style, { left: `${point.x}px`, top: `${point.y}px`, translate: `${leftward ? "calc(-100% - 1rem)" : "1rem"} -110%` });
});
new ResizeObserver(() => {
  fitting = true;
  map.invalidateSize({ animate: false });
  fitting = false;
  if (!moved) fit();
  restyleMap();
}).observe($("#map"));
$("#zoom-in").onclick = () => map.zoomIn();
$("#zoom-out").onclick = () => map.zoomOut();
$("#fit").onclick = fit;
for (const button of $$("[data-layer]")) button.onclick = () => toggleLayer(button.dataset.layer);
drawLayerButtons();
