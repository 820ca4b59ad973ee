import cv2
import numpy as np
import pytest

from tests import needs
from tests.footage import picture, write_video
from vedette.errors import InputError
from vedette.training.vision.labelled import find_items, load
from vedette.training.vision.scoring import Tally, accuracy

HEADER = "image,label,x,y,w,h\n"


def folder_with(path, table):
    (path / "day").mkdir()
    for name in ("yard_1_010.JPG", "yard_1_020.png"):
        cv2.imwrite(str(path / "day" / name), picture(size=(64, 48)))
    (path / "boxes.csv").write_text(table)
    return [path]


@pytest.mark.parametrize(
    "table",
    [
        HEADER + "yard_1_010.JPG,helicopter,10.5,20,8,4\n",
        "Boxes\n\nLabel;X;Y;W;H;Image\nAircraft;10,5;20;8;4;day\\yard_1_010.jpg\n;;;;;\n",
        (HEADER + "yard_1_010.JPG,planes,10.5,20,8,4\nyard_1_020.png,,,,,\n") * 2,
    ],
)
def test_boxes_as_people_save_them(tmp_path, table):
    marked, empty = load(find_items(folder_with(tmp_path, table)), "train")
    assert (marked.boxes.tolist(), marked.classes.tolist()) == ([[14.5, 22, 8, 4]], [2])
    assert (len(empty.boxes), empty.clip) == (0, "yard_1")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("yard_1_010.JPG,kite,1,1,8,8", "line 2: label is not .*kite"),
        ("yard_1_010.JPG,drone,0.5,0.5,0.1,0.1", "line 2: w and h are pixels"),
        ("yard_1_010.JPG,drone,1,,8,8", "line 2: a box needs"),
        ("yard_1_010.JPG,drone,100,1,8,8", "outside its 64 x 48"),
        ("lost.jpg,drone,1,1,8,8", "line 2: no picture called lost.jpg"),
    ],
)
def test_a_wrong_box_stops_training(tmp_path, row, cause):
    with pytest.raises(InputError, match=cause):
        load(find_items(folder_with(tmp_path, f"{HEADER}{row}\n")), "train")


def test_a_table_can_choose_the_split_and_a_video_needs_its_boxes(tmp_path):
    folders = folder_with(tmp_path, HEADER)
    (tmp_path / "clips.csv").write_text("clip,split\nYard_1,Test\n")
    write_video(tmp_path / "yard_1.mp4", [picture(size=(64, 48))])
    with pytest.raises(InputError, match=r"no yard_1\.csv"):
        find_items(folders)
    (tmp_path / "yard_1.csv").write_text("frame,label,x,y,w,h\n0,drone,1,1,8,8\n")
    assert [len(shot.boxes) for shot in load(find_items(folders), "test")] == [0, 0, 1]


def test_a_few_clips_that_the_rule_would_all_train_on_still_leave_one_to_test(tmp_path):
    for name in ("a_1", "a_2", "a_3", "a_4", "a_5"):
        (tmp_path / f"{name}.jpg").touch()
    (tmp_path / "boxes.csv").write_text(HEADER)
    assert [item.split for item in find_items([tmp_path])] == ["train"] * 4 + ["test"]
    (tmp_path / "clips.csv").write_text("clip,split\n,test\n")
    with pytest.raises(InputError, match="line 2: a split needs its clip"):
        find_items([tmp_path])


def test_accuracy_among_the_best_guesses():
    logits, labels = np.array([[3, 2, 1], [1, 2, 3]]), np.array([0, 1])
    assert [accuracy(logits, labels, top) for top in (1, 2)] == [50, 100]


def test_no_public_clip_is_in_two_splits():
    items = find_items([needs.data("images"), needs.data("video")])
    assert len({(item.clip, item.split) for item in items}) == len({item.clip for item in items})
    assert {item.clip for item in items if item.moves} & {i.clip for i in items if not i.moves}


def test_a_hit_is_within_eight_pixels_of_a_box_and_a_box_has_one():
    boxes = np.array([(50, 50, 20, 10), (200, 50, 20, 10)])
    tally = Tally.of(np.array([(68, 50), (50, 50), (200, 63.1)]), boxes)
    assert (tally, tally.f1) == (Tally(1, 3, 2), 0.4)
