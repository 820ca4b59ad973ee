"""Writes the three models as int8 ONNX, in the form that a node checks."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from vedette.sensor_ingest.vision.finder import MODEL_VERSION
from vedette.sensor_ingest.vision.pixels import Picture
from vedette.training.export import export_onnx


def export(model: Any, role: str, folder: Path, typical: Picture) -> Path:
    """`typical` input sets the range of each int8 activation."""
    path = folder / f"{role}.onnx"
    sides = {1: "height", 2: "width"} if role == "proposer" else {}
    export_onnx(
        model,
        torch.from_numpy(typical[:1]),
        path,
        input_name="input",
        output_names=["output"],
        free_axes={0: "batch", **sides},
        metadata={"vedette": role, "version": MODEL_VERSION},
        calibration=np.array_split(typical, max(1, len(typical) // 32)),
    )
    return path
