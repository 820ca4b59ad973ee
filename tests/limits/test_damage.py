"""A damaged stored file is named, and never gives a traceback or passes for another."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from tests.meshes import make_site
from vedette.bench.risk_rig import START_NS, make_reports
from vedette.errors import InputError
from vedette.messages.risk import EVIDENCE
from vedette.risk_map_aggregator.store import Store
from vedette.riskmap.moment import from_store
from vedette.scouting.spool import Spool
from vedette.site.load import dump_site
from vedette.survey.exported import read_raw

SITE = make_site("line", 1, risk_map={"extent_m": [0, 0, 100, 100]}, scouts=[{"id": "s"}])


def spoil(path, how, table):
    content = path.read_bytes()
    if how == "cut short":
        path.write_bytes(content[: len(content) // 2])
    elif how == "a page lost":
        path.write_bytes(content[:-8192] + bytes(4096) + content[-4096:])
    else:
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(f"UPDATE {table} SET packed = {how} WHERE rowid = 2")


WAYS = pytest.mark.parametrize("how", ["cut short", "a page lost", "x'0102'", "'text'", "7"])


@WAYS
def test_a_spool(tmp_path, how):
    with closing(Spool(path := tmp_path / "spool.sqlite")) as spool:
        spool.add(make_reports(np.arange(500), 0, 0, 0, 0))
    spoil(path, how, "waiting")
    with pytest.raises(InputError, match=r"spool.sqlite: .*(damaged|malformed)"):
        Spool(path)


@WAYS
def test_a_risk_store(tmp_path, how):
    with closing(Store(path := tmp_path / "risk.sqlite", SITE.risk_map, write=True)) as store:
        for _ in range(3):
            store.save([np.zeros(50, EVIDENCE)], None)
    from_store(SITE, path, START_NS)
    spoil(path, how, "evidence")
    with pytest.raises(InputError, match=r"risk.sqlite: .*(damaged|malformed)"):
        from_store(SITE, path, START_NS)


@pytest.mark.parametrize(
    "text", ["", '{"version": 2, "ved', "[]", '{"vedette": 0, "version": 1e999}']
)
def test_an_exports_manifest(tmp_path, text):
    (tmp_path / "settings.yaml").write_text(dump_site(SITE))
    (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(InputError, match=r"manifest.json: it is damaged"):
        read_raw(tmp_path / "observations.csv", SITE)
