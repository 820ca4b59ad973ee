"""Everything that the estimator's kernels work on, as arrays of records.

Times are seconds from the estimator's own epoch. A *channel* is a sensor, or a pair of sensors
that gives time differences. A *look* is one measurement of one channel.
"""

from typing import NamedTuple

import numpy as np

from vedette.arrays import Ints, Records

# The bits of a look's form: what it measures.
AZIMUTH, ELEVATION, RANGE, RATE, PLACE, HEIGHT, PATH = (1 << bit for bit in range(7))

ANGLES, LENGTHS, RATES = range(3)  # the kinds of its rows

UNKNOWN, ENDED = -1, -2  # what a label stands for, when it is not a track's row
DRONE, AIRCRAFT = 1, 2  # what a track of hearsay says that it is
OPEN, DEAF, VAGUE = range(3)  # it takes sensors' looks; it takes none; nor does it merge
NEVER_S = -1e18
NO_SLOT = 2**62
FUTURE_S = 0.5  # a look may be stamped this far ahead of our clock
MAX_CHAINS = 1024  # for each channel
FEATURES = 5
RECENT_SCANS = 8


def record(**fields: str | tuple[str, int | tuple[int, ...]]) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


CHANNEL = record(
    sensor="i8",
    own="i8",
    relays="i8",  # it passes on what aircraft say of themselves
    usual_form="i8",
    position_m=("f8", 3),
    reference_m=("f8", 3),
    sigma_rad="f8",
    sigma_range_m="f8",
    sigma_rate_mps="f8",
    sigma_m="f8",
    sigma_path_m="f8",
    baseline_m="f8",  # of a stereo pair, or 0
    max_range_m="f8",
    slowness_spm="f8",  # of its signal: 0 for light
    heading_deg="f8",
    fov_deg="f8",
    blind_deg=("f8", (8, 2)),  # start and width
    stated_period_s="f8",
    period_s="f8",  # longer, if it really scans more slowly than the site says
    slow_ms="i8",  # that period, if it is longer; or 0
    gaps_s=("f8", RECENT_SCANS),
    turning="i8",  # it stamps each report of one sweep with its own time
    scans="i8",
    scan_s="f8",
    clutter="f8",  # false looks a scan
    scatter="f8",  # its bearings' mean squared miss, in stated variances
    jitter="f8",  # the part of that which is new at every look
    noisier_db=("f8", 3),  # than stated, for each kind of row, as its own node has learned
    told_db=("u1", 3),  # that, rounded: what every node goes by
    mistimed="f8",  # the share of its recent scans that fell outside the window
    late_s="f8",  # by how much, for one such since the last report; or 0
    chains="i8",
    shedding="i8",  # since the last report
)

LOOK = record(
    scan_s="f8",
    heard_s="f8",  # when it reached the node of its sensor
    stored_s="f8",  # when it reached this one
    label="i8",
    applied="i8",  # the serial of the track that it has gone into
    z=("f8", 4),  # polar: 2 is range and 3 its rate; or east, north, up; or a path difference
    ray=("f8", 3),  # unit vector; level if there is no elevation
    sigma_rad="f8",
    sigma_m="f8",  # of its range, position or path difference
    sigma_mps="f8",
    noise="f8",  # multiplies every variance
    evidence="f8",
    confidence="f8",
    channel="i4",
    form="i2",
    class_index="i2",
)

