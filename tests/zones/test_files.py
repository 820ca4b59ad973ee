import json
import zipfile

import pytest
import shapely

from tests import needs
from vedette.errors import InputError
from vedette.geo import Frame
from vedette.site.load import dump_site, load_site
from vedette.site.zone import Zone
from vedette.zones.files import read_zone_file

FRAME = Frame(52, 4, 43.6)
SQUARE = [(3.999, 51.999), (4.001, 51.999), (4.001, 52.001), (3.999, 52.001), (3.999, 51.999)]
HOLE = [(4, 52), (4.0005, 52), (4.0005, 52.0005), (4, 52)]
BOW_TIE = [SQUARE[k] for k in (0, 2, 1, 3, 0)]


def ring(corners, height=0):
    text = " ".join(f"{lon},{lat},{height}" for lon, lat in corners)
    return f"<LinearRing><coordinates>\n{text}\n</coordinates></LinearRing>"


def polygon(corners=SQUARE, height=0, more=""):
    return f"<Polygon>{more}<outerBoundaryIs>{ring(corners, height)}</outerBoundaryIs></Polygon>"


def kml(*shapes, name="Yard"):
    marks = "".join(f"<Placemark><name>{name}</name>{shape}</Placemark>" for shape in shapes)
    return f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{marks}</Document></kml>'


def geojson(kind="Polygon", coordinates=(SQUARE,), properties=None, **more):
    geometry = {"type": kind, "coordinates": coordinates, **more}
    feature = {
        "type": "Feature",
        "properties": properties or {"name": "Yard"},
        "geometry": geometry,
    }
    return json.dumps({"type": "FeatureCollection", "features": [feature]})


def layer(lower, upper, datum, uom="m"):
    limits = {"lower": lower, "upper": upper, "uom": uom}
    return limits | {"lowerReference": datum, "upperReference": datum}


@pytest.fixture
def read(tmp_path):
    def read(content, frame=FRAME, suffix=None, **entry):
        path = tmp_path / f"zones.{suffix or ('kml' if content.startswith('<') else 'geojson')}"
        if suffix == "kmz":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("doc.kml", content)
        else:
            path.write_text(content, encoding="utf-8")
        return read_zone_file(Zone(file=path.name, **entry), path, frame)

    return read


def test_every_format_gives_the_same_zone(read):
    drawn = kml(polygon(more=f"<innerBoundaryIs>{ring(HOLE)}</innerBoundaryIs>"))

    [zone] = read(drawn)

    assert (zone.name, zone.floor_m, zone.ceiling_m, len(zone.holes_m)) == ("Yard", None, None, 1)
    assert zone.polygon_m[2] == pytest.approx((68.68, 111.27), abs=0.02)
    assert read(drawn, suffix="kmz") == read(geojson(coordinates=[SQUARE, HOLE])) == [zone]
    assert read(drawn.replace(",", ", "), suffix="KML") == [zone]
    assert read("\ufeff" + geojson("MultiPolygon", [[SQUARE[:-1], HOLE]])) == [zone]


def test_a_closed_line_is_an_outline_and_a_pin_is_passed_over(read):
    pin = "<Point><coordinates>4,52</coordinates></Point>"
    fence = ring(SQUARE).replace("LinearRing", "LineString")

    assert read(kml(pin, fence)) == read(geojson("LineString", SQUARE)) == read(kml(polygon()))


@pytest.mark.parametrize(
    ("mode", "extrude", "ceiling_m"),
    [
        ("relativeToGround", 1, 120),
        ("Absolute", "TRUE", 110),
        ("clampToGround", 1, None),
        ("relativeToGround", 0, None),
    ],
)
def test_only_an_extruded_polygon_off_the_ground_has_a_ceiling(read, mode, extrude, ceiling_m):
    more = f"<extrude>{extrude}</extrude><altitudeMode>{mode}</altitudeMode>"

    [zone] = read(kml(polygon(SQUARE, 120, more)), Frame(52, 4, 53.6), geoid_separation_m=43.6)

    assert (zone.floor_m, zone.ceiling_m) == (None, ceiling_m)


@pytest.mark.parametrize(
    ("given", "limits_m"),
    [
        (layer(0, 120, "AGL"), (None, 120)),
        (layer(100, 400, "AGL", "ft"), (30.48, 121.92)),
        (layer(20, 100, "AMSL"), (20, 100)),
        (layer(63.6, 143.6, "WGS84"), (20, 100)),
    ],
)
def test_a_layer_keeps_its_datum_and_unit(read, given, limits_m):
    [zone] = read(geojson(layer=given), geoid_separation_m=43.6)

    assert (zone.floor_m, zone.ceiling_m) == limits_m


@pytest.mark.parametrize("key", ["radius", "Radius", "RADIUS", "radius_m"])
def test_a_circle_is_not_taken_for_a_pin(read, key):
    [zone] = read(geojson("Point", [4, 52], {key: 80}))

    assert zone.radius_m == 80


