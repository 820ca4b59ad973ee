import csv
import gzip
import random
import re
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import needs
from tests.tables.sites import small_site
from vedette.errors import InputError
from vedette.site.load import load_site
from vedette.tables import observations, reader
from vedette.tables.cells import NO_TIME
from vedette.tables.observations import read_observations, write_observations

SITE = small_site()
CLEAN = """\
time_s,sensor_id,azimuth_deg,elevation_deg,range_m,class,confidence,identity
0.05,cam,10.5,-2.25,,drone,0.8,
0.05,cam,350.125,30,,,,B
0.05,cam,350.125,30,,,,A
0.05,radar,200,,1234.5,bird,0.6,
0.1,cam,,,,,,
1.25,rf,45,,,,,
"""
HEADER, *ROWS = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(text, name="o.csv", site=SITE):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_observations(tmp_path / name, site)

    return read


def content(recording):
    received = None if recording.received_ns is None else recording.received_ns.tolist()
    return recording.rows.tobytes(), recording.identities, received, recording.conditions.tobytes()


def each_row(change):
    return "".join(f"{change(line.split(','))}\n" for line in CLEAN.splitlines())


def test_a_clean_table_gives_its_values(read):
    recording = read(CLEAN)
    rows = recording.rows
    assert rows["time_ns"].tolist() == [50_000_000] * 4 + [100_000_000, 1_250_000_000]
    assert rows["sensor"].tolist() == [0, 0, 0, 2, 0, 3]
    np.testing.assert_equal(rows["azimuth_deg"], [10.5, 350.125, 350.125, 200, np.nan, 45])
    np.testing.assert_equal(rows["elevation_deg"], [-2.25, 30, 30, np.nan, np.nan, np.nan])
    assert rows["range_m"][3] == 1234.5
    assert rows["class_index"].tolist() == [0, -1, -1, 1, -1, -1]
    assert recording.identities == {1: "A", 2: "B"}
    assert (recording.tally.read, recording.tally.describe()) == (6, [])


SAVED = {
    "reversed": "\n".join([HEADER, *ROWS[::-1]]),
    "repeated": "\n".join([HEADER, *ROWS, *ROWS[1:]]) + "\n",
    "joined files": CLEAN + CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": each_row(lambda c: ",".join(f'"{x}"' for x in c).replace(".", ",")),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234,", "1.234,"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands spaces": CLEAN.replace("1234.5", "1\u202f234.5"),
    "tabs": CLEAN.replace(",", "\t"),
    "titles": 'sep=,\nFlight "7, time_s in seconds\n\n' + CLEAN,
    "capitals": CLEAN.upper(),
    "header in words": CLEAN.replace("azimuth_deg", "Azimuth (deg)").replace(
        "sensor_id", "Sensor ID"
    ),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,,\n  \n# a comment\n"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", " , "),
    "columns reversed": each_row(lambda cells: ",".join(cells[::-1])),
    "other columns": each_row(lambda cells: ",".join(['"two\nlines"', *cells, ""])).replace(
        '"two\nlines"', "note", 1
    ),
    "short rows": re.sub(r",+\n", "\n", CLEAN),
    "negative azimuth": CLEAN.replace("350.125", "-9.875").replace("-2.25", "\u22122.25"),
    "latin-1 title": b"Z\xfcrich\n" + CLEAN.encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, form):
    recording = read(SAVED[form])
    assert content(recording) == content(read(CLEAN))
    assert recording.tally.describe() == []
    assert recording.tally.read == 6 + recording.tally.repeated


