// The list of alerts. The chosen one is open, with its reasons, advice and actions.

import { makeHead, makeRow, setHead, setRow } from "./cards.js";
import { act, DEEDS, verbsFor } from "./deeds.js";
import { $, make, say, setList, setText, setTone, show } from "./dom.js";
import { isLost, live, now_s } from "./live.js";
import { waitingIds } from "./outbox.js";
import * as words from "./words.js";

const MAX_CARDS = 25;
const MAX_OTHERS = 12;
const STEADY_MS = 1500; // the order holds still for this long under a moving pointer
const CHOICE_MS = 60_000; // then the most urgent is the chosen one again

let listed = [];
let mostUrgent;
let choice = { id: null, at_ms: 0 };
let pointed_ms = -Infinity;

export function choose(id) {
  choice = { id, at_ms: performance.now() };
  dispatchEvent(new Event("chosen"));
}

export function chosenAlert() {
  const chosen = performance.now() - choice.at_ms < CHOICE_MS && live.alerts.get(choice.id);
  return chosen || mostUrgent;
}

export function step(by) {
  const next = listed[listed.indexOf(chosenAlert()) + by];
  if (next) choose(next.alert_id);
  $("#alert-list .chosen")?.scrollIntoView({ block: "nearest" });
}

const unanswered = () => [...live.alerts.values()].filter(words.needsAnswer);
export const answerAll = () => unanswered().sort(words.byUrgency).forEach((alert) => act(alert, "ack"));

function makeDetail() {
  const title = make("h3", {}, "Options", make("span", {}, "chance of success, by a model; you decide"));
  const none = make("button.plain", { verb: "decision" }, "Record that none is taken");
  none.dataset.option = "";
  const advice = make("div.advice", {}, title, make("ol"), make("p.quiet"), none);
  // What can be pressed comes first, where no change in the words can move it.
  return make("div.detail", {}, make("div.buttons"), advice, make("p.reason", { dir: "auto" }), make("ul.remarks"));
}

function makeOption({ option }) {
  const button = make("button", { verb: "decision", ariaLabel: `Choose ${option}` }, "Choose");
  button.dataset.option = option;
  return make("li", {}, make("b", {}, option), make("span"), button, make("small"));
}

function setOption(row, { success, advised, note, time_left_s }) {
  row.classList.toggle("unadvised", !advised);
  setText($("span", row), `${Math.round(success * 100)}%`);
  const left = time_left_s === null ? "Advised" : `Advised, for ${words.length(time_left_s)} more`;
  setText($("small", row), advised ? left : words.joined("Not advised", note));
}

function broadcastOf(track) {
  if (!track?.identity) return "";
  const pilot = live.picture.pilots.find(({ identity }) => identity === track.identity);
  const { azimuth_deg, range_m } = pilot ? words.placeOf(pilot.position_m, live.site) : {};
  const place = pilot ? `, and puts its pilot ${words.metres(range_m)} ${words.point(azimuth_deg)} of centre` : "";
  return ` It broadcasts ${words.joined(track.identity, track.name)}${place}. A broadcast is not proof.`;
}

function setDetail(detail, alert) {
  const [buttons, box, reason, remarks] = detail.children;
  const makeButton = (verb) => {
    const { label, key } = DEEDS[verb];
    const kind = verb === "ack" || verb === "approve" ? "button.primary" : "button";
    return make(kind, { verb, ariaKeyShortcuts: key }, label, make("kbd", { ariaHidden: "true" }, key.toUpperCase()));
  };
  setList(buttons, verbsFor(alert), String, makeButton);
  // It keeps its place and the focus, or the second of two presses would land on another button.
  const answer = $("[data-verb=ack]", buttons);
  answer?.classList.toggle("primary", alert.status !== "acknowledged");
  answer?.setAttribute("aria-disabled", alert.status === "acknowledged");
  const stale = alert.unseen && `Not up to date: ${alert.unseen}. `;
  setText(reason, stale + alert.reason + broadcastOf(live.tracks.get(alert.subject)));
  setList(remarks, alert.remarks, (remark) => `${remark.time_s} ${remark.verb}`, ({ time_s, verb, by, note }) =>
    make("li", { dir: "auto" }, note, make("small", {}, words.joined(words.DONE[verb], by, words.clock(time_s)))),
  );
  const advice = words.isOpen(alert) && !isLost() && live.advice.get(alert.subject);
  show(box, advice);
  if (!advice) return;
  setList($("ol", box), advice.options, ({ option }) => option, makeOption, setOption);
  say($("p", box), advice.withheld && `No advice. ${words.capital(advice.withheld)}`);
  show(box.lastChild, advice.options.length);
}

