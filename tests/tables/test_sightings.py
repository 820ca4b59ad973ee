from tests.tables.sites import small_site
from vedette.site.risk import Scout
from vedette.tables.sightings import read_sightings


def test_swapped_latitude_and_longitude_are_named_as_the_cause(tmp_path):
    site = small_site().model_copy(update={"scouts": (Scout(id="uav"),)})
    path = tmp_path / "sightings.csv"
    path.write_text("time_s,scout_id,lat_deg,lon_deg,found\n1,uav,52.001,4,1\n2,uav,4,52.001,1\n")

    table, reports = read_sightings(path, site)

    assert reports["north_m"][table.good].round().tolist() == [111]
    [(line, reason)] = table.tally().rejections
    assert line == 3 and "swapped" in reason