def test_a_real_flight_reads_the_same_shuffled_repeated_and_gzipped(read):
    folder = needs.data("radar-flights/scenario_1_1")
    site = load_site(folder / "site.yaml")
    header, *rows = (folder / "observations.csv").read_text().splitlines()
    clean = read_observations(folder / "observations.csv", site)
    assert (clean.tally.read, clean.tally.describe()) == (7971, [])
    rows += rows[::3]
    random.Random(0).shuffle(rows)
    untidy = "\n".join([header, *rows]).replace(",", ";").replace(".", ",")
    assert content(read(gzip.compress(untidy.encode()), "o.CSV.GZ", site)) == content(clean)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"azimuth_deg": "NaN"}, "azimuth_deg is not a finite number: 'NaN'"),
        ({"range_m": "1e999"}, "not a finite"),
        ({"azimuth_deg": "#DIV/0!"}, "is not a number"),
        ({"azimuth_deg": "400"}, "azimuth_deg is outside -180 to 360: '400.0'"),
        ({"azimuth_deg": "1", "elevation_deg": "-91"}, "elevation_deg is outside"),
        ({"elevation_deg": "5"}, "elevation_deg with no azimuth_deg"),
        ({"range_m": "-5"}, "range_m is outside"),
        ({"range_m": '"1,234"'}, "ambiguous"),
        ({"confidence": "1e300"}, "confidence is outside"),
        ({"sensor_id": "nobody"}, "unknown sensor: 'nobody'"),
        ({"sensor_id": ""}, "sensor_id is empty"),
        ({"time_s": ""}, "time is empty"),
        ({"time_s": "Total"}, "time_s is not a number"),
        ({"time_s": "1e12"}, "too far from 1970"),
        ({"time_s": "0"}, "far from the rest"),
        ({"east_m": "5"}, "east_m with no north_m"),
        ({"lat_deg": "0", "lon_deg": "0"}, "both 0"),
        ({"lat_deg": "4", "lon_deg": "52"}, "swapped"),
        ({"tdoa_s": "1e-7"}, "no reference_id"),
        ({"tdoa_s": "0", "reference_id": "cam"}, "own sensor"),
        ({"tdoa_s": "0", "reference_id": "x"}, "unknown reference"),
        ({"tdoa_s": "0", "reference_id": "rf"}, "two sensors of kind rf"),
        ({"sensor_id": "rf2", "tdoa_s": "2e-6", "reference_id": "rf"}, "longer than a signal"),
        ({"received_s": "0"}, "before the row's own time"),
        ({"received_s": "1900000000"}, "over an hour after"),
        ({"backlit": "maybe"}, "backlit is not 1 or 0"),
        ({"azimuth_deg": "12,5"}, "more cells than the header"),
    ],
    ids=str,
)
def test_a_row_that_cannot_be_right_is_counted_reported_and_skipped(read, cells, words):
    bad = {"time_s": "1800000000.5", "sensor_id": "cam"} | cells
    good = ["1800000000.25,cam", "1800000001,mic"]
    recording = read(f"title\n{','.join(bad)}\n{good[0]}\n\n{','.join(bad.values())}\n{good[1]}\n")
    [(line, reason)] = recording.tally.rejections
    assert line == 5 and words in reason
    assert (recording.tally.read, recording.tally.rejected) == (3, 1)
    assert recording.rows["time_ns"].tolist() == [1800000000_250000000, 1800000001_000000000]


def test_lines_stay_right_past_cells_of_several_lines_and_across_batches(read):
    rows = [f'{n},cam,{999 if n % 700 == 1 else 5},"a\nb"' for n in range(1500)]
    tally = read("\n".join(["time_s,sensor_id,azimuth_deg,note", *rows])).tally
    assert [line for line, _ in tally.rejections] == [4, 1404, 2804]


def test_every_rejection_is_counted_though_only_so_many_are_listed(read):
    tally = read("time_s,sensor_id,azimuth_deg\n0,cam,1\n" + "1,cam,x\n1,who,1\n" * 3000).tally
    assert (tally.rejected, len(tally.rejections)) == (6000, 1000)
    assert tally.describe()[-1].endswith("6,000 of 6,001 rows rejected")


def test_a_row_cut_short_by_the_end_of_the_file_is_not_believed(read):
    recording = read(CLEAN + "2,cam,23")
    assert recording.tally.rejections == ((8, "the file ends in the middle of this row"),)


