"use strict";
// The page is whole without this script, which adds the time slider, the node choice and zoom.
// It reads the tracks from the drawings themselves, so the file holds each point once.
const $ = (id) => document.getElementById(id);
const plan = $("plan"), slider = $("time");
const durationS = Number(slider.max), TRAIL_S = 10, MAX_LABELS = 12;
const fitted = plan.getAttribute("viewBox");
let tracks = [], changes = [], playing = 0;

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function clock(atS) {
  const timeS = Number(document.body.dataset.zero) + atS;
  if (document.body.dataset.date) return `${new Date(Math.round(timeS * 1000)).toISOString().slice(11, 21)} UTC`;
  return `${timeS.toLocaleString("en", { minimumFractionDigits: 1, maximumFractionDigits: 1 })} s`;
}

function chooseNode() {
  const nodeId = $("node").value;
  for (const part of document.querySelectorAll("[data-node]")) part.toggleAttribute("hidden", part.dataset.node !== nodeId);
  for (const pin of plan.querySelectorAll(".node")) pin.classList.toggle("chosen", pin.dataset.id === nodeId);
  const shown = (root) => [...root.querySelectorAll(".lines:not([hidden]) polyline")];
  const points = (line) => line.getAttribute("points").split(" ").map((pair) => pair.split(",").map(Number));
  const profiles = shown($("profile")).map(points);
  tracks = shown(plan).map((line, index) => ({
    name: line.textContent,
    colour: line.getAttribute("class"),
    rows: points(line).map(([x, y], row) => [profiles[index][row][0], x, y, -profiles[index][row][1]]),
  }));
  changes = [...document.querySelectorAll(".alerts:not([hidden]) tr[data-at]")].map((row) => ({
    ...row.dataset, reason: row.querySelector(".reason").textContent.trim(),
  }));
}

// Time, east, south and up, between the drawn points; null outside the track's life.
function placeAt({ rows }, atS) {
  const next = rows.findIndex(([timeS]) => timeS >= atS - 1e-6);
  if (next < 0 || atS < rows[0][0] - 1e-6) return null;
  if (next === 0) return rows[0];
  const [a, b] = [rows[next - 1], rows[next]], share = (atS - a[0]) / (b[0] - a[0]);
  return a.map((value, axis) => value + share * (b[axis] - value));
}

function show(atS = Number(slider.value)) {
  slider.value = atS;
  atS = Number(slider.value);
  $("clock").value = clock(atS);
  slider.setAttribute("aria-valuetext", clock(atS));
  $("cursor").style.left = `${(100 * atS) / durationS}%`;
  const latest = new Map(changes.filter((change) => change.at <= atS).map((change) => [change.alert, change]));
  const standing = new Set([...latest.values()].filter(({ level }) => level !== "cleared" && level !== "superseded"));
  const flying = tracks.map((track) => [track, placeAt(track, atS)]).filter(([, place]) => place);
  $("heads").replaceChildren();
  $("now").replaceChildren();
  for (const [track, [, x, y, up]] of flying) {
    const alert = [...standing].find((change) => change.track === track.name);
    standing.delete(alert);
    const head = add($("heads"), "g", { class: `${track.colour} ${alert?.level ?? ""}` });
    const trail = track.rows.filter(([timeS]) => timeS > atS - TRAIL_S && timeS < atS);
    add(head, "polyline", { points: [...trail.map((row) => row.slice(1, 3)), [x, y]].join(" ") });
    const pin = add(add(head, "g", { transform: `translate(${x} ${y})` }), "g", { class: "pin" });
    add(pin, "circle", { r: 5 });
    add(pin, "circle", { r: 9, class: "ring" });
    if (flying.length <= MAX_LABELS) add(pin, "text", { y: -14 }, track.name);
    const side = (metres, ahead, behind) => `${Math.abs(metres).toFixed(0)} m ${metres < 0 ? behind : ahead}`;
    list(track.name, track.colour, alert, `${side(x, "east", "west")}, ${side(-y, "north", "south")}, ${side(up, "up", "down")}`);
  }
  for (const alert of standing) list(alert.track || "No track", "quiet", alert, alert.reason);
  if (!$("now").children.length) add($("now"), "li", { class: "quiet" }, "Nothing tracked.");
}