def test_a_far_zone_follows_the_curve_of_the_earth(read):
    [zone] = read(geojson("Point", [4, 52.3], extent={"radius": 1}, layer=layer(0, 120, "AGL")))

    expected = FRAME.to_enu_m(52.3, 4, 43.6 + 120)
    assert (*zone.centre_m, zone.ceiling_m) == pytest.approx(expected, abs=0.7)


def test_a_long_edge_follows_its_parallel_and_may_cross_the_date_line(read):
    corners = [(179, 52), (-179, 52), (-179, 53), (179, 53)]

    [zone] = read(geojson(coordinates=[corners]), Frame(52, 180, 0))

    assert shapely.LinearRing(zone.polygon_m).distance(shapely.Point(0, 0)) < 1


def test_the_entry_s_limits_and_priority_apply_and_a_nameless_zone_is_named(read):
    content = geojson(properties={"name": None}, layer=layer(20, 100, "AMSL"))

    [zone] = read(content, floor_m=5, ceiling_m=60, priority=3)

    assert (zone.name, zone.floor_m, zone.ceiling_m, zone.priority) == ("zones 1", 5, 60, 3)


def test_a_name_stays_text(read):
    [zone] = read(kml(polygon(), name="<![CDATA[<b>=Двор</b>\n & co]]>"))

    assert zone.name == "<b>=Двор</b> & co"


BOMB = '<!DOCTYPE k [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><kml>&b;</kml>'
LINK = "<kml><NetworkLink><Link><href>other.kml</href></Link></NetworkLink></kml>"
FAR = [(lon + 90, lat) for lon, lat in SQUARE]
FAR_PIN = "<Point><coordinates>14,52</coordinates></Point>"
UNUSABLE = [
    (kml(polygon(), polygon(BOW_TIE)), r"placemark 2 \('Yard'\): .*without crossing"),
    (kml(polygon(SQUARE[:2])), "'Yard'.*three different corners"),
    (kml(polygon()).replace("4.001", "east"), "'Yard'.*'east'"),
    (kml(polygon()).replace(".", ","), "'Yard'.*decimals"),
    (kml(polygon(), ""), "placemark 2.*has no polygon"),
    (kml("<Point><coordinates>4,52</coordinates></Point>"), "no zone.*'Yard'.*point"),
    (kml(), "holds no zone"),
    (kml(polygon())[:-9], "not well-formed XML.*line"),
    (BOMB, "entities"),
    (LINK, "other.kml"),
    (geojson("LineString", SQUARE[:3]), "'Yard'.*not closed"),
    (geojson(coordinates=[[c[::-1] for c in SQUARE]]), "'Yard'.*longitude are swapped"),
    (kml(polygon(), polygon([(-x, y) for x, y in SQUARE])), "placemark 2.*sign of its longitude"),
    (kml(polygon(), polygon([(x, -y) for x, y in SQUARE])), "placemark 2.*sign of its latitude"),
    (kml(polygon(), polygon([*SQUARE[:2], (-4.001, 52.001)])), "2.*corner.*sign of its longitude"),
    (kml(polygon(), FAR_PIN, polygon([(-x, y) for x, y in SQUARE])), "3.*sign of its longitude"),
    (geojson(coordinates=[FAR]), "no zone.*'Yard'.*km from"),
    (geojson(coordinates=[[(155000, 463000)] * 4]), "'Yard'.*WGS 84 degrees"),
    (geojson(coordinates=[[(float("nan"), 52)] * 4]), "'Yard'.*nan"),
    (geojson(coordinates=SQUARE), "'Yard'.*coordinates"),
    (geojson(coordinates=[]), "'Yard'.*empty"),
    (geojson(coordinates=[SQUARE, [(x + 0.1, y) for x, y in HOLE]]), "'Yard'.*holes"),
    (geojson(layer=layer(0, 120, "AMSL")), "'Yard'.*geoid_separation_m"),
    (geojson(layer=layer(0, 120, "AGL", "FL")), "'Yard'.*uom"),
    (geojson(layer=layer(120, 50, "AGL")), "'Yard'.*below"),
    (geojson("Point", [4, 52], extent={"radius": -1}), "'Yard'.*radius"),
    ('{"type": "Feature", "id": 7, "geometry": null}', r"feature 1 \('7'\): has no"),
    ("[" * 100_000, "nested too deeply"),
    ("", "not JSON"),
]


@pytest.mark.parametrize(("content", "message"), UNUSABLE, ids=[m for _, m in UNUSABLE])
def test_an_unusable_file_names_the_place_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=rf"zones\.\w+: .*{message}"):
        read(content)


def test_what_may_be_a_swap_or_another_town_is_kept_and_named(read, caplog):
    cairo = [(x + 27, y - 22) for x, y in SQUARE]

    assert len(read(kml(polygon(cairo), polygon([c[::-1] for c in cairo])), Frame(30, 31, 0))) == 2
    assert "placemark 2" in caplog.text and "swapped" in caplog.text