def test_a_number_is_not_guessed_where_the_columns_disagree_on_the_mark(read):
    recording = read(
        "time_s;sensor_id;azimuth_deg;range_m\n1.5;cam;10,5;1.200\n2.5;cam;11,125;400\n"
    )
    assert "ambiguous" in recording.tally.rejections[0].reason
    assert recording.rows[["azimuth_deg", "range_m"]].tolist() == [(11.125, 400)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no header row"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("time_s,sensor,azimuth_deg\n", "line 1: the header lacks sensor_id"),
        ("time_s,sensor_id,range_m,Range_m\n", "two columns called range_m"),
        ("time_s,sensor_id,azimuth\n1,cam,5\n", "did you mean 'azimuth_deg'"),
        ("time_s,sensor_id\n1,other\n", "no row can be used"),
        (CLEAN.replace(",B", ',"B'), "line 3: a quote opens here"),
        (CLEAN + '2,"cam\n' + "3,cam\n" * 30_000, "line 8: a quote opens here"),
        (CLEAN + "1" * 70_000, "line 8: over the limit"),
        ("time,sensor_id\n03/04/2026 10:00:00,cam\n", "line 2: the date is ambiguous"),
    ],
    ids=lambda value: ascii(value[-20:]),
)
def test_a_table_that_cannot_be_used_is_refused_with_the_cause(read, text, words):
    with pytest.raises(InputError, match=re.escape(words)):
        read(text)


def test_a_broken_or_endless_archive_is_refused(read, monkeypatch):
    with pytest.raises(InputError, match="not a whole gzip"):
        read(gzip.compress(CLEAN.encode())[:-20], "o.csv.gz")
    monkeypatch.setattr(reader, "MAX_LINES", 2000)
    with pytest.raises(InputError, match="limit of 2,000 lines"):
        read(gzip.compress(CLEAN.encode() + b"\n" * 10**6), "o.csv.gz")


def test_columns_that_were_probably_meant_are_pointed_out(read):
    [note] = read("time_s,sensor_id,azimuth_deg,elevation\n1,cam,5,6\n").tally.notes
    assert "did you mean 'elevation_deg'" in note
    [note] = read("time_s,sensor_id,az,el\n1,cam,5,6\n").tally.notes
    assert "no column holds a measurement" in note


@pytest.mark.parametrize(
    "spelt",
    [
        "2026-03-{day}T14:05:06.25Z",
        "2026-03-{day} 14:05:06,250",
        "2026-03-{day}T19:35:06.25+05:30",
        "2026-03-{day} 15:05:06.25 UTC+1",
        "202603{day}T140506.25Z",
        "2026/03/{day} 14:05:06.25",
        "{day}.03.2026 14:05:06.25",
        "{day}/03/26 14:05:06.25",
        "3/{day}/2026 2:05:06.25 PM",
        "{day} Mar 2026 14:05:06.25",
        "March {day}, 2026 14:05:06.25 GMT",
    ],
)
def test_dates_in_any_spelling_are_the_same_instant(read, spelt):
    spellings = [spelt.replace("25", hundredths) for hundredths in ("25", "26", "27")] * 500
    rows = [f"{each.format(day=day)};cam\n" for day in (12, 13) for each in spellings]
    time_ns = read("".join(["time;sensor_id\n", *rows])).rows["time_ns"]
    assert time_ns[::3].tolist() == [1773324306_250000000, 1773410706_250000000]


@pytest.mark.parametrize(
    "spelt", ["2026-03-12 14:05:06 CST", "2026-03-12", "14:05:06", "46093.5", "2026-02-30 01:00:00"]
)
def test_a_date_that_is_not_one_instant_is_rejected(read, spelt):
    recording = read(f"time,sensor_id\n2026-03-12 14:05:06,cam\n{spelt},mic\n")
    assert (len(recording.rows), recording.tally.rejections[0].line) == (1, 3)


def test_unix_times_are_exact(read):
    time_ns = read("time_s,sensor_id\n1800000000.1,cam\n1800000000.123456789,cam\n").rows["time_ns"]
    assert time_ns.tolist() == [1800000000_100000000, 1800000000_123456789]


