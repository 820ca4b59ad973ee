"""`vedette detect` for sound."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from vedette.errors import InputError
from vedette.messages.sensing import CONDITION
from vedette.sensor_ingest.recorded import Scan, rows_of, stamp_ns
from vedette.sensor_ingest.sound.channels import wind_mps
from vedette.sensor_ingest.sound.ears import DEAF, Ears, load_classifier
from vedette.sensor_ingest.sound.files import SoundFile
from vedette.sensor_ingest.sound.spectra import Samples
from vedette.site.model import Site
from vedette.site.sensor import Sensor
from vedette.tables.observations import Recording
from vedette.tables.table import Tally

PIECE = 8000  # samples: at most half a second
UNPLACED = (
    "no directions: the drone is too faint, or the array is flat and upright, "
    "and needs a fov_deg that rules out one side"
)


def scans(ears: Ears, blocks: Iterable[Samples], threshold: float = 0.5) -> Iterator[Scan]:
    """Every scan of a whole recording, with its time."""
    for block in blocks:
        for start in range(0, len(block), PIECE):
            ears.add(block[start : start + PIECE])
            yield from ((time_s, ears.scan(time_s, threshold)) for time_s in ears.due())
    yield from ((time_s, ears.scan(time_s, threshold)) for time_s in ears.due(ended=True))


def detect(
    site: Site, sensor: Sensor, path: Path, progress: Callable[[float], None], site_path: Path
) -> Recording:
    try:
        classifier = load_classifier(sensor, site_path.parent)
    except InputError as error:
        raise InputError(f"{site_path}: sensor {sensor.id}: {error}") from None
    hearing, index = sensor.hearing, site.sensor_index[sensor.id]
    # A recording's gain is unknown, so it gives wind only if the site says what wind sounds like.
    wind_dbfs = hearing.wind_dbfs if "wind_dbfs" in hearing.model_fields_set else None
    found, notes = list[Scan](), dict[str, float]()
    winds: dict[int, tuple[int, float]] = {}
    with SoundFile(path) as file:
        try:
            ears = Ears(sensor, file.rate_hz, file.channels, classifier)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        notes |= dict.fromkeys(file.notes, 0)
        if not ears.directional:
            notes["no directions: that takes three microphones_m that are not in a line"] = 0
        for time_s, heard in scans(ears, file.blocks(), hearing.threshold):
            progress(time_s / (file.duration_s or np.inf))
            for note in ears.notes() if ears.working.any() else [DEAF]:
                notes.setdefault(note, time_s)
            if ears.problem != DEAF:  # an empty scan would say that it listened
                found.append((time_s, heard))
            if wind_dbfs is not None and ears.rumble is not None:
                speed_mps = round(wind_mps(ears.rumble, wind_dbfs), 1)
                winds.setdefault(int(time_s), (stamp_ns(time_s), speed_mps))
    if not found:
        raise InputError(f"{path}: too short; a scan needs a tenth of a second of sound")
    drones = [seen for _, heard in found for seen in heard]
    if drones and not notes and all(np.isnan(seen.azimuth_deg) for seen in drones):
        notes[UNPLACED] = 0
    conditions = np.array([(*wind, np.nan, index, -1) for wind in winds.values()], CONDITION)
    told = tuple(f"from {at_s:.1f} s, {note}" if at_s else note for note, at_s in notes.items())
    return Recording(rows_of(found, index), conditions=conditions, tally=Tally(notes=told))