TRACK = record(
    label="i8",  # 0: the row is free
    serial="i8",  # outlives a change of label
    first="i8",  # the oldest slot with a state; nothing at or before it can be changed
    valid="i8",  # the newest slot whose state is up to date
    reached="i8",  # the newest slot that has had a state at all
    late="i8",  # the oldest slot that is waiting for a deep replay
    newest="i8",  # the newest slot with a look in it
    born_s="f8",
    started_s="f8",  # when this node took it up
    seen_s="f8",
    fixed_s="f8",  # when its looks last fixed a position
    expires_s="f8",
    height_s="f8",  # when its height was last measured
    crossed="i8",  # its sharpest bearings fix it by themselves
    ranged="i8",  # some channel gives its position now
    precise="i8",  # how many channels of its best grade see it now
    hearsay="i8",  # DRONE or AIRCRAFT, if only broadcasts fix its position
    sensed_s="f8",  # when sensors last did, on a site with broadcasts
    aloof="i8",  # OPEN, DEAF or VAGUE
    misfit="f8",  # the worst mean residual among those
    mean=("f8", 6),  # position and velocity at the last upkeep
    cov=("f8", (6, 6)),
    persistent_m2=("f8", (3, 3)),
)

# What one channel has seen of one track.
SEEN = record(
    scan_s="f8",
    heard_s="f8",
    stored_s="f8",
    sure_s=("f8", RECENT_SCANS),  # scans in which it was claimed with confidence
    sure="i8",
    refused="i8",  # looks in a row that were too far off to believe
    steady="i8",  # its last two looks came close together
    form="i8",
    ray=("f8", 3),
    information=("f8", (3, 3)),  # of its newest look, about position
    residual=("f8", 4),  # a running mean
    miss=("f8", 4),  # of its newest look, in its own sigmas however doubtful it was
    class_evidence=("f8", 3),
    labels="f8",
)

CHAIN = record(
    label="i8",
    form="i8",
    since_s="f8",
    scan_s="f8",
    hits="i8",
    told="i8",  # some look of it has been stored and shared
    evidence="f8",
    value=("f8", FEATURES),
    rate=("f8", FEATURES),
    cov=("f8", (FEATURES, 3)),  # value, cross, rate
    class_evidence=("f8", 3),
    labels="f8",
)

# A possible pairing of a claimant (a track or a chain) with a look.
EDGE = record(
    claimant="i4",
    look="i4",
    log_ratio="f8",
    weight="f8",
    to_look="f8",
    back="f8",
    d2="f8",
    chance="f8",
    y=("f8", 4),
)

# One look, linearised: H dx = y + unit noise, for position and velocity.
LINEAR = record(
    count="i8",
    H=("f8", (4, 6)),
    y=("f8", 4),
    cells="f8",  # how many cells of one sigma the sensor's view holds
    range_m="f8",
    blur_m="f8",  # what doubt about the range adds to a bearing's error
    kind=("i8", 4),  # of each row
    x=("f8", 6),  # the rest is scratch
    P=("f8", (6, 6)),
    S=("f8", (6, 6)),
    v=("f8", 7),
    w=("f8", 7),
)

STATUS = record(
    now_s="f8",
    window_s="f8",
    memory_s="f8",  # how long looks are worth keeping
    coast_s="f8",
    top="i8",  # no track has this row or a higher one
    stored="i8",  # serial numbers: of the next look,
    oldest="i8",  # and of the oldest that the store can hold
    chain_serial="i8",
    direct="i8",  # 0 if claimed looks reach the filter by another way, as under `rounds`
    crowded="i8",  # the store overwrote a look that was still wanted
    blocked_s="f8",  # since when rival explanations have held up a birth
    growing="i8",  # a young chain has grown since the last search
    relays="i8",  # some channel does
    hearsay=("i8", 3),  # how many tracks there are of each value of `hearsay`
    strangers="i8",
    stranger=("i8", (64, 2)),  # labels that are not those of our tracks, and their channels
    too_old="i8",
    too_new="i8",
    unusable="i8",
    shed="i8",
    implausible="i8",
)


class Bank(NamedTuple):
    status: Records  # one STATUS
    model: Records  # one imm.MODEL
    linear: Records  # one LINEAR
    channels: Records
    tracks: Records
    slots: Records  # track, slot number modulo the ring's length
    seen: Records  # track, channel
    looks: Records  # a ring, in order of arrival
    chains: Records  # channel, chain; only this node's own channels have any
    edges: Records
    labels: Ints  # sorted labels, over what each stands for
