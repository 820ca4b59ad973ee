import csv

import av
import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from tests.sounds import RING, drone, heard, write_site, write_wav
from vedette.cli.detect import command
from vedette.errors import InputError
from vedette.sim.array_sound import ring

SAMPLES = heard(RING, (drone(), 70, 30))


def detect(folder, path, array_m=RING, sensor="s", **keys):
    out = folder / "new" / "out.csv"
    words = [write_site(folder, array_m, **keys), sensor, path, "--out", out]
    result = CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)
    return list(csv.DictReader(out.read_text().splitlines())), result.output


def encode(path, samples, codec, form):
    frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", f"{samples.shape[1]}C")
    frame.rate = 16_000
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, 16_000, layout=frame.layout, format=form)
        file.mux([*stream.encode(frame), *stream.encode()])
    return path


@pytest.mark.parametrize(
    ("name", "count", "codec", "form"),
    [
        ("a.FLAC", 8, "flac", "s32"),
        ("a: b.wav", 16, "pcm_s24le", "s32"),
        ("a.wav", 5, "pcm_f32le", "flt"),
    ],
)
def test_a_recording_becomes_scans_in_the_sensors_own_frame(tmp_path, name, count, codec, form):
    array_m = ring(count, 0.1)
    path = encode(tmp_path / name, heard(array_m, (drone(), 70, 30)), codec, form)
    rows, said = detect(tmp_path, path, array_m, rate_hz=4, heading_deg=90, clock_offset_s=5)
    assert [float(row["time_s"]) for row in rows] == [n / 4 for n in range(8)]
    for row in rows:
        angles = float(row["azimuth_deg"]), float(row["elevation_deg"])
        assert angles == pytest.approx((70, 30), abs=1) and row["class"] == "drone"
    assert "8 scans, 8 with a drone" in said


def test_channels_are_picked_and_a_dead_one_is_named(tmp_path):
    samples = np.c_[np.zeros(len(SAMPLES)), SAMPLES[:, ::-1] * [1, 1, 1, 1, 0, 1]]
    path = write_wav(tmp_path / "a.wav", samples)
    rows, said = detect(tmp_path, path, hearing={"channels": [7, 6, 5, 4, 3, 2], "wind_dbfs": -50})
    assert float(rows[-1]["azimuth_deg"]) == pytest.approx(70, abs=1)
    assert float(rows[0]["wind_mps"]) < 2 and "microphone 2 does not work" in said


def test_without_an_array_half_a_second_of_one_channel_is_still_judged(tmp_path):
    rows, said = detect(tmp_path, write_wav(tmp_path / "a.wav", SAMPLES[:8000, :2]), [])
    assert [row["class"] for row in rows] == ["drone"] * 5 and "no directions" in said


def test_silence_is_not_written_as_a_quiet_sky(tmp_path):
    rows, said = detect(tmp_path, write_wav(tmp_path / "a.wav", np.zeros((96_000, 6))))
    assert len(rows) == 20 and "only silence" in said


def test_silence_is_named_however_short_the_file(tmp_path):
    _, said = detect(tmp_path, write_wav(tmp_path / "a.wav", np.zeros((8000, 6))))
    assert "only silence" in said


def wrong_model(path):
    value = lambda name: onnx.helper.make_tensor_value_info(name, 1, [1, 3, 64])  # noqa: E731
    node = onnx.helper.make_node("Relu", ["x"], ["y"])
    graph = onnx.helper.make_graph([node], "g", [value("x")], [value("y")])
    sets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=sets, ir_version=8), path)


@pytest.mark.parametrize(
    ("make", "keys", "words"),
    [
        (lambda p: write_wav(p, SAMPLES[:, :4]), {}, "a.wav: has 4 channels, but sensor s has 6"),
        (lambda p: write_wav(p, SAMPLES, 8000), {}, "a.wav: sampled at 8,000 Hz"),
        (lambda p: write_wav(p, SAMPLES[:100]), {}, "a.wav: too short"),
        (lambda p: p.write_text("a note"), {}, "a.wav: cannot be read as sound"),
        (lambda p: encode(p, SAMPLES * np.nan, "pcm_f32le", "flt"), {}, "is not a number"),
        (None, {"sensor": "t"}, "there is no sensor t; it has s"),
        (None, {"sensor": "S"}, "there is no sensor S; did you mean 's'"),
        (None, {"kind": "radar"}, "is of kind radar"),
        (None, {"array_m": RING * 100}, "site.yaml: sensor s: microphones_m spans 20 m"),
        (None, {"array_m": RING[[0, 1, 2, 3, 4, 1]]}, "microphones 2 and 6 are in the same place"),
        (None, {"hearing": {"channels": [1, 2, 3, 4, 5, 9]}}, "uses channel 9"),
        (None, {"hearing": {"model": "none.onnx"}}, "none.onnx: no such model file"),
        (None, {"hearing": {"model": "m.onnx"}}, r"\[batch, 30, 480\].*takes \[1, 3, 64\]"),
    ],
)
def test_a_mistake_is_named(tmp_path, make, keys, words):
    wrong_model(tmp_path / "m.onnx")
    (make or (lambda path: write_wav(path, SAMPLES)))(tmp_path / "a.wav")
    with pytest.raises(InputError, match=words):
        detect(tmp_path, tmp_path / "a.wav", **keys)


def test_a_wav_file_that_is_cut_short_is_read_and_named(tmp_path):
    whole = (path := write_wav(tmp_path / "a.wav", SAMPLES)).read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    rows, said = detect(tmp_path, path)
    assert len(rows) == 10 and "cut short: only the first 1.0 s of 2.0 s" in said
    path.write_bytes(whole[:4] + b"\x24\0\0\x80" + whole[8:40] + b"\0\0\0\x80" + whole[44:])
    rows, said = detect(tmp_path, path)  # as arecord writes to a pipe
    assert len(rows) == 20 and "cut short" not in said


def test_swapped_channels_are_named_and_give_no_bearing(tmp_path):
    rows, said = detect(tmp_path, write_wav(tmp_path / "a.wav", SAMPLES[:, [0, 1, 2, 4, 3, 5]]))
    assert len(rows) == 20 and all(r["class"] == "drone" and not r.get("azimuth_deg") for r in rows)
    assert "out of order (perhaps microphones 4 and 5 are swapped)" in said


def test_an_upright_array_says_why_it_gives_no_bearing(tmp_path):
    upright = RING[:, [0, 2, 1]]
    path = write_wav(tmp_path / "a.wav", heard(upright, (drone(), 30, 20)))
    assert "needs a fov_deg" in detect(tmp_path, path, upright)[1]
    assert "no directions" not in detect(tmp_path, path, upright, fov_deg=160)[1]
