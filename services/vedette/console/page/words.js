// How alerts and tracks are put to a person.

export const RANK = { advisory: 0, warning: 1, response: 2 };
export const VAGUE_HEIGHT_M2 = 50 ** 2;
const POINTS = ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"];
const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat([], { weekday: "short", day: "numeric", month: "short" });

export const DONE = {
  ack: "Acknowledged",
  snooze: "Snoozed",
  clear: "Cleared",
  approve: "Approved",
  hostile: "Marked hostile",
  friendly: "Marked friendly",
  false_alarm: "Marked a false alarm",
  unmark: "Mark taken back",
  note: "Note",
  decision: "Decision",
};

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const clock = (time_s) => CLOCK.format(time_s * 1000);
export const day = (time_s) => DAY.format(time_s * 1000);
export const metres = (m) => (Math.abs(m) < 1000 ? `${Math.round(m)} m` : `${(m / 1000).toFixed(1)} km`);
export const point = (azimuth_deg) => POINTS[Math.round(azimuth_deg / 45 + 8) % 8];
export const firstSentence = (text) => text.split(/\.(?: |$)/)[0];

export function length(seconds) {
  const whole = Math.max(Math.round(seconds), 0);
  if (whole < 100) return `${whole} s`;
  if (whole < 6000) return `${Math.round(whole / 60)} min`;
  return whole < 172800 ? `${Math.round(whole / 3600)} h` : `${Math.round(whole / 86400)} days`;
}

export const isOpen = (alert) => alert.level in RANK;
export const isGrave = (alert) => RANK[alert.level] > 0;
export const needsAnswer = (alert) => alert.status === "open" && isOpen(alert);

export const lastMark = (actions) => actions.findLast(({ verb }) => ["hostile", "friendly", "false_alarm", "unmark"].includes(verb));

export function toneOf(alert) {
  if (alert.fault) return "fault";
  return isOpen(alert) ? alert.level : alert.verdict === "friendly" ? "friend" : "track";
}

/** Most urgent first. */
export function byUrgency(one, other) {
  const order = (alert) => [
    !isOpen(alert),
    alert.status === "snoozed",
    !isGrave(alert),
    alert.status !== "open",
    -(RANK[alert.level] ?? 0),
    alert.fault,
    -alert.priority,
    Boolean(alert.unseen),
    !alert.inside,
    Math.round((alert.entry_at_s ?? 1e12) / 3),
    alert.opened_s,
  ];
  const [a, b] = [order(one), order(other)];
  const place = a.findIndex((value, at) => value !== b[at]);
  return place < 0 ? one.alert_id.localeCompare(other.alert_id) : a[place] - b[place];
}

export function titleOf(alert, track) {
  if (!alert.position_m) {
    const { sensor_id, azimuth_deg } = alert.direction ?? {};
    if (!sensor_id) return firstSentence(alert.reason);
    return `Possible drone ${azimuth_deg === null ? "near" : `${point(azimuth_deg)} of`} ${sensor_id}`;
  }
  if (!isOpen(alert)) return alert.verdict === "friendly" ? "Friendly flight" : "False alarm";
  const what = alert.verdict === "hostile" ? "Hostile drone" : (track ? track.class === "drone" : alert.reason.startsWith("A drone")) ? "Drone" : "Possible drone";
  const where = alert.zone ? `${alert.inside ? "inside" : alert.entry_at_s ? "heading for" : "near"} ${alert.zone}` : "in the area";
  return `${what} ${!track && alert.unseen ? "last seen " : ""}${where}`;
}

export function middleOf(zone) {
  const along = (axis) => zone.polygon_m.map((corner) => corner[axis]);
  return (zone.middle_m ??= zone.centre_m ?? [0, 1].map((axis) => (Math.min(...along(axis)) + Math.max(...along(axis))) / 2));
}

/** Seen from the middle of the zone that it threatens, or else from the site's origin. */
export function placeOf(position_m, site, zoneName) {
  const zone = site.zones.find(({ name }) => name === zoneName);
  const [east, north] = (zone ? middleOf(zone) : [0, 0]).map((from, axis) => position_m[axis] - from);
  return { azimuth_deg: (Math.atan2(east, north) * 180) / Math.PI, range_m: Math.hypot(east, north) };
}

export const heightOf = ({ position_m, covariance_m2 }) =>
  covariance_m2?.[3] > VAGUE_HEIGHT_M2 ? "height unknown" : `${metres(position_m[2])} up`;

/** `moving` is a track, or an alert whose track has gone. */
export function whereOf(moving, site, zoneName) {
  const { azimuth_deg, range_m } = placeOf(moving.position_m, site, zoneName);
  const speed_mps = Math.hypot(moving.velocity_mps[0], moving.velocity_mps[1]);
  const place = range_m < 15 ? "Over the centre" : `${metres(range_m)} ${point(azimuth_deg)} of centre`;
  const parts = [place, heightOf(moving), speed_mps < 1.5 ? "hovering" : `${Math.round(speed_mps)} m/s`];
  return joined(...parts.map((part) => part.replaceAll(" ", "\u00a0")));
}

export function statusOf(alert) {
  if (alert.verdict && !needsAnswer(alert)) return `${DONE[alert.verdict]} by ${alert.verdict_by}`;
  if (alert.status === "snoozed") return `Snoozed until ${clock(alert.until_s)} by ${alert.by}`;
  return alert.status === "acknowledged" ? `Acknowledged by ${alert.by}` : "";
}

/** The symbol and name of a track that has no alert. */
export function kindOf(track) {
  const { kind, name } = track.explained ?? {};
  if (kind === "friend") return ["friend", name || "Friendly flight"];
  if (kind === "bird" || kind === "aircraft") return [kind, joined(capital(kind), track.name)];
  if (kind === "grouped") return ["track", "Unconfirmed broadcast"];
  return ["track", track.identity ?? ((track.class ?? "unknown") !== "unknown" ? `Possible ${track.class}` : "Track")];
}
