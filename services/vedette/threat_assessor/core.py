"""Gives each track a threat level, with reasons. The rule itself is in `rule`."""

import math
from collections.abc import Sequence

import numpy as np

from vedette.messages.base import SECOND_NS, Message
from vedette.messages.broadcasts import Broadcasters
from vedette.messages.picture import SUPPORT, TRACK, Tracks, track_name
from vedette.messages.sensing import Conditions
from vedette.messages.threat import (
    Brink,
    Explanation,
    Level,
    StatePacket,
    StrayBearings,
    Threat,
    Threats,
)
from vedette.runtime.core import Core
from vedette.site.model import Site
from vedette.site.threat import ThreatSettings
from vedette.threat_assessor import posterior, rule, wording
from vedette.threat_assessor.case import (
    ADVISORY,
    AIRCRAFT,
    BIRD,
    CASE,
    FRIEND,
    QUIET,
    RESPONSE,
    WARNING,
    Case,
)
from vedette.threat_assessor.friends import Friends, Standing
from vedette.threat_assessor.hearsay import Hearsay
from vedette.threat_assessor.strays import Strays
from vedette.threat_assessor.weights import WITNESS, Witnesses, shared_error
from vedette.zones.geometry import pack

LEVELS: dict[int, Level] = {ADVISORY: "advisory", WARNING: "warning", RESPONSE: "response"}
EXPLANATIONS: dict[int, Explanation] = {BIRD: "bird", AIRCRAFT: "aircraft", FRIEND: "friend"}
BRINK_NS = 150_000_000
# A track may linger on the brink. Hurrying is for this long at a stretch, and a tenth of the time.
MOST_HURRY_NS, HURRY_COST = 3 * SECOND_NS, 10
LONGEST_STEP_S = 1.0  # a longer silence was not watched, so it is no evidence


