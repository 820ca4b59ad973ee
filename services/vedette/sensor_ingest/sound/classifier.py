"""Runs the model that tells a drone from other sounds."""

from pathlib import Path

import numpy as np

from vedette.arrays import Array
from vedette.errors import InputError
from vedette.sensor_ingest.inference import open_model
from vedette.sensor_ingest.sound.spectra import BINS, HEARD_FRAMES, Samples, levels

SHIPPED = Path(__file__).with_name("models") / "sound.onnx"
FORMAT_KEY, FORMAT = "vedette_sound", "1"


class Classifier:
    def __init__(self, path: Path = SHIPPED) -> None:
        self._session = open_model(path, accelerate=False)
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        given = [[list(each.shape[1:]) for each in side] for side in (inputs, outputs)]
        if given != [[[HEARD_FRAMES, BINS]], [[2]]] or inputs[0].type != "tensor(float)":
            takes, gives = (" and ".join(str(each.shape) for each in s) for s in (inputs, outputs))
            raise InputError(
                f"{path}: a sound model takes floats [batch, {HEARD_FRAMES}, {BINS}] and gives "
                f"[batch, 2]; this one takes {takes} and gives {gives}"
            )
        if (version := self._session.get_modelmeta().custom_metadata_map.get(FORMAT_KEY)) not in (
            None,
            FORMAT,
        ):
            raise InputError(f"{path}: a sound model of version {version}; this reads {FORMAT}")
        self._input = inputs[0].name

    def log_odds(self, powers: Samples) -> Array:
        """That each holds a drone. `powers` is sound, frame, bin; under a second is mirrored."""
        if (lacking := HEARD_FRAMES - powers.shape[1]) > 0:
            powers = np.pad(powers, ((0, 0), (lacking, 0), (0, 0)), "symmetric")
        logits = [self._session.run(None, {self._input: one[None]})[0][0] for one in levels(powers)]
        return np.asarray(np.diff(logits)[:, 0], np.float64)
