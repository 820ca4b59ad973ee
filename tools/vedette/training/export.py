"""Writes a torch model as ONNX, in floats or in int8."""

import copy
import logging
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization


def export_onnx(
    model: Any,
    example: Any,
    path: Path,
    *,
    input_name: str,
    output_names: Sequence[str],
    free_axes: Mapping[int, str] = {0: "batch"},
    metadata: Mapping[str, str] = {},
    calibration: Iterable[NDArray[Any]] | None = None,
    int8_ops: Sequence[str] | None = None,
) -> None:
    """With `calibration`, batches of typical input, weights and activations become int8.

    `int8_ops` limits that to some operators, such as ["Conv"]. `metadata` goes into the file.
    """
    with TemporaryDirectory() as work, warnings.catch_warnings():
        # The tracing exporter is deprecated, but the newer one needs a further package.
        warnings.simplefilter("ignore", DeprecationWarning)
        made = Path(work, "float.onnx")
        torch.onnx.export(
            copy.deepcopy(model).cpu().float().eval(),
            (example.cpu(),),
            made,
            input_names=[input_name],
            output_names=list(output_names),
            dynamic_axes={input_name: dict(free_axes)},
            opset_version=17,
            dynamo=False,
        )
        if calibration is not None:
            made = _to_int8(made, _Batches(input_name, calibration), int8_ops)
        graph = onnx.load(made)
    onnx.helper.set_model_props(graph, dict(metadata))
    for node in graph.graph.node:
        node.doc_string = ""  # the exporter notes source paths here
    onnx.save(graph, path)


class _Batches:
    def __init__(self, input_name: str, batches: Iterable[NDArray[Any]]) -> None:
        self._feeds = ({input_name: batch} for batch in batches)

    def get_next(self) -> dict[str, NDArray[Any]] | None:
        return next(self._feeds, None)


def _to_int8(source: Path, batches: _Batches, ops: Sequence[str] | None) -> Path:
    shaped, small = source.with_name("shaped.onnx"), source.with_name("int8.onnx")
    quantization.quant_pre_process(source, shaped, skip_symbolic_shape=True)
    logging.disable(logging.WARNING)
    try:
        quantization.quantize_static(
            shaped,
            small,
            batches,
            per_channel=True,
            reduce_range=True,  # x86 without VNNI saturates on weights of all eight bits
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            op_types_to_quantize=ops,
        )
    finally:
        logging.disable(logging.NOTSET)
    return small
