import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vedette.errors import InputError
from vedette.site.load import dump_site, load_site
from vedette.site.reference import with_reference

HEAD = "version: 1\norigin: {lat_deg: 52, lon_deg: 4, height_m: 43.6}\n"
DOCS = Path(__file__).parents[2] / "docs" / "site.md"


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "site.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_site(path)

    return load


@pytest.fixture
def problems(load):
    def problems(text):
        with pytest.raises(InputError) as error:
            load(text)
        return [line.split("site.yaml: ", 1)[1] for line in str(error.value).splitlines()]

    return problems


def one_sensor(keys):
    return HEAD + f"nodes:\n- id: a\n  sensors:\n  - {{position_m: [0, 0, 0], {keys}}}\n"


def test_every_problem_comes_at_once_with_its_line(problems):
    found = problems("""\
version: 1
origin: {lat_deg: 95, lon_deg: 4, height_m: 0}
zones:
  - {name: bow, polygon_m: [[0, 0], [9, 9], [9, 0], [0, 9]]}
nodes:
  - id: north
    neighbours: [eest]
    sensors:
      - id: cam
        kind: camera
        sigma_dg: 0.1
      - {id: CAM, kind: sonar, lat_deg: 52, lon_deg: 4}
  - id: east
    id: east2
    sensors:
      - {id: a b, kind: rf, position_m: [0, 0, 0], lat_deg: 52, rate_hz: fast}
  - id: north
    sensors: [{id: c, position_m: [1, 2]}]
""")
    expected = [
        (2, "origin.lat_deg: should be less than or equal to 90, not '95'"),
        (4, "crossing"),
        (7, "no node is called 'eest'; did you mean 'east'?"),
        (9, "has no place"),
        (11, "unknown key; did you mean 'sigma_deg'?"),
        (12, "duplicate id"),
        (12, "not 'sonar'"),
        (12, "half a place; add height_m"),
        (14, "'id' is given twice; the first is on line 13"),
        (16, "up to 40 letters"),
        (16, "should be a valid number, not 'fast'"),
        (16, "two places"),
        (17, "duplicate id"),
        (18, "kind: is missing"),
        (18, "too few values"),
    ]
    assert len(found) == len(expected), found
    for text, (line, words) in zip(found, expected, strict=True):
        assert text.startswith(f"line {line}: ") and words in text


def test_a_split_mesh_names_each_part_once(problems):
    nodes = "nodes:\n- {id: a, neighbours: [b]}\n- {id: b}\n- {id: c, neighbours: [d]}\n- {id: d}\n"
    assert problems(HEAD + nodes) == [
        "line 6: nodes[2]: the mesh is not connected: no links lead from 'c' to 'a'"
    ]


def test_two_nodes_cannot_share_an_address(problems):
    [found] = problems(HEAD + "nodes:\n- {id: a, address: 'h:7400'}\n- {id: b, address: 'h:7400'}")
    assert found.startswith("line 5: nodes[1].address: duplicate")


def test_a_missing_zone_file_is_reported_beside_the_other_problems(problems):
    zone, node = problems(HEAD + "zones:\n- {file: gone.kml}\nnodes:\n- {id: a, adress: x}\n")
    assert zone.startswith("line 4: ") and "gone.kml" in zone
    assert node.startswith("line 6: ") and "did you mean 'address'" in node


@pytest.mark.parametrize("word", ["no", "On", "007", "1.10", "12", "1e3", "0x1F", "2026-03-01"])
def test_an_id_is_the_text_as_typed_and_survives_a_dump(load, word):
    site = load(one_sensor(f"id: {word}, kind: rf"))
    assert site.sensors[0].id == word
    assert load(dump_site(site)).sensors[0].id == word


@pytest.mark.parametrize(("typed", "value"), [("1e-3", 0.001), ("010", 10), ("'0.5'", 0.5)])
def test_a_number_is_the_number_as_typed(load, typed, value):
    assert load(one_sensor(f"id: s, kind: rf, sigma_deg: {typed}")).sensors[0].sigma_deg == value


@pytest.mark.parametrize("typed", ["true", ".nan", "inf", "1:30", "", "0,5"])
def test_what_is_not_a_number_is_never_made_into_one(problems, typed):
    assert problems(one_sensor(f"id: s, kind: rf, heading_deg: {typed}"))[0].startswith("line 6")


def test_a_file_as_windows_saves_it_and_people_type_it_is_the_same_site(load):
    clean = one_sensor("id: s, kind: camera")
    typed = "\ufeff---\n" + clean.replace("camera", "Camera").replace("n: 1", "n: '1'")
    typed += "zones:\n  # - {name: later}\ntracking:\n"
    assert load(typed.replace("\n", "\r\n")) == load(clean)


