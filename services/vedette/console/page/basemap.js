// The map file that the site supplies, under everything else.

import { ask } from "./api.js";
import { $, setText } from "./dom.js";

/** By OpenStreetMap's tags, which most exports keep. */
function styleOf({ properties, geometry }, pen) {
  const { natural, water, waterway, highway, aeroway, building, landuse, leisure } = properties ?? {};
  const area = geometry.type.endsWith("Polygon");
  const filled = (name, edge) => ({ fillColor: pen.colour(name), fillOpacity: 1, stroke: Boolean(edge), color: pen.colour("edge"), weight: 0.7 });
  const drawn = (name, weight) => (area ? filled(name) : { color: pen.colour(name), weight: weight * pen.unit });
  if (water || waterway || natural === "water") return drawn("water", 4);
  if (highway || aeroway) return drawn("road", highway === "service" ? 3 : 6);
  if (building) return filled("building", true);
  if (area && (natural || landuse || leisure)) return filled("green");
  return { color: pen.colour("edge"), weight: 1, fill: false };
}

let layer = null;
let shown = null;

export const restyleBasemap = (pen) => layer?.setStyle?.((feature) => styleOf(feature, pen));

export async function setBasemap(map, about, toLatLng, pen) {
  if (shown === JSON.stringify(about)) return;
  shown = JSON.stringify(about);
  layer?.remove();
  layer = null;
  setText($("#credit"), about.problem ?? about.credit ?? "");
  if (about.kind === "tiles") {
    const [minNativeZoom, maxNativeZoom] = about.zooms;
    const zooms = { minNativeZoom, maxNativeZoom, minZoom: minNativeZoom - 2, maxZoom: 24 };
    layer = L.tileLayer("api/v1/map/{z}/{x}/{y}", { ...zooms, className: "photo" });
  } else if (about.kind === "picture") {
    const [west, south, east, north] = about.extent_m;
    const [southWest, northEast] = [toLatLng([west, south]), toLatLng([east, north])];
    layer = L.imageOverlay("api/v1/map", [southWest, northEast], { className: "photo" });
  } else if (about.kind === "geojson") {
    try {
      const pointToLayer = () => L.layerGroup(); // a point would pass for something in the air
      layer = L.geoJSON(await ask("map"), { pointToLayer, interactive: false, style: (feature) => styleOf(feature, pen) });
    } catch (error) {
      shown = null;
      setText($("#credit"), `The map cannot be drawn: ${error.message}`);
    }
  }
  layer?.addTo(map);
}
