"""What estimators tell each other. Topic codes 11 to 15.

A *label* says what an observation belongs to. A positive one is a track's id times 256 plus its
generation, which rises when the track is restarted in another place. A negative one is a chain:
observations of one sensor that follow each other and that no track has claimed.
"""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from vedette.arrays import Records
from vedette.messages.base import SECOND_NS, Name, Rows, Shared, TimeNs, Topic
from vedette.messages.sensing import MAX_OBSERVATIONS, blank_observations

Label = Annotated[int, Field(gt=0, lt=2**63)]
GENERATION_BITS = 8
CYCLE_NS = SECOND_NS // 10  # of `rounds`
LIGHT_MPS = 299_792_458.0
SOUND_MPS = 343.0
FIX_SHARE = 0.25  # of its range: the largest one-look error that a new track may have
UNKNOWN_HEIGHT_SIGMA_M = 100.0
TARGET_SIZE_M = 0.03  # a detector's idea of the centre wanders by this much, however close
PULL_STEP = 0.25  # sigmas
NOISIEST_DB = 26  # a sigma twenty times that stated
# Columns of a round step's values. The first are the matrix's upper triangle, row by row.
VECTOR, CLASSES, LABELS, VALUES = 21, 27, 30, 31

POLAR, CARTESIAN, PATH_DIFFERENCE = range(3)
VALUE_COLUMNS = {
    POLAR: ("azimuth_deg", "elevation_deg", "range_m", "range_rate_mps"),
    CARTESIAN: ("east_m", "north_m", "up_m", "sigma_m"),
    PATH_DIFFERENCE: ("tdoa_s",),
}

REPORT = np.dtype(
    [
        ("label", "<i8"),
        ("values", "<f4", (4,)),  # VALUE_COLUMNS of its kind
        ("sigma_mdeg", "<u2"),  # 0: the sensor's own
        ("kind", "u1"),
        ("weight", "u1"),  # of 255: the chance that the label is right
        # A chain's log odds against clutter. For a track: how far its other likely observations
        # pull this one's first two residuals, each as four signed bits of PULL_STEP, low first.
        ("evidence", "u1"),
        ("class_index", "i1"),
        ("confidence", "u1"),  # of 250
    ]
)

START = np.dtype(
    [
        ("label", "<i8"),
        ("time_ns", "<i8"),  # of the state, which holds everything that was observed up to then
        ("born_ns", "<i8"),
        ("expires_ns", "<i8"),  # only a new observation puts this off, never an echo
        ("state", "<f8", (9,)),
        ("root", "<f4", (45,)),  # the covariance's lower Cholesky factor, row by row
        ("mode_probability", "<f4", (3,)),
    ]
)
LABEL = np.dtype([("label", "<i8")])
SEED = np.dtype([("track", "<i8"), ("chain", "<i8")])
NO_SEEDS = np.zeros(0, SEED)


class Contribution(Shared):
    """One scan's information, in factored form: each measurement, its noise and its track."""

    topic = Topic("contribution", 11, "mesh")

    sensor_id: Name
    time_ns: TimeNs
    rows: Annotated[Records, Rows(REPORT, MAX_OBSERVATIONS)]
    late_ms: int = Field(0, ge=0, le=60_000, description="How late it reached its own node.")
    period_ms: int = Field(0, ge=0, le=10_000, description="If it scans slower than stated.")
    reference_id: Name = Field("", description="The other sensor of time differences.")
    identities: tuple[tuple[Label, Annotated[str, Field(max_length=64)]], ...] = Field(
        (), max_length=4096, description="A track's label, and the identity claimed for it."
    )
    noisier_db: tuple[Annotated[int, Field(ge=0, le=NOISIEST_DB)], ...] = Field(
        (),
        max_length=3,
        description="How much noisier than stated its angles, lengths and range rates have proved.",
    )

    def observations(self, sensor_index: dict[str, int]) -> Records:
        """Its rows as the observations that they came from, in the site's frame and clock."""
        rows, out = self.rows, blank_observations(len(self.rows))
        out["time_ns"], out["sensor"] = self.time_ns, sensor_index[self.sensor_id]
        out["reference"] = sensor_index.get(self.reference_id, -1)
        out["sigma_deg"] = np.where(rows["sigma_mdeg"] > 0, rows["sigma_mdeg"] / 1000, np.nan)
        for kind, columns in VALUE_COLUMNS.items():
            for index, column in enumerate(columns):
                out[column] = np.where(rows["kind"] == kind, rows["values"][:, index], out[column])
        out["class_index"] = rows["class_index"]
        out["confidence"] = np.where(rows["class_index"] >= 0, rows["confidence"] / 250, np.nan)
        return out


class TrackStarts(Shared):
    """New tracks, with the chains that they grew from; or checkpoints, which have no seeds."""

    topic = Topic("track-starts", 12, "mesh")

    starts: Annotated[Records, Rows(START, 4096)]
    seeds: Annotated[Records, Rows(SEED, 65_536)]


class TrackEnds(Shared):
    """Tracks given up by a decision. One that merely times out needs no message."""

    topic = Topic("track-ends", 13, "mesh")

    merged: tuple[tuple[Label, Label], ...] = Field(
        (), max_length=4096, description="A label, and the one that replaces it."
    )
    ghosts: tuple[Label, ...] = Field((), max_length=4096)


class RoundStep(Shared):
    """One node's values in one round of averaging, a row for each label."""

    topic = Topic("round-step", 15, "neighbours")

    cycle_ns: TimeNs
    step: int = Field(ge=0, le=50)
    labels: Annotated[Records, Rows(LABEL, 4096)]
    values: bytes = Field(
        description="Rows of little-endian float32: the upper triangle of the information matrix of"
        " position and velocity, its vector, three sums of class evidence and a count of labels."
    )
    witnesses: bytes = Field(description="Rows of bits: which sensors contributed, in site order.")
    nodes: bytes = Field(description="Bits: which nodes have taken part, in site order.")

    def retimed(self, offset_ns: int) -> Self:
        """For a clock that is this far behind its origin's.

        It joins the nearest cycle, and its information goes the rest of the way at steady speed.
        """
        whole_ns, values = round(offset_ns / CYCLE_NS) * CYCLE_NS, self.values
        if len(values) == 4 * VALUES * len(self.labels):  # the estimator refuses any other
            with np.errstate(all="ignore"):  # and what is not finite
                sums = np.frombuffer(values, "<f4").reshape(-1, VALUES).astype(float)
                motion = np.eye(6) + np.eye(6, k=3) * (whole_ns - offset_ns) / SECOND_NS
                matrices, upper = np.empty((len(sums), 6, 6)), np.triu_indices(6)
                matrices[:, *upper] = matrices[:, *upper[::-1]] = sums[:, :VECTOR]
                sums[:, :VECTOR] = (motion.T @ matrices @ motion)[:, *upper]
                sums[:, VECTOR:CLASSES] = sums[:, VECTOR:CLASSES] @ motion
                values = sums.astype("<f4").tobytes()
        return self.model_copy(update={"cycle_ns": self.cycle_ns - whole_ns, "values": values})


class TrackQuery(Shared):
    """Asks for checkpoints: of some labels from the node that used them, or of all from anyone."""

    topic = Topic("track-query", 14, "mesh")

    asked: Name = ""
    labels: tuple[Label, ...] = Field((), max_length=4096)
