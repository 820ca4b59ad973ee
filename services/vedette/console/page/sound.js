// Each level has its own rhythm. A warning sounds until it is answered; silence always ends.

import { $, make } from "./dom.js";
import { icon } from "./icons.js";
import { clock, isGrave, needsAnswer, toneOf } from "./words.js";

const MUTE_MS = 600_000;
/** Pitches in hertz, a note's length, and how often it repeats. */
const CALLS = {
  response: { hz: [988, 740, 988, 740, 988], note_s: 0.13, every_ms: 2000 },
  warning: { hz: [660, 880], note_s: 0.22, every_ms: 4000 },
  lost: { hz: [392, 330, 262], note_s: 0.3, every_ms: 15_000 },
  advisory: { hz: [587], note_s: 0.35 },
  fault: { hz: [440, 349], note_s: 0.25 },
};

const audio = new AudioContext();
const told = new Set();
let last = { name: "", at_ms: -Infinity };
let mutedUntil_ms = 0;

function play(name) {
  last = { name, at_ms: Date.now() };
  if (audio.state !== "running" || Date.now() < mutedUntil_ms) return;
  const { hz, note_s, every_ms } = CALLS[name];
  hz.forEach((frequency, place) => {
    const start_s = audio.currentTime + place * note_s;
    const [tone, gain] = [new OscillatorNode(audio, { frequency, type: "triangle" }), new GainNode(audio, { gain: 0 })];
    gain.gain.setTargetAtTime(every_ms ? 0.6 : 0.25, start_s, 0.005);
    gain.gain.setTargetAtTime(0, start_s + note_s * 0.7, 0.03);
    tone.connect(gain).connect(audio.destination);
    tone.start(start_s);
    tone.stop(start_s + note_s + 0.1);
  });
}

/** Returns the alerts that newly need an answer. */
export function sound(alerts, lost) {
  const asking = alerts.filter(needsAnswer);
  const keys = new Map(asking.map((alert) => [`${alert.alert_id} ${alert.level}`, alert]));
  const news = [...keys].filter(([key]) => !told.has(key)).map(([, alert]) => alert);
  told.clear();
  for (const key of keys.keys()) told.add(key);
  const standing = lost ? "lost" : ["response", "warning"].find((level) => asking.some((alert) => alert.level === level));
  if (!lost && mutedUntil_ms && news.some(isGrave)) [mutedUntil_ms, last.at_ms] = [0, -Infinity];
  const since_ms = Date.now() - last.at_ms;
  if (standing && (standing !== last.name || since_ms >= CALLS[standing].every_ms)) play(standing);
  else if (!standing && news.length && since_ms > 1000) play(toneOf(news[0]));
  drawButton();
  return news;
}

function drawButton() {
  const muted = Date.now() < mutedUntil_ms;
  const words = audio.state !== "running" ? "Click to allow sound" : muted ? `Muted until ${clock(mutedUntil_ms / 1000)}` : "Sound on";
  const button = $("#sound");
  if (button.ariaLabel === words) return;
  button.ariaLabel = words;
  button.classList.toggle("off", words !== "Sound on");
  button.replaceChildren(icon(words === "Sound on" ? "sound" : "muted"), make("span", {}, words));
}

export function toggleSound() {
  if (audio.state !== "running") return audio.resume().then(() => play("advisory"));
  mutedUntil_ms = Date.now() < mutedUntil_ms ? 0 : Date.now() + MUTE_MS;
  play("advisory");
  drawButton();
}

// A browser allows sound only once the page has been touched.
for (const type of ["click", "keyup"]) addEventListener(type, () => audio.resume());
audio.onstatechange = drawButton;
$("#sound").onclick = toggleSound;
