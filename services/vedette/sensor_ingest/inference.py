"""Opens an ONNX model on the best hardware that this onnxruntime has."""

from pathlib import Path
from typing import Any

import onnxruntime

from vedette.errors import InputError

PROVIDERS = ("TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider")


def open_model(path: Path, threads: int = 1, accelerate: bool = True) -> Any:
    """An `InferenceSession`. A small int8 model is quicker on the CPU: `accelerate=False`."""
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # its faults reach us as exceptions
    present = onnxruntime.get_available_providers()
    wanted = [name for name in PROVIDERS if name in present] if accelerate else PROVIDERS[-1:]
    try:
        return onnxruntime.InferenceSession(path, options, providers=list(wanted))
    except Exception as error:  # onnxruntime's own exceptions have no other common base
        cause = str(error).rpartition(" : ")[2].strip()
        raise InputError(f"{path}: not an ONNX model that can be run: {cause}") from None
