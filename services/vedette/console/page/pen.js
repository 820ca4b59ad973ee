// A canvas over the map, with the theme's colours and the shapes that every layer draws.

import { SYMBOLS } from "./icons.js";

export class Pen {
  constructor(canvas) {
    this.canvas = canvas;
    this.ink = canvas.getContext("2d");
    this.restyle();
  }

  /** After a change of theme or size. */
  restyle() {
    this.style = getComputedStyle(document.documentElement);
    this.unit = parseFloat(this.style.fontSize) / 15; // so that a wall screen draws larger
    this.family = getComputedStyle(document.body).fontFamily;
    this.made = new Map();
  }

  once(key, create) {
    if (!this.made.has(key)) this.made.set(key, create());
    return this.made.get(key);
  }

  colour(name) {
    return this.once(`colour ${name}`, () => this.style.getPropertyValue(`--${name}`).trim());
  }

  /** `view` has the size in pixels, `at(place_m)`, `perMetre`, and the boxes `covered` by controls. */
  begin(view) {
    const [width, height] = [view.width, view.height].map((side) => Math.round(side * devicePixelRatio));
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    this.ink.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.ink.clearRect(0, 0, view.width, view.height);
    this.ink.lineJoin = "round";
    this.view = view;
    this.taken = [...view.covered];
  }

  line(places_m, path = new Path2D(), closed = false) {
    places_m.forEach((place_m, at) => path[at ? "lineTo" : "moveTo"](...this.view.at(place_m)));
    if (closed) path.closePath();
    return path;
  }

  circle(centre_m, radius_m, path = new Path2D()) {
    const [x, y] = this.view.at(centre_m);
    path.moveTo(x + radius_m * this.view.perMetre, y);
    path.arc(x, y, radius_m * this.view.perMetre, 0, 2 * Math.PI);
    return path;
  }

  stroke(path, colour, width, alpha = 1, dashes = []) {
    Object.assign(this.ink, { strokeStyle: this.colour(colour), lineWidth: width * this.unit, globalAlpha: alpha });
    this.ink.setLineDash(dashes.map((dash) => dash * this.unit));
    this.ink.stroke(path);
    this.ink.globalAlpha = 1;
  }

  fill(path, colour, alpha = 1, rule = "nonzero") {
    Object.assign(this.ink, { fillStyle: typeof colour === "string" ? this.colour(colour) : colour, globalAlpha: alpha });
    this.ink.fill(path, rule);
    this.ink.globalAlpha = 1;
  }

  erase(path) {
    this.ink.globalCompositeOperation = "destination-out";
    this.fill(path, "ink");
    this.ink.globalCompositeOperation = "source-over";
  }

  /** Hatching always means not watched. */
  hatch(colour) {
    return this.once(`hatch ${colour}`, () => {
      const side = Math.round(9 * this.unit);
      const ink = Object.assign(document.createElement("canvas"), { width: side, height: side }).getContext("2d");
      ink.strokeStyle = this.colour(colour);
      ink.stroke(new Path2D(`M-1 1l2-2M0 ${side}L${side} 0M${side - 1} ${side + 1}l2-2`));
      return this.ink.createPattern(ink.canvas, "repeat");
    });
  }

  symbol(name, colour, [x, y], size) {
    const side = size * this.unit * (28 / 24);
    const sprite = this.once(`symbol ${name} ${colour} ${size} ${devicePixelRatio}`, () => {
      const pixels = Math.ceil(side * devicePixelRatio * 2);
      const ink = Object.assign(document.createElement("canvas"), { width: pixels, height: pixels }).getContext("2d");
      const [shape, mark] = SYMBOLS[name].map((path) => new Path2D(path));
      ink.setTransform(pixels / 28, 0, 0, pixels / 28, pixels / 14, pixels / 14);
      Object.assign(ink, { lineJoin: "round", lineCap: "round", lineWidth: 3, fillStyle: this.colour(colour) });
      ink.strokeStyle = this.colour({ warning: "on-warning", response: "on-response" }[name] ?? "map");
      ink.stroke(shape);
      ink.fill(shape);
      Object.assign(ink, { lineWidth: 2.4, strokeStyle: this.colour(`on-${colour}`) || this.colour("map") });
      ink.stroke(mark);
      return ink.canvas;
    });
    this.ink.drawImage(sprite, x - side / 2, y - side / 2, side, side);
  }

  font(size, weight) {
    const font = `${weight} ${size * this.unit}px ${this.family}`;
    if (font !== this.lastFont || this.ink.font.startsWith("10px")) this.ink.font = this.lastFont = font;
  }

  text(text, [x, y], colour, { size = 12, weight = 400, align = "center" } = {}) {
    this.font(size, weight);
    Object.assign(this.ink, { textAlign: align, textBaseline: "middle", lineWidth: 3 * this.unit, strokeStyle: this.colour("map"), fillStyle: this.colour(colour) });
    this.ink.setLineDash([]);
    this.ink.strokeText(text, x, y);
    this.ink.fillText(text, x, y);
  }

  /** Keeps labels off this place. */
  reserve([x, y], size) {
    const half = (size * this.unit) / 2;
    this.taken.push([x - half, y - half, x + half, y + half]);
  }

  /** Two lines beside a symbol, on a side where there is room; if there is none, only if `must`. */
  label(lines, [x, y], colour, must = false) {
    const [first, second] = lines.map((line) => (line.length > 32 ? `${line.slice(0, 31)}…` : line));
    const { unit, view } = this;
    this.font(13, 700);
    const width = Math.max(this.ink.measureText(first).width, this.ink.measureText(second).width * 0.86) + 12 * unit;
    const [height, gap] = [35 * unit, 21 * unit];
    const [before, above, near] = [-gap - width, -gap - height, gap / 3];
    const corners = [
      ...[[gap, -height / 2], [before, -height / 2], [-width / 2, above], [-width / 2, gap]],
      ...[gap - near, before + near].flatMap((right) => [[right, above + near], [right, gap - near]]),
    ];
    const boxes = corners.map(([right, down]) => [x + right, y + down, x + right + width, y + down + height]);
    const isFree = ([a, b, c, d]) =>
      a > 0 && b > 0 && c < view.width && d < view.height && !this.taken.some(([e, f, g, h]) => a < g && e < c && b < h && f < d);
    const box = boxes.find(isFree) ?? (must && boxes[x < view.width / 2 ? 0 : 1]);
    if (!box) return;
    this.taken.push(box);
    const plate = new Path2D();
    plate.roundRect(box[0], box[1], width, height, 5 * unit);
    this.fill(plate, "card", 0.9);
    this.stroke(plate, "rule", 1);
    Object.assign(this.ink, { textAlign: "left", textBaseline: "middle", fillStyle: this.colour(colour) });
    this.ink.fillText(first, box[0] + 6 * unit, box[1] + 11.5 * unit);
    this.font(12, 400);
    this.ink.fillStyle = this.colour("ink");
    this.ink.fillText(second, box[0] + 6 * unit, box[1] + 25.5 * unit);
  }
}
