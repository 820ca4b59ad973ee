"""Scouts and a node on real sockets, with the node's real file."""

import asyncio
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pytest

from tests.meshes import make_site, running
from vedette import keys
from vedette.bench.harness import VEDETTE
from vedette.bench.waiting import PATIENCE_S, until
from vedette.errors import InputError
from vedette.risk_map_aggregator import keeper
from vedette.risk_map_aggregator.core import Aggregator
from vedette.risk_map_aggregator.edge import AggregatorEdge
from vedette.risk_map_aggregator.store import Store
from vedette.riskmap.moment import from_store
from vedette.runtime.addresses import free_addresses
from vedette.scouting.client import ScoutClient
from vedette.services import RISK
from vedette.site.load import dump_site

PARTS = {RISK: (Aggregator, AggregatorEdge)}


@pytest.fixture
def site(tmp_path):
    gateways = [{"node": "n0", "address": free_addresses(1)[0]}]
    grid = {"extent_m": [0, 0, 200, 100], "half_life_s": 1e9, "gateways": gateways}
    site = make_site("line", 1, risk_map=grid, scouts=[{"id": "uav", "link_kbps": 1000}])
    (tmp_path / "site.yaml").write_text(dump_site(site))
    keys.write_keys(tmp_path, ["n0", "scout.uav"])
    return site


def saved_risk(site, folder):
    return from_store(site, folder / "data/n0/risk.sqlite", time.time_ns()).risk


async def test_sightings_wait_for_the_node_and_outlast_both_restarts(site, tmp_path):
    with ScoutClient(tmp_path / "site.yaml", "uav") as scout:
        scout.report(east_m=10, north_m=10, found=True)
        with pytest.raises(InputError, match="unknown key 'fonud'; did you mean 'found'"):
            scout.report(east_m=10, north_m=10, fonud=0)
        assert not scout.flush(0.1)

    lines = '{"east_m": 60, "north_m": 10, "found": 0}\nnot JSON\n'
    lines += '{"east_m": 600, "north_m": 10, "found": 0}\n'
    async with running(site, "n0", tmp_path, PARTS):
        command = [*VEDETTE, "scout", tmp_path / "site.yaml", "uav"]
        done = await asyncio.to_thread(
            subprocess.run, command, input=lines, text=True, capture_output=True
        )
        # A receipt means that it is on disk already.
        assert saved_risk(site, tmp_path)[:3] == pytest.approx([0.988, 0.128, 0.5], abs=1e-3)
    assert done.stdout == "2 delivered\n1 refused as off the grid\n1 skipped\n", done.stderr
    assert done.returncode == 1 and done.stderr.startswith("line 2: skipped")

    async with running(site, "n0", tmp_path, PARTS) as shell:
        timeline = shell.services[RISK].core.mapper.timeline
        await until(lambda: timeline.risk()[1] < 0.5)
        assert timeline.risk() == pytest.approx(saved_risk(site, tmp_path), abs=1e-6)


async def test_a_revoked_scout_is_counted_and_keeps_its_sightings(site, tmp_path):
    keys.revoke_key(tmp_path, "scout.uav")
    async with running(site, "n0", tmp_path, PARTS) as shell:
        counts = shell.services[RISK].edge.counts
        with ScoutClient(tmp_path / "site.yaml", "uav") as scout:
            scout.report(east_m=10, north_m=10, found=1)
            await until(lambda: counts["unknown_scouts"])
            keys.replace_key(tmp_path, "scout.uav")  # the node follows, and the scout does not
            await until(lambda: counts["bad_datagrams"])
        with ScoutClient(tmp_path / "site.yaml", "uav") as scout:
            assert scout.waiting == 1 and await asyncio.to_thread(scout.flush, PATIENCE_S)


async def test_no_receipt_is_given_until_the_disk_works(site, tmp_path, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(keeper, "_RETRY_S", 0.05)
    async with running(site, "n0", tmp_path, PARTS) as shell:
        with ScoutClient(tmp_path / "site.yaml", "uav") as scout:
            with monkeypatch.context() as patch:
                patch.setattr(Store, "save", full)
                scout.report(east_m=10, north_m=10, found=1)
                await until(lambda: shell.services[RISK].edge.counts["writes_failed"] > 3)
                assert scout.waiting == 1
            assert await asyncio.to_thread(scout.flush, PATIENCE_S)
    assert saved_risk(site, tmp_path)[0] > 0.9


async def test_a_damaged_file_is_set_aside(site, tmp_path):
    (tmp_path / "data/n0").mkdir(parents=True)
    (tmp_path / "data/n0/risk.sqlite").write_bytes(np.random.default_rng(0).bytes(5000))
    async with running(site, "n0", tmp_path, PARTS) as shell:
        assert shell.services[RISK].edge.counts["stores_set_aside"] == 1
    assert (tmp_path / "data/n0/risk.damaged").stat().st_size == 5000


async def test_with_no_risk_map_it_writes_no_file_and_loads_no_arithmetic(tmp_path):
    async with running(make_site("line", 1), "n0", tmp_path, PARTS):
        assert not list(tmp_path.rglob("risk.*"))
    code = (
        "import sys, vedette.risk_map_aggregator.core, vedette.risk_map_aggregator.edge;"
        "print(*{'scipy', 'numba', 'sqlite3', 'nacl', 'shapely'} & set(sys.modules))"
    )
    loaded = await asyncio.to_thread(subprocess.check_output, [sys.executable, "-c", code])
    assert not loaded.strip()
