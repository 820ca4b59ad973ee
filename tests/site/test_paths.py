import re

from pydantic import BaseModel

from vedette.site.model import Site
from vedette.site.paths import Role, Secret, named_files, role_of
from vedette.yamlfile import models_in


def models(model: type[BaseModel]):
    yield model
    for field in model.model_fields.values():
        for inner in models_in(field.annotation):
            yield from models(inner)


def test_every_key_that_reads_like_a_file_s_is_marked_as_one():
    suspects = {
        (model, key)
        for model in models(Site)
        for key, field in model.model_fields.items()
        if re.search(r"\bstr\b", str(field.annotation))
        and re.search(r"file$|dir$|\bpath\b|site file|folder", f"{field.description} {key}")
    }

    assert len(suspects) > 15
    assert [(model, key) for model, key in suspects if not role_of(model, key)] == []


def test_files_are_found_by_their_keys_types_and_not_their_names():
    feed = {"format": "acme", "serial": "/dev/ttyS0", "options": {"model": {"file": "x"}}}
    sensor = {"id": "s", "kind": "rf", "position_m": [0, 0, 0], "feed": feed}
    site = Site.model_validate(
        {
            "version": 1,
            "origin": {"lat_deg": 52, "lon_deg": 4, "height_m": 0},
            "nodes": [{"id": "a", "sensors": [sensor]}],
            "alerts": {
                "outputs": [
                    {"name": "map", "geojson": {"file": "live.json"}},
                    {"name": "chat", "apprise": {"file": "url"}},
                ]
            },
        }
    )

    assert list(named_files(site)) == [
        (("alerts", "outputs", 0, "geojson", "file"), Role.WRITTEN, "live.json"),
        (("alerts", "outputs", 1, "apprise"), Role.SECRET, Secret(file="url")),
        (("nodes", 0, "sensors", 0, "feed", "serial"), Role.HOST, "/dev/ttyS0"),
    ]