def test_across_the_meridian_a_corridor_is_kept_and_a_lost_sign_is_refused(read, caplog):
    corridor, frame = [(-0.3, 51.5), (0.3, 51.5), (0.3, 51.51), (-0.3, 51.51)], Frame(51.5, -0.3, 0)
    yard = polygon([(x - 3.7, y - 0.5) for x, y in SQUARE])

    assert len(read(kml(polygon(corridor)), frame)) == 1 and "sign of its" in caplog.text
    assert len(read(kml(yard, "<Point><coordinates>-0.3,51.9</coordinates></Point>"), frame)) == 1
    with pytest.raises(InputError, match="sign of its longitude"):
        read(kml(yard), frame)


def test_a_far_outline_of_any_usual_length_is_only_left_out(read):
    coast = [(94 + k / 1e5, 52 + k % 2 / 1e3) for k in range(25_000)]

    assert len(read(kml(polygon(), polygon(coast)))) == 1
    assert len(read(geojson("MultiPolygon", [[SQUARE], [coast]]))) == 1


def test_a_site_holds_five_full_zone_files(tmp_path, monkeypatch):
    monkeypatch.setattr("vedette.zones.files.MAX_ZONES", 2)
    (tmp_path / "z.kml").write_text(kml(polygon(), polygon()))
    head = "version: 1\norigin: {lat_deg: 52, lon_deg: 4, height_m: 0}\nnodes: [{id: a}]\nzones:\n"
    (path := tmp_path / "site.yaml").write_text(head + "- file: z.kml\n" * 5)
    assert len(load_site(path).zones) == 10
    path.write_text(head + "- file: z.kml\n" * 6)
    with pytest.raises(InputError, match="files are over the limit of 10 shapes"):
        load_site(path)


def test_a_wide_zone_across_the_meridian_is_no_slip(read):
    corners = [(0.3, 51.5), (0, 51.8), (-0.4, 51.5), (0, 51.2)]

    assert len(read(kml(polygon(corners)), Frame(51.5, -0.3, 0))) == 1


def test_a_zone_left_out_for_its_distance_is_named(read, caplog):
    assert len(read(kml(polygon(), polygon(FAR)))) == 1
    assert "placemark 2 ('Yard') is 5,5" in caplog.text


def real(name, lat_deg, lon_deg):
    path = needs.data(f"formats/zones/{name}")
    return read_zone_file(Zone(file=name), path, Frame(lat_deg, lon_deg, 50))


def holding_the_origin(zones):
    return [z for z in zones if shapely.contains_xy(shapely.Polygon(z.polygon_m), 0, 0)]


def test_the_solids_of_the_uk_s_restrictions():
    zones = real("uk_uas_restrictions_2022-12-29.kmz", 53.3537, -2.275)

    [airport] = holding_the_origin(zones)
    assert len(zones) == 924 and sum(zone.floor_m is not None for zone in zones) == 42
    assert "MANCHESTER" in airport.name and airport.ceiling_m == 609.6


def test_finland_s_restricted_areas():
    zones = real("finland_restricted.geojson", 60.372, 26.347)

    assert len(zones) == 51 and [zone.name for zone in holding_the_origin(zones)] == ["Loviisa"]


def test_the_ed_318_examples():
    upper, lower, circle = real("Example_Collection.json", 49.015, 2.66)

    assert (upper.name, upper.floor_m, upper.ceiling_m) == ("LFPG-2", 50, 150)
    assert (lower.floor_m, lower.ceiling_m) == (None, 50)
    assert (circle.name, circle.radius_m) == ("Fictitious circle", 3500)


SITE = "version: 1\norigin: {lat_deg: 52, lon_deg: 4, height_m: 0}\nnodes: [{id: n}]\nzones:\n"


def test_a_site_s_zones_all_have_names_and_survive_saving(tmp_path):
    (tmp_path / "yard.kml").write_text(kml(polygon()))
    path = tmp_path / "site.yaml"
    path.write_text(SITE + "- {file: yard.kml}\n- {centre_m: [0, 9], radius_m: 5}\n")

    site = load_site(path)
    path.write_text(dump_site(site))

    assert [zone.name for zone in site.zones] == ["Yard", "5 m circle at 0, 9"]
    assert load_site(path).zones == site.zones


@pytest.mark.parametrize(
    ("zone", "message"),
    [
        ("{name: a}", "exactly one of"),
        ("{centre_m: [0, 0]}", "both centre_m and radius_m"),
        ("{centre_m: [0, 0], radius_m: 5, floor_m: 9, ceiling_m: 9}", "below"),
        ("{polygon_m: [[0, 0], [9, 9], [9, 0], [0, 9]]}", "without crossing"),
        ("{polygon_m: [[0, 0], [1, 1], [2, 2]]}", "round an area"),
        ("{centre_m: [0, 0], radius_m: 5, holes_m: [[[0, 0], [9, 0], [0, 1]]]}", "holes"),
        ("{file: absent.kml}", "absent.kml"),
    ],
)
def test_a_wrong_shape_is_a_problem_of_the_site_file(tmp_path, zone, message):
    (tmp_path / "site.yaml").write_text(f"{SITE}- {zone}\n")

    with pytest.raises(InputError, match=rf"site.yaml\D+5\b.*{message}"):
        load_site(tmp_path / "site.yaml")
