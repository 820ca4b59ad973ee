// An action is kept in the browser until the node has it, through a lost link and a reload.

import { ask } from "./api.js";
import { $, kept, say, toast } from "./dom.js";
import { isLinked } from "./live.js";
import { session } from "./session.js";
import { counted } from "./words.js";

const MAX_WAITING = 1000;
const TRY_AGAIN = [0, 401, 408, 429, 502, 503, 504];

const all = () => kept.get("outbox") ?? [];
// Never under the name of whoever logs in next.
const mine = () => all().filter((letter) => letter.user === session.name);
let sending = false;

export const waitingIds = () => new Set(mine().map((letter) => letter.alert_id));

export function post(alert_id, deed) {
  if (all().length >= MAX_WAITING) return toast("Not done: too many actions are waiting for the node.");
  const token = crypto.getRandomValues(new Uint32Array(4)).join("-");
  kept.set("outbox", [...all(), { alert_id, user: session.name, body: { ...deed, token, by: kept.get("by") ?? "" } }]);
  send();
}

async function send() {
  if (sending) return;
  sending = true;
  for (let letter; isLinked() && (letter = mine()[0]); ) {
    const { alert_id, body } = letter;
    try {
      const done = await ask(`alerts/${encodeURIComponent(alert_id)}/actions`, { method: "POST", body, patience_s: 12 });
      if (done.unsaved) toast(`Done, but not yet on the node's disk: ${done.unsaved}.`);
    } catch (refusal) {
      if (TRY_AGAIN.includes(refusal.status ?? 0)) break;
      toast(`Not done. ${refusal.message}.`);
    }
    kept.set("outbox", all().filter((other) => other.body.token !== body.token));
    dispatchEvent(new Event("acted"));
  }
  sending = false;
  const left = mine().length;
  say($("#unsent"), left && `${counted(left, "action")} kept here, to be sent when the node is back.`);
}

setInterval(send, 1000);