class Assessor(Core):
    subscribes = (Tracks, Conditions, Broadcasters, StrayBearings)

    def __init__(self, site: Site, node_id: str, now_ns: int) -> None:
        super().__init__(site, node_id, now_ns)
        self._witnesses = Witnesses(site)
        self._friends = Friends(site.threat.friends)
        self._strays = Strays(site, node_id)
        self._hearsay = Hearsay(site)
        self._setting = (
            *pack(site.zones),
            self._witnesses.rows,
            shared_error(site),
            rule.pack_rule(site.threat),
            posterior.gate(site.threat.response_bound),
        )
        self._fresh_ns: list[float] = (self._witnesses.rows["fresh_s"] * SECOND_NS).tolist()
        # One CASE for each track of the last message, in its order.
        self.cases = np.zeros(0, CASE)
        self._ids = b""
        self._rows: dict[int, int] = {}
        self._standings: dict[int, Standing] = {}
        self._time_ns = self._hurried_ns = self._rested_ns = self._listed_ns = now_ns
        self._explanations: tuple[tuple[str, Explanation, str], ...] = ()
        self._picture: Tracks | None = None

    @classmethod
    def prepare(cls) -> None:
        tracks, support, cases = (np.zeros(0, dtype) for dtype in (TRACK, SUPPORT, CASE))
        setting = (np.zeros(0, WITNESS), np.eye(1), rule.pack_rule(ThreatSettings()), np.zeros(2))
        rule.assess(0, 0.0, tracks, support, cases, *pack([]), *setting)
        Friends.prepare()

    def on_message(self, now_ns: int, message: Message) -> Sequence[Message]:
        if isinstance(message, Tracks):
            self._picture = message
            return self._assess(now_ns, message)
        if isinstance(message, StrayBearings):
            return self._without_tracks(now_ns) if self._strays.take(now_ns, message) else ()
        if isinstance(message, Broadcasters):
            self._hearsay.take(now_ns, message)
            return self._without_tracks(now_ns)
        if isinstance(message, Conditions) and not self._witnesses.take(now_ns, message):
            self.counts["conditions_of_unknown_node"] += 1
        return ()

    def gauges(self) -> dict[str, float]:
        levels = self.cases["level"]
        return {f"tracks_at_{name}": int((levels == k).sum()) for k, name in LEVELS.items()}

    def _assess(self, now_ns: int, picture: Tracks) -> Sequence[Message]:
        tracks, time_ns = picture.tracks, picture.time_ns
        step_s = min(max((time_ns - self._time_ns) / SECOND_NS, 0.0), LONGEST_STEP_S)
        self._time_ns = time_ns
        out = self._strays.share(picture)
        threats, explained, lost = self._strays.review(time_ns)
        merged: list[tuple[str, str]] = []
        ids = tracks["track_id"].tobytes() if len(tracks) else b""
        if ids != self._ids:
            self._ids = ids
            self._follow_tracks(picture, lost, merged)
        if ids:
            if now_ns >= self._witnesses.review_ns:
                self._witnesses.reweigh(now_ns)
            if picture.claims or self._standings:
                self._review_claims(picture)
                self._hearsay.gather(picture, self.cases, self._standings)
            due, bad, brink = rule.assess(
                time_ns, step_s, tracks, picture.support, self.cases, *self._setting
            )
            if bad:
                self.counts["unusable_rows"] += bad
            if due:
                self._report(picture, threats, explained)
            if brink and self._may_hurry(time_ns):
                out.append(Brink(until_ns=time_ns + BRINK_NS))
        if self._hearsay.active:
            self._hearsay.review(picture, self.cases, self._rows, threats, lost)
        listing = None
        stale = self._explanations and time_ns >= self._listed_ns
        if explained or threats or lost or stale or self._hearsay.grown:
            listing = self._list(picture)
        if not (threats or explained or lost or merged or listing is not None):
            return out
        news = Threats(
            time_ns=time_ns,
            threats=tuple(threats),
            explained=tuple(explained),
            lost=tuple(lost),
            merged=tuple(merged),
            explanations=listing,
        )
        return [news, *out]

    def _without_tracks(self, now_ns: int) -> Sequence[Message]:
        """Under an empty sky the next picture may be a second away, and news should not wait."""
        if self._picture is None or self._ids or now_ns - self._picture.time_ns > 2 * SECOND_NS:
            return ()
        return self._assess(now_ns, self._picture.model_copy(update={"time_ns": now_ns}))

    def _may_hurry(self, time_ns: int) -> bool:
        spent_ns = max(self._rested_ns - time_ns, 0) // HURRY_COST
        if time_ns < self._hurried_ns - BRINK_NS // 3 or spent_ns > MOST_HURRY_NS:
            return False
        added_ns = time_ns + BRINK_NS - max(self._hurried_ns, time_ns)
        self._rested_ns = max(self._rested_ns, time_ns) + HURRY_COST * added_ns
        self._hurried_ns = time_ns + BRINK_NS
        return True

    def _list(self, picture: Tracks) -> tuple[tuple[str, Explanation, str], ...] | None:
        """What each track without a threat is: on a change, and once a second."""
        listing: list[tuple[str, Explanation, str]] = []
        for row in self.cases["explanation"].nonzero()[0].tolist():
            why, standing = EXPLANATIONS[self.cases["explanation"][row]], self._standings.get(row)
            name = standing.remark if why == "friend" and standing else ""
            listing.append((track_name(int(picture.tracks["track_id"][row])), why, name))
        listing += [(track_name(each), "grouped", "") for each in self._hearsay.members]
        stale = listing and picture.time_ns >= self._listed_ns
        if not stale and tuple(listing) == self._explanations:
            return None
        self._explanations, self._listed_ns = tuple(listing), picture.time_ns + SECOND_NS
        return self._explanations

    def _follow_tracks(
        self, picture: Tracks, lost: list[str], merged: list[tuple[str, str]]
    ) -> None:
        """Puts the cases in the new message's order, and lists the tracks that have gone."""
        rows = {track_id: row for row, track_id in enumerate(picture.tracks["track_id"].tolist())}
        cases = np.zeros(len(picture.tracks), CASE)
        kept = [track_id for track_id in rows if track_id in self._rows]
        cases[[rows[k] for k in kept]] = self.cases[[self._rows[k] for k in kept]]
        for row in (cases["known"] == 0).nonzero()[0].tolist():
            cases["expected"][row] = self._friends.expects(picture, row)
        heirs = dict(picture.merged)
        for track_id, row in self._rows.items():
            if track_id in rows:
                continue
            heir = track_id
            for _ in heirs:  # an heir may have been merged in its turn
                if heir in rows or heir not in heirs:
                    break
                heir = heirs[heir]
            if heir not in rows:
                lost.append(track_name(track_id))
                continue
            merged.append((track_name(track_id), track_name(heir)))
            # The two share observations, so their evidence is never added: the graver case stands.
            own = cases[rows[heir]]
            if not own["known"] or self.cases[row]["level"] > own["level"]:
                cases[rows[heir]] = self.cases[row]
            cases["restate_s"][rows[heir]] = 0
        self.cases, self._rows = cases, rows

    def _review_claims(self, picture: Tracks) -> None:
        for sensor_id in {claim.sensor_id for claim in picture.claims}:
            self._witnesses.note_claim(sensor_id)
        self._standings = self._friends.review(picture, self._rows)
        cases, standings = self.cases, self._standings.items()
        cases["named"] = cases["permitted"] = 0
        cases["named"][list(self._standings)] = 1
        cases["permitted"][[row for row, standing in standings if standing.permitted]] = 1
        cases["expected"][[row for row, standing in standings if not standing.provisional]] = 0

    def _report(
        self, picture: Tracks, threats: list[Threat], explained: list[tuple[str, str]]
    ) -> None:
        sensors, zones, time_ns = self.site.sensors, self.site.zones, picture.time_ns
        seen_ns, seen_by = picture.support["seen_ns"], picture.support["sensor"]
        for row in self.cases["due"].nonzero()[0].tolist():
            if self._hearsay.members and picture.tracks["track_id"][row] in self._hearsay.members:
                continue
            case, track = Case(*self.cases[row].item()), picture.tracks[row]
            track_id, standing = int(track["track_id"]), self._standings.get(row)
            span = slice(case.first_support, case.end_support)
            sensor_ids = tuple(
                sensors[sensor].id
                for sensor, at_ns in zip(
                    seen_by[span].tolist(), seen_ns[span].tolist(), strict=True
                )
                if time_ns - at_ns <= self._fresh_ns[sensor]
            )
            if case.explanation:
                reason = wording.of_explained(case.explanation, sensor_ids, standing)
                explained.append((track_name(track_id), reason))
            if case.level == QUIET:
                continue
            state = track["state"].tolist()
            sigma_up_m, drone = math.sqrt(track["covariance"][2, 2]), track["class_probability"][0]
            zone = zones[case.zone] if case.level >= WARNING else None
            inside = bool(zone and case.inside)
            arrives = zone and not inside and math.isfinite(case.entry_s)
            threats.append(
                Threat(
                    subject=track_name(track_id),
                    track_id=track_id,
                    level=LEVELS[case.level],
                    zone=zone.name if zone else "",
                    priority=zone.priority if zone else 0,
                    inside=inside,
                    entry_s=case.entry_s if arrives else None,
                    reason=wording.of_track(
                        case, state, sigma_up_m, drone, zones, sensor_ids, standing
                    ),
                    sensor_ids=sensor_ids,
                    identity=standing.identity if standing else "",
                    packet=StatePacket(
                        time_ns=time_ns,
                        position_m=state[:3],
                        velocity_mps=state[3:6],
                        predicted_m=track["predicted_m"].tolist(),
                        sigma_m=case.sigma_m,
                        index=case.fuzzy_index,
                        interval=posterior.interval(
                            1 + case.evidence_for, 1 + case.evidence_against
                        ),
                    ),
                )
            )
