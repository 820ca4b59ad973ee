import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.footage import picture, pixel_of, write_video
from tests.sensor_ingest.vision.rig import detect
from vedette.errors import InputError
from vedette.sensor_ingest.vision.finder import SHIPPED
from vedette.sensor_ingest.vision.foreign import ForeignFinder

NAMES = "{0: 'person', 1: 'Birds', 2: 'UAV'}"
# In a 640 x 640 input: a drone, the same drone again, a bird, a person, and a faint drone.
BOXES = np.array([(480, 200, 20, 12), (481, 201, 22, 12), (90, 300, 9, 9), *[(300, 300, 9, 9)] * 2])
SCORES, LABELS = np.array([0.9, 0.8, 0.7, 0.9, 0.05]), np.array([2, 2, 1, 0, 2])
EACH = np.eye(3)[LABELS] * SCORES[:, None]
CORNERS = np.hstack([BOXES[:, :2] - BOXES[:, 2:] / 2, BOXES[:, :2] + BOXES[:, 2:] / 2])


def padded(*columns):
    return np.pad(np.column_stack(columns), ((0, 95), (0, 0)))[None]


LAYOUTS = {
    "yolov8": {"output0": padded(BOXES, EACH).transpose(0, 2, 1)},
    "yolov5": {"output0": padded(BOXES, SCORES, np.eye(3)[LABELS])},
    "shares": {"output0": padded(BOXES / 640, EACH)},
    "end to end": {"output0": padded(CORNERS, SCORES, LABELS)},
    "three": {"labels": LABELS, "boxes": CORNERS, "scores": SCORES},
}


def model(path, outputs, shape=(1, 3, 640, 640), names=NAMES, kind=TensorProto.FLOAT):
    values = {name: numpy_helper.from_array(np.float32(out)) for name, out in outputs.items()}
    graph = helper.make_graph(
        [helper.make_node("Constant", [], [name], value=value) for name, value in values.items()],
        "detector",
        [helper.make_tensor_value_info("images", kind, shape)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in values],
    )
    made = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(made, {"names": names} if names else {})
    onnx.save(made, path)
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_boxes_in_the_pictures_own_pixels(tmp_path, layout):
    found = ForeignFinder(model(tmp_path / "m.onnx", LAYOUTS[layout]), ()).search(picture(), 0.3)
    assert found.boxes == pytest.approx(np.array([(240, 68, 10, 6), (45, 118, 4.5, 4.5)]))
    assert found.scores == pytest.approx([0.9, 0.7])
    assert found.classes.argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("shape", "kind"),
    [((1, 640, 640, 3), TensorProto.UINT8), (("n", 1, "h", "w"), TensorProto.FLOAT16)],
)
def test_other_inputs_and_one_class_yolov5(tmp_path, shape, kind):
    outputs = {"out": padded(BOXES[:1], [0.9], [1])}
    finder = ForeignFinder(model(tmp_path / "m.onnx", outputs, shape, "", kind), ())
    assert finder.search(picture(), 0.3).boxes.tolist() == [[240, 68, 10, 6]]


def test_a_junk_row_does_not_blind_an_end_to_end_model_of_one_class(tmp_path):
    outputs = {"out": padded([*CORNERS[:2], (9, 9, 8, 8)], [0.9, 0.1, 0.001], [0, 0, 0])}
    finder = ForeignFinder(model(tmp_path / "m.onnx", outputs, names=""), ())
    assert finder.search(picture(), 0.3).boxes.tolist() == [[240, 68, 10, 6]]


def test_detect_uses_a_model_beside_the_site_file(tmp_path):
    model(tmp_path / "mine.onnx", LAYOUTS["yolov8"], names="")
    video = write_video(tmp_path / "v.mp4", [picture()])
    _, rows = detect(tmp_path, video, seeing={"model": "mine.onnx", "classes": ["a", "b", "drone"]})
    [row] = rows
    bearing = float(row["azimuth_deg"]), float(row["elevation_deg"])
    assert pixel_of(*bearing, 40, (320, 256)) == pytest.approx((240, 68), abs=0.01)
    assert (row["class"], float(row["confidence"])) == ("drone", pytest.approx(0.9))


@pytest.mark.parametrize(
    ("outputs", "keys", "cause"),
    [
        (LAYOUTS["yolov8"], {"shape": (1, 64)}, r"takes tensor\(float\) \[1, 64\]"),
        (LAYOUTS["yolov8"], {"names": ""}, r"gives \[1, 7, 100\], where"),
        (LAYOUTS["yolov8"], {"names": "[cat, dog, bird]"}, "none of its classes"),
        (LAYOUTS["end to end"], {"names": ""}, "gives class 2"),
        ({"logits": np.zeros((1, 1000))}, {}, r"gives \[1, 1000\]"),
        ({"logits": np.zeros((1, 5))}, {"names": ""}, r"gives \[1, 5\]"),
        ({"out": padded(BOXES, EACH * 9)}, {}, "not from 0 to 1"),
    ],
)
def test_a_wrong_model_is_refused_with_the_cause(tmp_path, outputs, keys, cause):
    with pytest.raises(InputError, match=cause):
        ForeignFinder(model(tmp_path / "m.onnx", outputs, **keys), ())


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("none.onnx", "no such model file"),
        ("site.yaml", "not an ONNX model"),
        (str(SHIPPED / "classifier.onnx"), "name its folder"),
        (".", "proposer.onnx: no such"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        detect(tmp_path, tmp_path / "site.yaml", seeing={"model": name})
