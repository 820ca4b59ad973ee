"""A file past a limit of docs/limits.md is refused by name, with little memory to spare."""

import gzip
import io
import resource
import zipfile
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner

from vedette.cli.main import vedette
from vedette.errors import InputError

SPARE_BYTES = 400 * 2**20
HEAD = "version: 1\norigin: {lat_deg: 52, lon_deg: 4, height_m: 0}\n"
SITE = HEAD + "nodes: [{id: n, sensors: [{id: s, kind: rf, position_m: [0, 0, 0]}]}]\n"
TRACKS = "time_s,track_id,east_m,north_m,up_m\n"
RING = "<Placemark><LinearRing><coordinates>{}</coordinates></LinearRing></Placemark>"
ENDLESS = Path("/dev/zero")


def zipped(name, content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


def aliases(first, each, count):
    return f"a0: &a0 {first}\n" + "".join(
        f"a{k + 1}: &a{k + 1} {each.replace('*', f'*a{k}')}\n" for k in range(count)
    )


def geometry(kind, part, count):
    return f'{{"type": "{kind}", "coordinates": [{",".join([part] * count)}]}}'


def entities():
    laughs = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(12))
    return f'<!DOCTYPE k [<!ENTITY e0 "ha">{laughs}]><k>&e12;</k>'


# The file's name, what is in it, and words of the refusal.
CASES = [
    ("site.yaml", lambda: ENDLESS, "4,000,000 bytes"),
    ("site.yaml", lambda: SITE.ljust(4_000_001), "4,000,000 bytes"),
    ("site.yaml", lambda: "a: " + "[" * 33 + "]" * 33, "32 levels"),
    ("site.yaml", lambda: "a: " + "[" * 3_000_000, "nest"),
    ("site.yaml", lambda: aliases("x", "[[[[*]]]]", 100), "32 levels"),
    ("site.yaml", lambda: aliases("x", "[*, *, *, *, *, *, *, *, *]", 20), "500,000 values"),
    ("site.yaml", lambda: aliases("x" * 10**6, "[*, *, *, *, *, *, *, *, *]", 3), "500,000 values"),
    ("site.yaml", lambda: SITE + "".join(f"k{k}: 0\n" for k in range(20_000)), "more problems"),
    ("site.yaml", lambda: HEAD + f"nodes: {[{'id': k} for k in range(1001)]}", "1000 items"),
    (
        "site.yaml",
        lambda: SITE + "risk_map: {extent_m: [0, 0, 2001, 2000], cell_m: 1}",
        "4,000,000",
    ),
    ("site.yaml", lambda: SITE + f"zones: {[{}] * 100_001}", "100,000 items"),
    ("z.kml", lambda: ENDLESS, "33,554,432 bytes"),
    ("z.kml", entities, "entities"),
    ("z.kml", lambda: "<a>" * 1_000_001, "1,000,000 tags"),
    ("z.kml", lambda: "<a" + ' b=""' * 1_000_001 + "/>", "as many attributes"),
    (
        "z.kml",
        lambda: f"<k>{RING.format(' '.join(f'4.{k:05},52' for k in range(20_002)))}</k>",
        "20000",
    ),
    ("z.kml", lambda: f"<k>{RING.format('4,5 ' * 8_000_000)}</k>", "200,000 positions"),
    ("z.kmz", lambda: zipped("doc.kml", " " * 34_000_000), "unpacks to more than"),
    ("z.geojson", lambda: "[" * 100_000, "nested too deeply"),
    ("z.geojson", lambda: "[" + "{}," * 10**7, "2,000,000 lists"),
    ("z.geojson", lambda: "[" + "0," * 10**7, "5,000,000 values"),
    ("z.geojson", lambda: geometry("Polygon", "0", 2_000_000), "coordinates"),
    ("z.geojson", lambda: geometry("LineString", "[4, 52]", 200_001), "200000 items"),
    ("z.geojson", lambda: geometry("MultiPoint", "[4, 52]", 20_001), "20,000 shapes"),
    ("t.csv", lambda: ENDLESS, "65,536 characters"),
    ("t.csv", lambda: TRACKS + "1" * 65_536, "65,536 characters"),
    ("t.csv", lambda: "title\n" * 100 + TRACKS, "no header row"),
    ("t.csv", lambda: "," * 1996 + TRACKS, "2,000 columns"),
    ("t.csv", lambda: TRACKS + '1,"a\n' + "b\n" * 100_000, "never closed"),
    (
        "t.csv.gz",
        lambda: gzip.compress(TRACKS.encode()) + gzip.compress(b"1" * 10**6) * 10**4,
        "65,536",
    ),
    (
        "t.csv.gz",
        lambda: gzip.compress(TRACKS.encode()) + gzip.compress(b"\n" * 10**6) * 10**4,
        "50,000,000 lines",
    ),
    ("keys/n.public", lambda: ENDLESS, "1,000,000 bytes"),
]
COMMANDS = {
    "site": ["check", "site.yaml"],
    "z": ["check", "site.yaml"],
    "t": ["score", "{}", "{}"],
    "keys/n": ["keys", "list", "site.yaml"],
}


def test_very_wide_rows_are_read_in_little_memory(tmp_path, monkeypatch):
    import_module("vedette.sim.scoring")
    monkeypatch.chdir(tmp_path)

    error = refusal("t.csv", TRACKS + ("12," * 21_000 + "\n") * 512)

    assert isinstance(error, InputError) and "more cells than" in str(error)


def refusal(name, content):
    """Of the command that reads such a file, in the working folder."""
    path, kind = Path(name), name.partition(".")[0]
    path.parent.mkdir(exist_ok=True)
    if kind != "site":
        Path("site.yaml").write_text(SITE + f"zones: [{{file: {name}}}]" * (kind == "z"))
    if isinstance(content, Path):
        path.symlink_to(content)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    command = [word.format(name) for word in COMMANDS[kind]]
    usual = resource.getrlimit(resource.RLIMIT_AS)
    held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + SPARE_BYTES, usual[1]))
    try:
        return CliRunner().invoke(vedette, command).exception
    finally:
        resource.setrlimit(resource.RLIMIT_AS, usual)
        path.unlink()


@pytest.mark.parametrize(("name", "make", "words"), CASES, ids=[f"{c[0]} {c[2]}" for c in CASES])
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, name, make, words):
    import_module("vedette.sim.scoring")  # the cap is for the file, not for libraries
    monkeypatch.chdir(tmp_path)

    error = refusal(name, make())

    assert isinstance(error, InputError) and name in str(error) and words in str(error)
