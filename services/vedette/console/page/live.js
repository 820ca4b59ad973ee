// What the node says now, from its WebSocket, and whether that can still be believed.

const LOST_S = 2; // it speaks twice a second
const GIVE_UP_S = 5;
const TRAIL_S = 30;
const RISK_S = 15;

export const live = {
  site: null,
  picture: { tracks: [], bearings: [], pilots: [] },
  tracks: new Map(),
  trails: new Map(),
  alerts: new Map(),
  advice: new Map(),
  health: null,
  risk: null,
  beat: null,
  stranger: null, // another site, which answers at this address now
};

const pageClock_s = () => performance.now() / 1000;
let lead_s = null; // of the node's clock over the page's, by the quickest beat
let socket = null;
let linked = false;
let tried_s = pageClock_s();

/** The node's time, so that a wrong clock on this computer changes nothing. */
export const now_s = () => (lead_s === null ? Date.now() / 1000 : pageClock_s() + lead_s);

/** By the last beat's own time, so data that comes late is as lost as data that does not come. */
export const silence_s = () => (live.beat ? now_s() - live.beat.time_s : pageClock_s());
/** The socket is open, and it is this site that speaks on it. */
export const isLinked = () => linked;
export const isCutOff = () => silence_s() > LOST_S;
export const isLost = () => isCutOff() || Boolean(live.beat?.silent.length);
export const isRiskStale = () => now_s() - live.risk.time_s > RISK_S;

const TAKE = {
  site(item) {
    Object.assign(live, { site: item, risk: null });
    live.alerts.clear();
    lead_s = null;
  },
  beat(item) {
    const measured_s = item.time_s - pageClock_s();
    lead_s = Math.max(measured_s, lead_s === null ? -Infinity : lead_s - 0.002); // clocks drift
    live.beat = item;
  },
  trails(item) {
    live.trails = new Map(Object.entries(item.trails));
  },
  picture(item) {
    live.picture = item;
    live.tracks = new Map(item.tracks.map((track) => [track.track_id, track]));
    for (const id of live.trails.keys()) if (!live.tracks.has(id)) live.trails.delete(id);
    for (const { track_id, position_m } of item.tracks) {
      const trail = live.trails.get(track_id) ?? [];
      live.trails.set(track_id, trail);
      if (!trail.length || item.time_s - trail.at(-1)[0] >= 0.45) trail.push([item.time_s, position_m[0], position_m[1]]);
      while (item.time_s - trail[0][0] > TRAIL_S) trail.shift();
    }
  },
  alert(item) {
    const over = item.level === "superseded" || (item.level === "cleared" && !item.verdict);
    if (over) live.alerts.delete(item.alert_id);
    else live.alerts.set(item.alert_id, item);
  },
  advice(item) {
    live.advice = new Map(item.tracks.map((advice) => [advice.subject, advice]));
  },
  health: (item) => (live.health = item),
  risk: (item) => (live.risk = item),
};

/** Two sites on a machine can swap ports when they restart. One's calm is not the other's. */
function isStranger({ name, origin }) {
  return live.site && name !== live.site.name && JSON.stringify(origin) !== JSON.stringify(live.site.origin);
}

/** Connects, and again whenever that fails. `changed` gets the types of item that came. */
export function watch(changed, mayConnect) {
  let busy = false;
  let heard_s = 0;
  async function tend() {
    if (socket && isCutOff() && pageClock_s() - Math.max(tried_s, heard_s) > GIVE_UP_S) drop();
    if (socket && silence_s() > GIVE_UP_S && pageClock_s() - tried_s > 2 * GIVE_UP_S) drop(); // far behind
    if (socket || busy) return;
    busy = true;
    const allowed = await mayConnect();
    busy = false;
    if (!allowed) return;
    tried_s = pageClock_s();
    socket = new WebSocket(new URL("api/v1/live", location.href.replace(/^http/, "ws")));
    socket.onclose = drop;
    socket.onmessage = ({ data }) => {
      const items = JSON.parse(data);
      if (items[0]?.type === "site") live.stranger = isStranger(items[0]) ? items[0].name : null;
      linked = live.stranger === null;
      if (!linked) return;
      heard_s = pageClock_s();
      for (const item of items) TAKE[item.type]?.(item);
      changed(new Set(items.map((item) => item.type)));
    };
  }
  function drop() {
    socket.onclose = socket.onmessage = null;
    socket.close();
    socket = null;
    linked = false;
  }
  tend();
  setInterval(tend, 1000);
}
