"""The commands, as separate processes on real sockets."""

import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

from tests import needs
from tests.meshes import make_site
from vedette.bench import waiting
from vedette.keys import write_keys
from vedette.runtime.addresses import free_addresses
from vedette.services import ESTIMATOR, INGEST, PEER, SERVICES
from vedette.sim import replay
from vedette.site.load import dump_site, load_site
from vedette.site.model import Site
from vedette.tables.observations import Recording, read_observations, write_observations
from vedette.tables.paths import STEP_NS, read_tracks

VEDETTE = Path(sys.executable).with_name("vedette")
PLAYED_S = 6


@pytest.fixture(scope="module", autouse=True)
def _compiled_once():
    for service in SERVICES.values():
        service.load_core().prepare()


@contextmanager
def process(*arguments):
    with subprocess.Popen([VEDETTE, *arguments]) as started:
        try:
            yield started
        finally:
            started.kill()


def wait_for(condition, *processes):
    def all_live():
        assert all(p.poll() is None for p in processes), "a process has ended"

    return waiting.wait_for(condition, all_live)


def metrics(site_dir, node_id, name="node"):
    """Empty until it is ready."""
    listing = site_dir / "data" / node_id / "metrics" / f"{name}.json"
    if not (listing.exists() and (text := listing.read_text())):
        return {}
    page = waiting.fetch(f"http://{json.loads(text)[0]['targets'][0]}/metrics")
    lines = [line for line in page.splitlines() if line[0] != "#"]
    return {key: float(value) for key, value in (line.rsplit(" ", 1) for line in lines)}


def reaches(site_dir, node_id, name):
    key = f'vedette_reachable_nodes{{node="{node_id}",service="{PEER}"}}'
    return metrics(site_dir, node_id, name).get(key)


def save(site, folder):
    (folder / "site.yaml").write_text(dump_site(site))
    write_keys(folder, site.neighbours)
    return folder / "site.yaml"


