"""`vedette bench sound`: what is heard, from where, and at what cost, beside pyroomacoustics."""

from collections.abc import Iterator

from vedette.bench import sound_direction, sound_echoes, sound_hearing
from vedette.bench.harness import Measure, Options
from vedette.training.sound.labelled import read_clips


def run(options: Options) -> Iterator[Measure]:
    options.data("array-speech")  # so that its lack shows now, and not after minutes
    clips = read_clips(options.data("sound"))
    drones = [clip.samples() for clip in clips if clip.label == "drone"]
    yield from sound_hearing.unseen_sources(clips)
    yield from sound_hearing.under_other_sounds(clips)
    yield from sound_direction.against_noise(drones, options)
    yield from sound_direction.several_sources(drones)
    yield from sound_direction.wrong_order(drones)
    yield from sound_echoes.false_misfits(drones)
    yield from sound_echoes.echoes(drones)
    yield from sound_hearing.talkers(options)
    yield from sound_direction.speed(drones)
    yield from sound_hearing.load(drones)
