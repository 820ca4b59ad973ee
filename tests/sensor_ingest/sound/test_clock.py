import numpy as np

from vedette.sensor_ingest.sound.clock import SampleClock

MS = 10**6


def errors_ms(taken_ms, late_ms):
    """Blocks of 32 ms, each with when its last sample was taken and how late it was read."""
    clock, errors = SampleClock(16_000), []
    for index, (at_ms, arrived_ms) in enumerate(zip(taken_ms, taken_ms + late_ms, strict=True), 1):
        clock.arrived(round(arrived_ms * MS), 512 * index)
        errors.append(clock.time_ns(0.032 * index) / MS - at_ms)
    return np.abs(errors)


def test_stamps_ignore_jitter_and_follow_a_slow_crystal():
    taken_ms = 32 * 1.0002 * np.arange(20_000)  # 128 ms behind in the end
    assert errors_ms(taken_ms, np.random.default_rng(0).exponential(8, 20_000))[64:].max() < 2


def test_a_stall_and_its_backlog_move_no_stamp():
    taken_ms = 32.0 * np.arange(500)
    late_ms = np.where(taken_ms > 5000, np.maximum(9000 - taken_ms, 0), 0)
    assert errors_ms(taken_ms, late_ms).max() < 1


def test_lost_samples_are_made_good_in_two_seconds():
    taken_ms = 32.0 * np.arange(300) + 700 * (np.arange(300) >= 100)
    assert errors_ms(taken_ms, 0)[165:].max() < 1
