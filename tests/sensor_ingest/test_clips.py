from collections import Counter
from types import SimpleNamespace

from vedette.sensor_ingest.clips import Clips
from vedette.site.clips import ClipSettings

S = 10**9


def record(folder, seconds, found, write, **settings):
    counts, place = Counter(), SimpleNamespace(data_dir=folder)
    outlet = SimpleNamespace(
        place=place, sensor=SimpleNamespace(id="s"), count=lambda e: counts.update([e])
    )
    clips = Clips(outlet, ClipSettings(**settings), ".txt", write)
    for second in seconds:
        clips.add(second * S, second, second in found)
    clips.close()
    return sorted((folder / "clips" / "s").glob("*")), counts


def listing(path, items):
    path.write_text(" ".join(str(item) for _, item in items))


def test_a_clip_holds_the_seconds_around_a_detection(tmp_path):
    [path], _ = record(tmp_path, range(60), {30, 32}, listing, before_s=2, after_s=2)
    assert (path.name, path.read_text()) == (
        "19700101T000027.000000Z.txt",
        "27 28 29 30 31 32 33 34 35",
    )


def test_the_oldest_clips_make_room(tmp_path):
    for start in range(0, 400, 100):
        big = lambda path, _: path.write_bytes(bytes(400_000))  # noqa: E731
        paths, _ = record(tmp_path, [start], {start}, big, max_mb=1)
    assert [path.name[9:15] for path in paths] == ["000320", "000500"]


def test_a_full_disk_is_counted_and_stops_nothing(tmp_path):
    def full(path, items):
        raise OSError(28, "No space left on device")

    assert record(tmp_path, range(20), {5}, full) == ([], {"clips_dropped": 1})
