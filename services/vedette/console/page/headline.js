// The one thing to read in two seconds: is something coming, from where, and what to do.

import { $, say, setText, setTone, show } from "./dom.js";
import { totalsOf } from "./health.js";
import { setIcon } from "./icons.js";
import { isCutOff, isLost, live, now_s, silence_s } from "./live.js";
import { session } from "./session.js";
import * as words from "./words.js";

function lost() {
  const facts = { tone: "lost", level: "Do not rely on this screen", title: "No live data" };
  if (session.role === null) return { ...facts, detail: "Log in to see the site." };
  if (live.stranger !== null) return { ...facts, detail: `This address now serves another site, ${live.stranger}. Reload the page to watch that one.` };
  const node = live.site ? `Node ${live.site.node_id}` : "The node";
  const instead = live.site?.nodes.length === 1 ? "Keep watch by other means." : "Use another node's console.";
  if (isCutOff()) return { ...facts, detail: `${node} has been silent for ${words.length(silence_s())}. ${instead} Reconnecting by itself.` };
  return { ...facts, detail: `${node} hears nothing from its ${live.beat.silent.join(" or ")}. ${instead}` };
}

function ofAlert(alert, alerts) {
  const track = live.tracks.get(alert.subject);
  const moving = track ?? (alert.position_m && alert);
  const more = alerts.filter((other) => other !== alert && words.isOpen(other) && !other.fault).length;
  const advised = live.advice.get(alert.subject)?.options.find((option) => option.advised);
  const decided = alert.remarks.some((remark) => remark.verb === "decision");
  const where = moving ? words.whereOf(moving, live.site, alert.zone) : alert.direction && "Distance unknown";
  const left_s = alert.entry_at_s - now_s();
  return {
    alert,
    tone: alert.level,
    loud: words.isGrave(alert) && words.needsAnswer(alert),
    level: words.joined(alert.level, alert.tag, more && `and ${more} more`, words.statusOf(alert)),
    title: words.titleOf(alert, track),
    detail: words.joined(alert.unseen && (track ? "Not up to date" : "Last place"), where),
    todo: alert.awaits_approval ? "A response waits for your approval" : advised && !decided && `Advised: ${advised.option}`,
    azimuth_deg: moving ? words.placeOf(moving.position_m, live.site, alert.zone).azimuth_deg : alert.direction?.azimuth_deg,
    countdown: alert.unseen ? null : alert.inside ? ["Inside", "the zone"] : alert.entry_at_s && [words.length(Math.max(left_s, 1)), "to the zone"],
  };
}

/** An empty sky is only "all clear" if everything that watches it works. */
function ofSystem(alerts) {
  const { Nodes, Sensors } = totalsOf(live.health);
  const watching = `${Sensors[0]} of ${Sensors[1]} sensors and ${Nodes[0]} of ${Nodes[1]} nodes are working`;
  const fault = alerts.find((alert) => alert.fault);
  if (!fault && Nodes[0] === Nodes[1] && Sensors[0] === Sensors[1] && Sensors[1]) {
    return { tone: "ok", level: "Watching", title: "All clear", detail: watching };
  }
  const others = alerts.filter((alert) => words.isOpen(alert) && !alert.fault).length;
  const down = live.health.nodes.find((node) => node.state === "down");
  const title = fault ? words.titleOf(fault) : down ? `Node ${down.node_id} cannot be reached` : !Sensors[1] ? "This site has no sensors" : "Part of the site may be unwatched";
  return { alert: fault, tone: "fault", level: words.joined("Fault", others ? `and ${words.counted(others, "alert")}` : "no threat seen", fault && words.statusOf(fault)), title, detail: watching };
}

let target = null;
export const headlineAlert = () => target;

/** For a screen reader: all of it, but only when there is news, and not at each metre and second. */
function announce({ alert, level, title, countdown, detail, todo }) {
  const [node, key] = [$("#spoken"), JSON.stringify([alert?.alert_id, level, title])];
  if (node.key !== key) setText(node, [level, title, countdown?.join?.(" "), detail, todo].filter(Boolean).join(". ").replaceAll(" ·", ","));
  node.key = key;
}

/** `alerts` are in order of urgency. `keyed` is the one that the keys would act on, if not this. */
export function drawHeadline(alerts, keyed) {
  const first = alerts.find((alert) => words.isOpen(alert) && !alert.fault);
  // An advisory that has been answered gives way to a fault that has not.
  const threat = !(alerts[0]?.fault && words.needsAnswer(alerts[0]) && first && !words.isGrave(first)) && first;
  const waiting = { tone: "waiting", title: "Connecting" };
  const facts = isLost() ? lost() : !live.beat ? waiting : threat ? ofAlert(threat, alerts) : ofSystem(alerts);
  const located = Number.isFinite(facts.azimuth_deg);
  target = facts.alert ?? null;
  setTone($("#headline"), facts.tone);
  $("#headline").classList.toggle("loud", Boolean(facts.loud));
  $("#headline").classList.toggle("located", located);
  setIcon($("#headline-icon"), facts === waiting ? "unknown" : facts.tone);
  for (const part of ["level", "title", "detail"]) setText($(`#headline-${part}`), facts[part] ?? "");
  $("#headline-title").classList.toggle("long", facts.title.length > 40);
  say($("#headline-todo"), facts.todo);
  show($("#bearing"), located);
  if (located) {
    $("#needle").setAttribute("transform", `rotate(${Math.round(facts.azimuth_deg)})`);
    setText($("#point"), words.point(facts.azimuth_deg).replace(/(\w)\w*-?/g, "$1").toUpperCase());
  }
  show($("#countdown"), facts.countdown);
  facts.countdown?.forEach?.((text, place) => setText($("#countdown").children[place], text));
  show($("#answer"), target && words.needsAnswer(target));
  show($("#answer kbd"), (keyed ?? target) === target);
  $("#answer").ariaLabel = `Acknowledge ${target?.fault ? "the fault" : target?.tag}`;
  announce(facts);
  say($("#veil"), facts.tone === "lost" && (live.beat && isCutOff() ? `NOT LIVE SINCE ${words.clock(live.beat.time_s)}` : "NOT LIVE"));
  const title = words.joined(facts.title, live.site?.name);
  if (document.title !== title) document.title = title;
}