def test_a_second_flight_the_next_day_stays_and_a_sensor_is_judged_after_its_offset(read):
    days = [f"{1800000000 + day * 86400 + n},mic" for day in (0, 1) for n in range(7)]
    recording = read(
        "\n".join(["time_s,sensor_id", "5.5,cam", *days]), site=small_site(clock_offset_s=1.8e9)
    )
    assert recording.tally.rejected == 0
    assert recording.rows[6][["time_ns", "sensor"]].item() == (5_500_000_000, 0)


def test_a_sensor_on_another_time_zone_is_named(read):
    rows = [f"{1800000000 + n},{sensor}" for n in range(5) for sensor in ("mic", "rf")]
    rows += [f"{1800007200 + n},cam" for n in range(5)]
    [note] = read("\n".join(["time_s,sensor_id", *rows])).tally.notes
    assert note.startswith("cam never reports while another sensor does")


def test_a_clock_that_counts_from_zero_among_unix_times_is_rejected(read):
    rows = [f"{start + n},{name}" for n in range(5) for start, name in ((0, "cam"), (18e8, "mic"))]
    assert read("\n".join(["time_s,sensor_id", *rows])).tally.rejected == 5


def test_latitude_becomes_local_and_an_unknown_height_stays_unknown(read):
    rows = read(
        "time_s,sensor_id,lat_deg,lon_deg,height_m\n1,rf,52.001,4,143.6\n2,rf,52.001,4,\n"
    ).rows
    np.testing.assert_allclose(rows["north_m"], 111.27, atol=0.01)
    np.testing.assert_allclose(rows["east_m"], 0, atol=1e-6)
    np.testing.assert_allclose(rows["up_m"], [100, np.nan], atol=0.01)


def test_an_odd_label_or_name_never_hides_the_detection(read):
    recording = read(f"time_s,sensor_id,azimuth_deg,class,identity\n1,rf,5,kite,{'x' * 99}\0\n")
    assert recording.rows[["azimuth_deg", "class_index"]].tolist() == [(5, -1)]
    assert recording.identities == {0: "x" * 63 + "…"}
    assert "'kite'" in recording.tally.notes[0]


def test_a_row_of_conditions_is_a_scan_only_if_it_measures_something(read):
    recording = read("time_s,sensor_id,azimuth_deg,wind_mps,backlit\n1,mic,,7.5,\n2,cam,9,,1\n")
    assert recording.rows["azimuth_deg"].tolist() == [9]
    assert recording.conditions[["sensor", "backlit"]].tolist() == [(1, -1), (0, 1)]
    assert recording.conditions["wind_mps"][0] == 7.5


def test_a_row_that_came_twice_came_at_the_earlier_time(read):
    recording = read("time_s,sensor_id,received_s\n1,cam,3\n1,cam,2\n2,cam,\n")
    assert recording.received_ns.tolist() == [2_000_000_000, NO_TIME]


def test_a_scan_too_large_for_a_message_loses_its_excess_loudly(read, monkeypatch):
    monkeypatch.setattr(observations, "MAX_OBSERVATIONS", 2)
    recording = read(CLEAN)
    assert (len(recording.rows), recording.tally.rejected, recording.tally.repeated) == (5, 1, 0)


@pytest.mark.parametrize("name", ["w.csv", "w.csv.gz"])
def test_what_is_written_reads_back_unchanged(read, tmp_path, name):
    recording = read(
        "time_s,sensor_id,azimuth_deg,east_m,north_m,tdoa_s,reference_id,sigma_deg,class,"
        "confidence,identity,received_s,wind_mps,light_lux,backlit\n"
        "1800000000.123456789,cam,0.30000000000000004,,,,,0.07,drone,0.9,=1+2,1800000001,3.5,,0\n"
        '1800000001,rf,,-1.5,2,-3.3e-7,rf2,,,,"\'\'a, ""b""",,,,\n'
        "1800000002,mic,,,,,,,,,,,,120,\n"
    )
    assert recording.identities == {0: "=1+2", 1: '\'a, "b"'}
    write_observations(tmp_path / name, SITE, recording)
    assert content(read_observations(tmp_path / name, SITE)) == content(recording)
    with (gzip.open if name.endswith("gz") else open)(tmp_path / name, "rt") as file:
        assert "'=1+2" in [row["identity"] for row in csv.DictReader(file)]


