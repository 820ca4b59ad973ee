import pytest

from vedette.site.load import load_site
from vedette.survey.site_text import rewritten

SITE = """\
# Étang nord
version: 1
origin: {lat_deg: 46.5, lon_deg: 7.5, height_m: 600}   # surveyed
zones:
  - {file: zones/core.geojson}   # from the council
nodes:
  - id: a
    sensors:
      - &camera
        id: one
        kind: camera
        heading_deg: &way 10    # by compass
        position_m: [0, 1, 2]   # on the roof
        # more to come
      - {<<: *camera, id: two}
      - id: three
        kind: camera
        heading_deg: *way
        position_m:
          - 0
          - 1
          - 2
      - {id: four, kind: radar, position_m: [5, 5, 5]}  # the last
"""
ZONE = """{"type": "Polygon", "coordinates":
[[[7.5, 46.5], [7.501, 46.5], [7.501, 46.501], [7.5, 46.5]]]}"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "zones").mkdir()
    (tmp_path / "zones/core.geojson").write_text(ZONE)
    (tmp_path / "site.yaml").write_text(SITE, encoding="utf-8")
    return tmp_path / "site.yaml"


def at(index, key):
    return "nodes", 0, "sensors", index, key


def test_no_change_gives_the_same_bytes(path):
    assert rewritten(path, {}, path.parent) == path.read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_changed_text_differs(path, encoding, newline):
    path.write_text(SITE, encoding=encoding, newline=newline)
    changes = {at(2, "heading_deg"): 17.25, at(2, "roll_deg"): -1.0, at(3, "clock_offset_s"): 100.0}
    expected = SITE.replace("*way\n", "17.25\n        roll_deg: -1\n")
    expected = expected.replace("5]}", "5], clock_offset_s: 100}").replace("\n", newline)
    assert rewritten(path, changes, path.parent) == expected.encode(encoding)


def test_sensors_that_share_an_anchor_keep_their_values(path):
    changes = {at(0, "heading_deg"): 3.0, at(0, "pitch_deg"): 2.0}
    path.write_bytes(rewritten(path, changes, path.parent))
    mounted = [(sensor.heading_deg, sensor.pitch_deg) for sensor in load_site(path).sensors]
    assert mounted == [(3, 2), (10, 0), (10, 0), (0, 0)]
    assert "3    # by compass\n        position_m: [0, 1, 2]   # on the roof\n" in path.read_text(
        "utf-8"
    )


def test_files_are_still_found_from_another_folder(path):
    out = path.parent / "a, b" / "new" / "site.yaml"
    out.parent.mkdir(parents=True)
    out.write_bytes(rewritten(path, {}, out.parent))
    assert load_site(out).zones == load_site(path).zones != ()
    assert "}   # from the council" in out.read_text("utf-8")
