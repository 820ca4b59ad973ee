"""What the identities that tracks claim are worth, against the site's list of friendly flights."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from vedette.messages.base import SECOND_NS
from vedette.messages.broadcasts import identity_key
from vedette.messages.picture import Tracks
from vedette.site.threat import Friend
from vedette.site.zone import Zone
from vedette.zones.geometry import pack, to_prism

CLAIM_LIFE_NS = 10 * SECOND_NS
UNLISTED = "which is not on the list of friendly flights"
_RADIO_ADDRESS = re.compile("[0-9A-F]{2}(:[0-9A-F]{2}){5}", re.IGNORECASE)


class Standing(NamedTuple):
    identity: str
    permitted: bool
    remark: str  # the flight's name if permitted; otherwise why not
    listed: bool

    @property
    def provisional(self) -> bool:
        """Remote ID goes by its radio address until its serial number comes."""
        return not self.listed and _RADIO_ADDRESS.fullmatch(self.identity) is not None


class Friends:
    def __init__(self, friends: Sequence[Friend]) -> None:
        self._flights = defaultdict(list)
        for friend in friends:
            area = pack([friend.area]) if friend.area else None
            self._flights[identity_key(friend.identity)].append((friend, area))

    @staticmethod
    def prepare() -> None:
        prisms, edges = pack([Zone(centre_m=(0, 0), radius_m=1)])
        to_prism(prisms[0], edges, 0.0, 0.0, 0.0, 0.0)

    def expects(self, picture: Tracks, row: int) -> bool:
        """Whether any friend may fly where this track is."""
        return any(self._check(key, picture, row).permitted for key in self._flights)

    def review(self, picture: Tracks, rows: dict[int, int]) -> dict[int, Standing]:
        """The standing of each track that claims an identity, by its row."""
        live = [
            (identity_key(claim.identity), rows[claim.track_id], claim.identity)
            for claim in picture.claims
            if claim.track_id in rows and picture.time_ns - claim.time_ns <= CLAIM_LIFE_NS
        ]
        claimants = defaultdict(set)
        for key, row, _ in live:
            claimants[key].add(row)
        standings: dict[int, Standing] = {}
        for key, row, identity in live:
            listed = key in self._flights
            if len(claimants[key]) > 1:
                standing = Standing(identity, False, "which another track claims too", listed)
            elif listed:
                standing = self._check(identity, picture, row)
            else:
                standing = Standing(identity, False, UNLISTED, False)
            # One aircraft may send two identities; a listed one speaks for it.
            known = standings.get(row)
            if known is None or (not known.permitted and listed >= known.listed):
                standings[row] = standing
        return standings

    def _check(self, identity: str, picture: Tracks, row: int) -> Standing:
        remark, time_s = "which is outside its permitted time", picture.time_ns / SECOND_NS
        for friend, area in self._flights[identity_key(identity)]:
            early = friend.start and time_s < friend.start.timestamp()
            if early or (friend.end and time_s > friend.end.timestamp()):
                continue
            east_m, north_m, up_m = picture.tracks["state"][row, :3].tolist()
            if area and any(to_prism(area[0][0], area[1], east_m, north_m, up_m, 0.0)):
                remark = "which is outside its permitted area"
                continue
            return Standing(identity, True, friend.name or friend.identity, True)
        return Standing(identity, False, remark, True)
