from vedette.tables.reader import has_columns


def test_asking_for_columns_reads_only_the_header(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text('A title\nTime;Latitude;Longitude\n1;2;"never closed\n2;3;4\n3;4;5\n')
    assert has_columns(path, "latitude", "longitude")
    assert not has_columns(path, "latitude", "lon")
    assert not has_columns(path, "time_s")
