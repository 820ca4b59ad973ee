import hashlib
import re

import pytest
from click.testing import CliRunner

from tests import needs
from tests.sounds import drone, engine, write_wav
from vedette.errors import InputError
from vedette.sensor_ingest.sound.classifier import SHIPPED, Classifier
from vedette.training.sound.command import command
from vedette.training.sound.labelled import read_clips, split


@pytest.fixture
def folder(tmp_path):
    for name in ("Drone/a.WAV", "Drone/day 2/b.wav", "Drone/day 2/c.wav", "other/d.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_wav(tmp_path / name, (engine(1) if "other" in name else drone(1))[:, None], 22_050)
    return tmp_path


def test_a_folder_trains_a_model_that_a_node_loads(folder):
    needs.torch()
    words = [folder, "--out", folder / "out", "--steps=2", "--teacher-steps=1", "--sounds=10"]
    CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)
    Classifier(folder / "out" / "sound.onnx")
    card = (folder / "out" / "sound.md").read_text()
    assert "1 recorded clips of drones and 1 of other" in card
    assert re.search(r"drone seconds heard, kept back \| [\d.]+% of 2 ", card)


def test_pieces_of_one_recording_stay_together(folder):
    rows = ["File;Label;Recording", "Drone\\a.WAV;DRONE;x", "", "Drone/day 2/b.wav;drone;x"]
    (folder / "Labels.csv").write_text("\n".join([*rows, "Drone/day 2/c.wav; drone ;y"]))
    names = [[clip.path.stem for clip in side] for side in split(read_clips(folder))]
    assert names == [["a", "b"], ["c"]]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("other/d.wav,bird", "line 2: label must be"),
        ("e.wav,other", "line 2: no such"),
        ("other/d.wav,other\nother/d.wav,drone", "line 3: .* as drone and as other"),
        ("", "no labelled"),
    ],
)
def test_a_wrong_list_is_refused(folder, row, words):
    (folder / "labels.csv").write_text(f"file,label\n{row}\n")
    with pytest.raises(InputError, match=words):
        read_clips(folder)


def test_the_shipped_card_is_of_the_shipped_model():
    assert (
        hashlib.sha256(SHIPPED.read_bytes()).hexdigest() in SHIPPED.with_suffix(".md").read_text()
    )