function list(name, colour, alert, detail) {
  const item = add($("now"), "li");
  item.style.order = -1 - ["advisory", "warning", "response"].indexOf(alert?.level); // worst first
  if (alert) add(item, "span", { class: `badge ${alert.level}` }, alert.level);
  add(item, "i", { class: `dot ${colour}` });
  add(item, "b", {}, name);
  add(item, "p", {}, detail);
}

function play(on) {
  cancelAnimationFrame(playing);
  playing = 0;
  $("play").textContent = on ? "Pause" : "Play";
  if (!on) return;
  const fromS = Number(slider.value) >= durationS - 0.1 ? 0 : Number(slider.value);
  const speed = Math.max(1, durationS / 60), startedMs = performance.now();
  const frame = () => {
    const atS = fromS + (speed * (performance.now() - startedMs)) / 1000;
    show(atS);
    if (atS < durationS) playing = requestAnimationFrame(frame);
    else play(false);
  };
  frame();
}

function seek(atS) {
  play(false);
  show(Math.ceil(atS * 10 - 1e-6) / 10);
}

function rescale() {
  const metres = 1 / plan.getScreenCTM().a; // a pixel
  plan.style.setProperty("--metres", metres);
  const power = 10 ** Math.floor(Math.log10(140 * metres));
  const barM = [5, 2, 1].map((digit) => digit * power).find((length) => length <= 140 * metres);
  $("scale").style.width = `${barM / metres}px`;
  $("scale").textContent = barM < 1000 ? `${Number(barM.toPrecision(1))} m` : `${barM / 1000} km`;
}

function zoom(factor, about) {
  const box = plan.viewBox.baseVal;
  if (box.width * factor < 2 || box.width * factor > 4e6) return;
  const { x, y } = about ?? { x: box.x + box.width / 2, y: box.y + box.height / 2 };
  plan.setAttribute("viewBox", [x + (box.x - x) * factor, y + (box.y - y) * factor, box.width * factor, box.height * factor].join(" "));
  rescale();
}

const onPlan = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(plan.getScreenCTM().inverse());
plan.onpointerdown = (down) => {
  const grabbed = onPlan(down);
  plan.setPointerCapture(down.pointerId);
  plan.onpointermove = (move) => {
    const box = plan.viewBox.baseVal, at = onPlan(move);
    box.x += grabbed.x - at.x;
    box.y += grabbed.y - at.y;
  };
};
plan.onlostpointercapture = () => (plan.onpointermove = null);
plan.ondblclick = (event) => zoom(0.5, onPlan(event));
plan.onwheel = (event) => {
  if (!event.ctrlKey) return; // a plain wheel scrolls the page; a pinch comes with Ctrl
  event.preventDefault();
  zoom(event.deltaY > 0 ? 1.15 : 1 / 1.15, onPlan(event));
};
$("zoom-in").onclick = () => zoom(1 / 1.6);
$("zoom-out").onclick = () => zoom(1.6);
$("fit").onclick = () => (plan.setAttribute("viewBox", fitted), rescale());
$("show-views").onchange = (event) => $("views").toggleAttribute("hidden", !event.target.checked);
$("node").onchange = () => (chooseNode(), show());
$("play").onclick = () => play(!playing);
slider.oninput = () => seek(Number(slider.value));
$("profile").onclick = (event) => {
  const { left, width } = $("profile").getBoundingClientRect();
  seek((durationS * (event.clientX - left)) / width);
};
for (const button of document.querySelectorAll("tr[data-at] button")) {
  button.onclick = () => {
    seek(Number(button.closest("tr").dataset.at));
    plan.scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
}
new ResizeObserver(rescale).observe(plan.parentElement);

chooseNode();
const opening = changes.find(({ level }) => level === "warning" || level === "response");
seek(Number(opening?.at ?? tracks[0]?.rows[tracks[0].rows.length >> 1][0] ?? 0));
