// Acting on an alert. Whatever could silence a real drone, or speaks to other systems, is confirmed.

import { $, setText, show } from "./dom.js";
import { post } from "./outbox.js";
import { session } from "./session.js";
import { capital, isOpen } from "./words.js";

/** `asks` is what the person is told before it is done. */
export const DEEDS = {
  ack: { label: "Acknowledge", key: "a" },
  approve: { label: "Approve response", key: "p", asks: "The site's outputs will be told of a response." },
  snooze: { label: "Snooze", key: "s", asks: "It is put aside. Anything worse still gets through." },
  note: { label: "Note", key: "n", confirm: "Add note", asks: "It is recorded, and shown at every node." },
  friendly: { label: "Friendly", key: "f", confirm: "Mark friendly", asks: "The alert closes at every node. It opens again if the flight threatens a new zone." },
  false_alarm: { label: "False alarm", key: "x", confirm: "Mark false alarm", asks: "The alert closes at every node. Anything worse opens it again." },
  hostile: { label: "Hostile", key: "h", confirm: "Mark hostile", asks: "Linked systems will show it as hostile. vedette itself starts nothing." },
  unmark: { label: "Unmark", key: "u" },
  decision: { confirm: "Record decision", asks: "This is recorded with your name. vedette starts nothing: you do that." },
};

export function verbsFor(alert) {
  if (!isOpen(alert)) return ["unmark", "note"];
  const marks = alert.fault ? [] : ["friendly", "false_alarm", alert.verdict ? "unmark" : "hostile"];
  return ["ack", "snooze", "note", ...marks, ...(alert.awaits_approval ? ["approve"] : [])];
}

const dialog = $("#deed");
const fields = $("form", dialog).elements;

export function act(alert, verb, option) {
  if (session.role !== "operator" || (verb === "ack" && alert.status === "acknowledged")) return;
  // What they were looking at, so that nothing worse which comes meanwhile counts as answered.
  const deed = { verb, option, seen: isOpen(alert) ? { level: alert.level, zone: alert.zone } : null };
  const { label, confirm = label, asks } = DEEDS[verb];
  if (!asks) return post(alert.alert_id, deed);
  const chosen = option ? capital(option) : option === "" ? "None of the options" : confirm;
  setText($("h2", dialog), alert.fault ? chosen : `${chosen}: ${alert.tag}`);
  setText($("p", dialog), alert.level ? asks : "It is added to this incident's record, at every node.");
  setText($(".primary", dialog), confirm);
  setText($("#note-label"), verb === "note" ? "Note" : "Note, if any");
  show($("#for"), verb === "snooze");
  Object.assign(fields.note, { value: "", required: verb === "note" });
  dialog.returnValue = "";
  dialog.onclose = () => {
    const given = { note: fields.note.value.trim(), for_s: Number(fields.for_s.value) };
    if (dialog.returnValue === "yes") post(alert.alert_id, { ...deed, ...given });
  };
  dialog.showModal();
}
