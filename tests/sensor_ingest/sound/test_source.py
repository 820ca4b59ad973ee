"""A live array: through the real ALSA library, whose file plug-in stands in for a card."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from tests.sensor_ingest.feeds.rig import ingesting
from tests.sounds import RING, drone, heard, pcm, site_with, write_wav
from vedette.bench.waiting import until
from vedette.errors import InputError
from vedette.messages.twin import SensorTask, Tasking
from vedette.sensor_ingest import sources
from vedette.sensor_ingest.sound import source
from vedette.sensor_ingest.sound.capture import from_alsa
from vedette.sensor_ingest.sound.ears import DEAF, Ears
from vedette.sensor_ingest.sound.files import SoundFile
from vedette.sensor_ingest.source import SourceError
from vedette.site.model import Site

SAMPLES = heard(RING, (drone(4), 70, 30))


@pytest.fixture
def asoundrc(tmp_path, monkeypatch):
    """ALSA reads its files again when the path of the first has changed."""
    (tmp_path / "alsa.conf").write_text(Path(source.__file__).with_name("alsa.conf").read_text())
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "alsa.conf"))
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / ".asoundrc"


@pytest.fixture
def card(asoundrc):
    """A pipe that gives `card.samples` round and round at 16 kHz, once it is plugged in."""
    pipe = asoundrc.with_name("card")
    asoundrc.write_text(
        f'pcm.card {{ type file slave.pcm {{ type null }} file /dev/null infile "{pipe}" }}'
    )

    class Card(threading.Thread):
        samples, on = SAMPLES, True

        def plug_in(self):
            os.mkfifo(pipe)
            self.start()

        def run(self):
            with suppress(BrokenPipeError), pipe.open("wb", 0) as file:
                due_s, at = time.monotonic(), 0
                while self.on:
                    file.write(pcm(self.samples[at % len(SAMPLES) :][:256]))
                    due_s, at = due_s + 0.016, at + 256
                    time.sleep(max(due_s - time.monotonic(), 0))

    yield (made := Card(daemon=True))
    made.on = False


def node_with(device, **hearing):
    site = site_with(device=str(device), hearing={"sample_rate_hz": 16_000, **hearing})
    site["alerts"] = {"sensor_silent_s": 60}
    return ingesting(Site.model_validate(site), 200)


async def test_a_card_is_waited_for_then_heard_and_is_degraded_when_it_gives_zeros(
    card, monkeypatch
):
    monkeypatch.setattr(sources, "GRACE_S", 0)
    async with node_with("card") as node:
        await until(lambda: node.health.health == "failed")
        assert "cannot open audio device card" in node.health.problem
        card.plug_in()
        await until(lambda: len(node.rows) >= 5 and node.health.health == "ok")
        assert np.median(node.rows["azimuth_deg"]) == pytest.approx(70, abs=1)
        assert node.rows["time_ns"].max() < time.time_ns()
        assert not (node.place.data_dir / "clips").exists()
        assert not node.health.problem
        card.samples = SAMPLES * [1, 0, 1, 1, 1, 1]
        await until(lambda: node.health.problem)
        assert (node.health.health, node.health.problem) == ("ok", "microphone 2 does not work")
        card.samples = 0 * SAMPLES
        await until(lambda: node.health.health == "degraded")
        assert node.health.problem == DEAF


def test_a_card_with_other_channels_is_refused_by_name(asoundrc):
    asoundrc.write_text(
        "pcm.pair { type multi slaves.a { pcm { type null } channels 2 }"
        " bindings.0 { slave a channel 0 } bindings.1 { slave a channel 1 } }"
    )
    with pytest.raises(SourceError, match="cannot set channel count to 6"):
        next(from_alsa("pair", 48_000, 6))


async def test_a_file_with_other_channels_stops_the_service(tmp_path):
    with pytest.raises(InputError, match="has 2 channels, but sensor s has 6 microphones"):
        async with node_with(write_wav(tmp_path / "a.wav", SAMPLES[:, :2])):
            pass


async def test_overload_drops_scans_and_the_next_is_of_the_newest_sound(tmp_path, monkeypatch):
    turned = heard(RING, (drone(4), 200, 30))
    path = write_wav(tmp_path / "a.wav", np.concatenate([SAMPLES[:24_000], turned]))
    scan, arrived, played, calls = Ears.scan, source.SampleClock.arrived, threading.Event(), []

    def counting(clock, now_ns, samples):
        arrived(clock, now_ns, samples)
        if samples >= 56_000:
            played.set()

    def stalled(ears, *given):
        calls.append(found := scan(ears, *given))
        played.wait(100)
        return found

    monkeypatch.setattr(source.SampleClock, "arrived", counting)
    monkeypatch.setattr(Ears, "scan", stalled)
    async with node_with(path) as node:
        await until(lambda: len(node.scans) >= 2)
    assert node.count("scans_dropped") > 0
    assert node.scans[1]["azimuth_deg"][0] == pytest.approx(200, abs=2)
    assert node.scans[1]["time_ns"][0] > node.scans[0]["time_ns"][0]


async def test_the_twin_sets_the_threshold_and_clips_keep_what_was_heard(tmp_path, monkeypatch):
    scan, thresholds = Ears.scan, []
    monkeypatch.setattr(Ears, "scan", lambda *given: thresholds.append(given[2]) or scan(*given))
    path = write_wav(tmp_path / "a.wav", SAMPLES[:32_000])
    async with node_with(path, clips={}) as node:
        task = SensorTask(sensor_id="s", sensitivity="high")
        tasking, folder = Tasking(time_ns=0, sensors=(task,)), node.place.data_dir / "clips" / "s"
        await until(
            lambda: any(folder.glob("*Z.wav")) and task.threshold() in thresholds,
            lambda: node.edge.on_message(tasking),
        )
        with SoundFile(min(folder.glob("*Z.wav"))) as clip:
            kept = np.concatenate(list(clip.blocks()))
        assert node.health.load > 0
    assert len(kept) >= 16_000 and (kept[:500] * 32768).astype("<i2").tobytes() in pcm(SAMPLES)