def test_anchors_and_merges_work(load):
    site = load(
        HEAD + "nodes:\n- id: a\n  sensors:\n"
        "  - &cam {id: s, kind: camera, position_m: [0, 0, 0], rate_hz: 7}\n"
        "  - {<<: *cam, id: t}\n"
    )
    assert [(sensor.id, sensor.rate_hz) for sensor in site.sensors] == [("s", 7), ("t", 7)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "line 1: the file is empty"),
        ("- a\n", "holds no keys"),
        (HEAD + "nodes:\n\t- id: a\n", "line 4: indented with a tab"),
        (HEAD + "name:\xa0x\nnodes: []\n", "line 3: has a no-break space"),
        (HEAD + "nodes: [\n  {id: a}\nname: x\n", "starts on line 3"),
        (HEAD.encode() + b"name: Z\xfcrich\n", "line 3: not UTF-8"),
        (HEAD + "nodes: [{id: a}]\n---\nname: x\n", "line 5: a second document"),
        ("a: &a [*a]\n", "line 1: *a has no finished &a"),
        (HEAD + "nodes:\n\u2013 id: a\n  address: x\n", "line 4: starts with a dash"),
        (one_sensor("id: s, kind: rf, rate_hz: 2,5"), "a comma splits a number"),
        (one_sensor("id: s, kind: rf, rate_hz:2"), "needs a space after its colon"),
        (one_sensor("id: s, kind: rf, heading_deg: \u22125"), "write a number as in"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_file_that_cannot_be_read_says_why(problems, text, words):
    [found] = problems(text)
    assert words in found


def test_curly_quotes_are_quotes(load):
    site = load(one_sensor("id: \u2018s\u2019, kind: rf") + "name: \u201cMy site\u201d")
    assert (site.name, site.sensors[0].id) == ("My site", "s")


@pytest.mark.parametrize(
    ("lat_deg", "lon_deg", "words"),
    [(4, 52, "swapped"), (52, -4, "sign of its longitude"), (25, 4, "check its place")],
)
def test_a_sensor_that_a_slip_puts_far_away_is_refused(problems, lat_deg, lon_deg, words):
    place = f"lat_deg: {lat_deg}, lon_deg: {lon_deg}, height_m: 0"
    [found] = problems(one_sensor("id: s, kind: rf").replace("position_m: [0, 0, 0]", place))
    assert found.startswith("line 6: nodes[0].sensors[0]: is ") and words in found


def test_a_dumped_site_loads_as_an_equal_one(load):
    site = load(
        HEAD + "name: 'Zürich: #1'\nzones: [{centre_m: [0, 0], radius_m: 1e2}]\nnodes:\n- id: a\n"
        "  sensors: [{id: s, kind: rf, lat_deg: 52.001, lon_deg: 4, height_m: 50}]\n- {id: b}\n"
    )
    assert site.sensors[0].enu_m == pytest.approx((0, 111.27, 6.4), abs=0.01)
    assert load(dump_site(site)).model_dump() == site.model_dump()


KEYS = st.sampled_from(["id", "sensors", "neighbours", "kind", "file", "address", "lat_deg", "<<"])
JUNK = st.recursive(
    st.sampled_from(["a", "b", "1", "~", "camera", "''"]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(KEYS, inner, max_size=4).map(
            lambda pairs: "{" + ", ".join(f"{key}: {value}" for key, value in pairs.items()) + "}"
        )
    ),
)


@given(JUNK, JUNK)
@settings(max_examples=150)
def test_any_shape_of_file_loads_or_gets_lines(tmp_path_factory, nodes, zones):
    path = tmp_path_factory.getbasetemp() / "junk.yaml"
    path.write_text(f"{HEAD}nodes: [{nodes}]\nzones: [{zones}]\n")
    try:
        assert load_site(path).nodes
    except InputError as error:
        assert all(re.search(r": line [34]: ", line) for line in str(error).splitlines())


def test_the_key_reference_is_up_to_date():
    page = DOCS.read_text(encoding="utf-8")
    assert page == with_reference(page), "run: python -m vedette.site.reference docs/site.md"


def test_the_smallest_site_in_the_docs_loads(load):
    example = DOCS.read_text(encoding="utf-8").split("```yaml\n")[1].split("```")[0]
    assert load(example).sensors[0].id == "north-radar"


def test_an_output_may_name_only_real_nodes(tmp_path):
    path = tmp_path / "site.yaml"
    path.write_text(
        "version: 1\norigin: {lat_deg: 0, lon_deg: 0, height_m: 0}\nnodes: [{id: north}]\n"
        "alerts:\n  outputs:\n    - {name: chat, apprise: {env: URL}, nodes: [nort]}\n"
    )
    with pytest.raises(InputError, match=r"6.*no node is called 'nort'; did you mean 'north'"):
        load_site(path)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("\u201cO\u2019Brien\u2019s\u201d", "O\u2019Brien\u2019s"),
        ("\u2019t Jans\u2019", "\u2019t Jans\u2019"),
        ("\u201cA\u201d and \u201cB\u201d", "\u201cA\u201d and \u201cB\u201d"),
        ("'\u201cCore\u201d'", "\u201cCore\u201d"),
    ],
)
def test_a_name_keeps_its_own_apostrophes_and_quotes_through_a_dump(load, typed, name):
    site = load(one_sensor("id: s, kind: rf") + f"name: {typed}")
    assert site.name == load(dump_site(site)).name == name


@pytest.mark.parametrize(
    ("origin", "place", "range_m", "warned"),
    [
        ((51.5, -0.43), (51.5, 0.43), 5e3, True),
        ((51.5, -0.43), (51.5, 0.43), 1e5, False),
        ((0.27, 32.5), (-0.27, 32.5), 5e3, True),
        ((30.05, 31.24), (31.2, 29.95), 5e3, True),
        ((52, 4), (52, 4.88), 5e3, False),
    ],
)
def test_a_real_sensor_that_looks_like_a_slip_is_kept(load, caplog, origin, place, range_m, warned):
    keys = "lat_deg: {}, lon_deg: {}, height_m: 0"
    radar = f"id: s, kind: radar, max_range_m: {range_m}, {keys.format(*place)}"
    head = f"version: 1\norigin: {{{keys.format(*origin)}}}\n"
    site = load(head + f"nodes: [{{id: a, sensors: [{{{radar}}}]}}]")
    assert max(map(abs, site.sensors[0].position_m)) > 59_000
    assert ("Sensor s is " in caplog.text) == warned