CELLS = st.sampled_from(["", " ", "1", "-1,5", "1e9", "nan", "cam", "rf", "\0", "1.2.3", "٣", "'"])


@given(st.lists(st.lists(CELLS, max_size=9), max_size=6), st.sampled_from(["time_s", "time"]))
@settings(max_examples=200)
def test_any_rows_are_accounted_for_or_refused(tmp_path_factory, rows, time):
    path = tmp_path_factory.getbasetemp() / "junk.csv"
    header = [time, "sensor_id", "received_s", "lat_deg", "lon_deg", "tdoa_s", "reference_id"]
    path.write_text("".join(";".join(row) + "\n" for row in [header, *rows]), encoding="utf-8")
    try:
        recording = read_observations(path, SITE)
    except InputError as error:
        assert "no row can be used" in str(error)
    else:
        tally = recording.tally
        assert tally.read == len(recording.rows) + tally.rejected + tally.repeated


@pytest.mark.parametrize(
    ("delimiter", "cell"), [*product(";\t", ("1.250", "1,250")), (",", '"1,250"')]
)
def test_thousands_among_whole_numbers_are_not_taken_for_decimals(read, delimiter, cell):
    rows = [("time_s", "sensor_id", "range_m"), ("1", "radar", cell), ("2", "radar", "900")]
    recording = read("".join(delimiter.join(row) + "\n" for row in rows))
    assert recording.rows["range_m"].tolist() == [900]
    assert "use no thousands marks" in recording.tally.describe()[0]


def test_a_swiss_thousands_mark_and_a_dash_for_a_minus(read):
    rows = read("time_s;sensor_id;east_m;north_m\n1;radar;1\u2019250.5;\u20133\n").rows
    assert rows[["east_m", "north_m"]].tolist() == [(1250.5, -3)]


def test_letters_lost_to_another_encoding_are_pointed_out(read):
    recording = read(CLEAN.replace(",A", ",Möwe").encode("cp1252"))
    assert len(recording.rows) == 6
    assert recording.tally.notes == (
        "line 4: identity has lost letters; save the file as CSV UTF-8",
    )


@pytest.mark.parametrize(("each_second", "notes"), [(20, 1), (3, 0)])
def test_times_that_a_spreadsheet_has_rounded_are_pointed_out(read, each_second, notes):
    rows = (f"{1 + k // each_second},cam,{k}\n" for k in range(60))
    recording = read("time_s,sensor_id,azimuth_deg\n" + "".join(rows))
    assert ["rounded the times" in note for note in recording.tally.notes] == [True] * notes


def test_a_position_s_own_error_is_in_metres_and_reads_back(read, tmp_path):
    recording = read(
        "time_s,sensor_id,azimuth_deg,east_m,north_m,sigma_deg,sigma_m\n"
        "1,radar,5,,,2,30\n2,radar,,1,1,2,300\n3,radar,,1,1,2,\n"
    )
    np.testing.assert_equal(recording.rows["sigma_deg"], [2, 300, np.nan])
    write_observations(tmp_path / "again.csv", SITE, recording)
    assert content(read_observations(tmp_path / "again.csv", SITE)) == content(recording)


@pytest.mark.parametrize(("delimiter", "mark"), [*product(";\t", ".,")])
@pytest.mark.parametrize(
    "text",
    [
        "time_s|sensor_id|range_m\n10.000|radar|1.250\n10.100|radar|900.000\n",
        "time_s|sensor_id|azimuth_deg|range_m\n1|radar|1.250|1.250\n2|radar|45|900\n",
    ],
)
def test_times_or_angles_with_three_decimals_settle_the_mark(read, text, delimiter, mark):
    recording = read(text.replace("|", delimiter).replace(".", mark))
    assert recording.rows["range_m"].tolist() == [1.25, 900]