def test_a_real_flight_through_separate_services_gives_the_tracks_of_replay(tmp_path):
    flight = needs.data("camera-flights/flight1")
    site = load_site(flight / "site.yaml")
    pairs = zip(site.nodes, free_addresses(len(site.nodes)), strict=True)
    nodes = tuple(node.model_copy(update={"address": address}) for node, address in pairs)
    site_path = save(site.model_copy(update={"nodes": nodes}), tmp_path)
    rows = read_observations(flight / "observations.csv", site).rows
    first_ns = int(rows["time_ns"][len(rows) // 2])
    rows = rows[(rows["time_ns"] >= first_ns) & (rows["time_ns"] < first_ns + PLAYED_S * 10**9)]
    write_observations(table := tmp_path / "part.csv", site, Recording(rows))
    ids = list(site.neighbours)

    with ExitStack() as stack:

        def start(name, node_id, *options):
            return stack.enter_context(process("service", name, site_path, node_id, *options))

        running = [start(PEER, node_id) for node_id in ids]
        running += [start(ESTIMATOR, n, "--tracks", tmp_path / f"{n}.csv") for n in ids]
        wait_for(lambda: all(reaches(tmp_path, n, PEER) == len(ids) for n in ids), *running)
        wait_for(lambda: all(metrics(tmp_path, n, ESTIMATOR) for n in ids), *running)
        # The start must be named before the players are up, so time how long this machine takes.
        began_s = time.monotonic()
        with process("service", INGEST, site_path, ids[0]) as trial:
            wait_for(lambda: metrics(tmp_path, ids[0], INGEST), trial)
        lead_s = 1 + len(ids) * (time.monotonic() - began_s)
        shift_ns = (round((time.time() + lead_s) * 1e9) - first_ns) // STEP_NS * STEP_NS
        start_s = (first_ns + shift_ns) / 1e9
        running += [start(INGEST, n, "--play", table, "--start-at", str(start_s)) for n in ids]
        wait_for(lambda: time.time() > start_s + PLAYED_S, *running)
        for each in running:
            each.send_signal(signal.SIGTERM)
            assert each.wait(30) == 0

    expected = replay(site, Recording(rows), delay_ms=1, services=[INGEST, ESTIMATOR, PEER]).tracks
    for index, node_id in enumerate(ids):
        live, own = read_tracks(tmp_path / f"{node_id}.csv"), expected.node == index
        times_ns, at_live, at_replay = np.intersect1d(
            live.time_ns - shift_ns, expected.time_ns[own], return_indices=True
        )
        # A loaded machine wakes late, and so misses some rows and lacks some data in others.
        assert len(times_ns) > 0.4 * own.sum() > 0.3 * PLAYED_S * 10
        apart_m = live.position_m[at_live] - expected.position_m[own][at_replay]
        assert np.median(np.linalg.norm(apart_m, axis=1)) < 0.03
        _, held = np.unique(live.time_ns, return_counts=True)
        assert np.median(held) == 1


def test_whole_nodes_link_up_shut_out_a_stranger_and_stop_cleanly(tmp_path):
    site_path = save(make_site("line", 3, live=True), tmp_path)
    (outside := tmp_path / "outside").mkdir()
    shutil.copy(site_path, outside)
    write_keys(outside, ["n2"])
    shutil.copy(tmp_path / "keys/n1.public", outside / "keys")
    refused = f'vedette_events_total{{event="strangers",node="n1",service="{PEER}"}}'
    with (
        process("service", PEER, site_path, "n0") as first,
        process("node", site_path, "n1") as second,
        process("service", PEER, outside / "site.yaml", "n2") as stranger,
    ):
        running = first, second, stranger
        wait_for(lambda: reaches(tmp_path, "n1", "node") == 2, *running)
        wait_for(lambda: metrics(tmp_path, "n1").get(refused), *running)
        assert reaches(tmp_path, "n1", "node") < 3
        assert wait_for(lambda: reaches(outside, "n2", PEER), *running) == 1
        for each in running:
            each.send_signal(signal.SIGINT)
            assert each.wait(30) == 0
    assert not list(tmp_path.glob("data/*/metrics/*"))


@pytest.mark.parametrize(
    ("node_id", "words"),
    [
        ("N0", "no node is called 'N0'; did you mean 'n0'?"),
        ("n1", "n1.secret: this key is missing"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, node_id, words):
    site_path = save(make_site("line", 2, live=True), tmp_path)
    (tmp_path / "keys/n1.secret").unlink()
    done = subprocess.run([VEDETTE, "node", site_path, node_id], capture_output=True, text=True)
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert words in line


def test_the_demo_tracks_and_alerts_at_every_node():
    command = [VEDETTE, "demo", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            wanted = {"5 of 5 nodes linked; tracks at each: 1 1 1 1 1", "ADVISORY"}
            for line in demo.stdout:
                if not (wanted := {words for words in wanted if words not in line}):
                    break
            assert not wanted
            demo.terminate()
            assert demo.wait(30) == 0
        finally:
            demo.kill()


def test_a_node_is_added_to_a_running_mesh_and_then_revoked(tmp_path):
    grown = make_site("line", 2, live=True)
    alone = grown.nodes[0].model_copy(update={"neighbours": ()})
    site_path = save(Site(version=1, origin=grown.origin, nodes=(alone,)), tmp_path)
    with process("node", site_path, "n0") as first:
        wait_for(lambda: reaches(tmp_path, "n0", "node") == 1, first)
        site_path.write_text(dump_site(grown))
        subprocess.run([VEDETTE, "keys", "add", site_path, "n1"], check=True)
        with process("service", PEER, site_path, "n1") as second:
            wait_for(lambda: reaches(tmp_path, "n0", "node") == 2, first, second)
            subprocess.run([VEDETTE, "keys", "revoke", site_path, "n1"], check=True)
            wait_for(lambda: reaches(tmp_path, "n0", "node") == 1, first, second)
        first.terminate()
        assert first.wait(30) == 0