function setCard(card, alert, chosen, waiting) {
  const track = live.tracks.get(alert.subject);
  const moving = track ?? (alert.position_m && alert);
  const soon = words.isOpen(alert) && !alert.unseen && !isLost() && (alert.inside || alert.entry_at_s);
  setHead(card, words.toneOf(alert), [
    words.joined(alert.fault ? "Fault" : words.isOpen(alert) ? alert.level : "Closed", !alert.fault && alert.tag, waiting && "action waiting"),
    words.titleOf(alert, track),
    words.statusOf(alert) || (moving && words.whereOf(moving, live.site, alert.zone)),
    !soon ? words.clock(alert.opened_s) : alert.inside ? "Inside" : words.length(Math.max(alert.entry_at_s - now_s(), 1)),
  ]);
  $(".when", card).classList.toggle("soon", Boolean(soon));
  $(".when", card).classList.toggle("word", alert.inside);
  card.classList.toggle("aside", !words.needsAnswer(alert));
  card.classList.toggle("chosen", chosen);
  card.firstChild.ariaExpanded = chosen;
  if (chosen) setDetail($(".detail", card) ?? card.appendChild(makeDetail()), alert);
  else $(".detail", card)?.remove();
}

function drawOthers() {
  const alerted = new Set(listed.map((alert) => alert.subject));
  const others = live.picture.tracks.filter((track) => !alerted.has(track.track_id));
  say($("#others-title"), others.length && `Also in the air${others.length > MAX_OTHERS ? `: ${others.length}` : ""}`);
  setList($("#others"), others.slice(0, MAX_OTHERS), (track) => track.track_id, makeRow, (row, track) => {
    const { azimuth_deg, range_m } = words.placeOf(track.position_m, live.site);
    setRow(row, ...words.kindOf(track), words.joined(`${words.metres(range_m)} ${words.point(azimuth_deg)}`, words.heightOf(track)));
  });
}

/** `alerts` are in order of urgency. */
export function drawAlerts(alerts) {
  const places = new Map(listed.map((alert, place) => [alert.alert_id, place]));
  const placeOf = (alert) => places.get(alert.alert_id) ?? places.size;
  const steady = performance.now() - pointed_ms < STEADY_MS;
  [mostUrgent] = alerts;
  listed = steady ? [...alerts].sort((one, other) => placeOf(one) - placeOf(other)) : alerts;
  const [chosen, waiting, open] = [chosenAlert(), waitingIds(), alerts.filter(words.isOpen)];
  const cards = listed.filter((alert, place) => place < MAX_CARDS || alert === chosen);
  const makeCard = ({ alert_id }) => make("li.card", {}, makeHead(() => choose(alert_id)));
  setList($("#alert-list"), cards, (alert) => alert.alert_id, makeCard, (card, alert) =>
    setCard(card, alert, alert === chosen, waiting.has(alert.alert_id)),
  );
  say($("#more"), listed.length > cards.length && `And ${listed.length - cards.length} less urgent. Choose one on the map.`);
  say($("#no-alerts"), !listed.length && (isLost() || !live.beat ? "Alerts are not known." : "No alerts."));
  say($("#answer-all"), unanswered().length > 2 && `Acknowledge all ${unanswered().length}`);
  setText($("#alert-count"), String(open.length || ""));
  setTone($("#alert-count"), open.length ? words.toneOf(open[0]) : "ok");
  drawOthers();
}

$("#answer-all").onclick = answerAll;
$("#alert-list").onpointermove = () => (pointed_ms = performance.now());
$("#alert-list").onclick = ({ target }) => {
  const button = target.closest("[data-verb]");
  const alert = button && live.alerts.get(button.closest(".card").key);
  if (alert) act(alert, button.dataset.verb, button.dataset.option);
};
