"""The commands, as separate processes on real sockets."""

import json
import re
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack

import numpy as np
import pytest

from tests import needs
from tests.deploy.rig import VEDETTE
from tests.meshes import make_site
from tests.system.processes import process, stop_cleanly
from vedette.bench.console_rig import sum_of
from vedette.bench.waiting import PATIENCE_S, alive, fetch, wait_for
from vedette.keys import write_keys
from vedette.runtime.addresses import free_addresses
from vedette.services import ESTIMATOR, INGEST, PEER
from vedette.sim import replay
from vedette.site.load import dump_site, load_site
from vedette.site.model import Site
from vedette.tables.observations import Recording, read_observations, write_observations
from vedette.tables.paths import STEP_NS, read_tracks

pytestmark = pytest.mark.usefixtures("compiled")
S = 10**9
COMPARED = 40  # moments, ten to a second


def metrics(site_dir, node_id, name="node"):
    """Empty until it is ready."""
    listing = site_dir / "data" / node_id / "metrics" / f"{name}.json"
    text = listing.exists() and listing.read_text()
    return fetch(f"http://{json.loads(text)[0]['targets'][0]}/metrics") if text else ""


def reaches(site_dir, node_id, name="node"):
    return sum_of(metrics(site_dir, node_id, name), "vedette_reachable_nodes")


def save(site, folder):
    (folder / "site.yaml").write_text(dump_site(site))
    write_keys(folder, site.neighbours)
    return folder / "site.yaml"


def a_minute_over_and_over(rows):
    """One in which the cameras never lose the drone."""
    minute = rows[(rows["time_ns"] >= 100 * S) & (rows["time_ns"] < 160 * S)]
    rows = np.tile(minute, PATIENCE_S // 60)
    rows["time_ns"] += np.arange(len(rows)) // len(minute) * 60 * S
    return rows


def test_a_real_flight_through_separate_services_gives_the_tracks_of_replay(tmp_path):
    """A machine that falls behind publishes before all data has come, so it may take its time."""
    flight = needs.data("camera-flights/flight1")
    site = load_site(flight / "site.yaml")
    pairs = zip(site.nodes, free_addresses(len(site.nodes)), strict=True)
    nodes = tuple(node.model_copy(update={"address": address}) for node, address in pairs)
    site_path = save(site.model_copy(update={"nodes": nodes}), tmp_path)
    rows = a_minute_over_and_over(read_observations(flight / "observations.csv", site).rows)
    write_observations(table := tmp_path / "part.csv", site, Recording(rows))
    ids, first_ns = list(site.neighbours), int(rows["time_ns"][0])

    def every_node_agrees_with_replay():
        written = [read_tracks(tmp_path / f"{node_id}.csv") for node_id in ids]
        if min(len(live.time_ns) for live in written) < COMPARED:
            return False
        end_ns = max(live.time_ns.max() for live in written) - shift_ns + S
        lately = Recording(rows[(rows["time_ns"] > end_ns - 20 * S) & (rows["time_ns"] < end_ns)])
        expected = replay(site, lately, delay_ms=1, services=[INGEST, ESTIMATOR, PEER]).tracks
        verdicts = []
        for index, live in enumerate(written):
            own, newest = expected.node == index, np.argsort(live.time_ns)[-COMPARED:]
            times_ns, at_live, at_replay = np.intersect1d(
                live.time_ns[newest] - shift_ns, expected.time_ns[own], return_indices=True
            )
            if len(times_ns) < COMPARED:  # as when it has held two tracks at a moment
                return False
            apart_m = live.position_m[newest][at_live] - expected.position_m[own][at_replay]
            verdicts.append(np.median(np.linalg.norm(apart_m, axis=1)))
        print("median metres from replay:", verdicts)
        return max(verdicts) < 0.03

    with ExitStack() as stack:

        def start(name, node_id, *options):
            return stack.enter_context(process("service", name, site_path, node_id, *options))

        running = [start(PEER, node_id) for node_id in ids]
        running += [start(ESTIMATOR, n, "--tracks", tmp_path / f"{n}.csv") for n in ids]
        wait_for(lambda: all(metrics(tmp_path, n, ESTIMATOR) for n in ids), alive(*running))
        wait_for(lambda: all(reaches(tmp_path, n, PEER) == len(ids) for n in ids), alive(*running))
        # Each player joins the table where it has got to.
        shift_ns = (time.time_ns() - first_ns) // STEP_NS * STEP_NS
        start_s = str((first_ns + shift_ns) / S)
        running += [start(INGEST, n, "--play", table, "--start-at", start_s) for n in ids]
        wait_for(lambda: all(metrics(tmp_path, n, INGEST) for n in ids), alive(*running))
        wait_for(every_node_agrees_with_replay, alive(*running), every_s=2)
        stop_cleanly(*running)


def test_whole_nodes_link_up_shut_out_a_stranger_and_stop_cleanly(tmp_path):
    site_path = save(make_site("line", 3, live=True), tmp_path)
    (outside := tmp_path / "outside").mkdir()
    shutil.copy(site_path, outside)
    write_keys(outside, ["n2"])
    shutil.copy(tmp_path / "keys/n1.public", outside / "keys")
    with (
        process("service", PEER, site_path, "n0") as first,
        process("node", site_path, "n1") as second,
        process("service", PEER, outside / "site.yaml", "n2") as stranger,
    ):
        running = alive(first, second, stranger)
        wait_for(lambda: reaches(tmp_path, "n1") == 2, running)
        wait_for(
            lambda: sum_of(metrics(tmp_path, "n1"), "vedette_events_total", '"strangers"'), running
        )
        assert reaches(tmp_path, "n1") < 3
        assert wait_for(lambda: reaches(outside, "n2", PEER), running) == 1
        stop_cleanly(first, second, stranger, by=signal.SIGINT)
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
    wanted = {r"5 of 5 nodes linked; tracks at each: ([1-9])( \1){4};", "^(ADVISORY|WARNING) A-"}
    with process("demo", "--port", "0", stdout=subprocess.PIPE, text=True) as demo:
        for line in demo.stdout:
            if not (wanted := {words for words in wanted if not re.search(words, line)}):
                break
        assert not wanted
        stop_cleanly(demo)


def test_a_node_is_added_to_a_running_mesh_and_then_revoked(tmp_path):
    grown = make_site("line", 2, live=True)
    alone = grown.nodes[0].model_copy(update={"neighbours": ()})
    site_path = save(Site(version=1, origin=grown.origin, nodes=(alone,)), tmp_path)
    with process("node", site_path, "n0") as first:
        wait_for(lambda: reaches(tmp_path, "n0") == 1, alive(first))
        site_path.write_text(dump_site(grown))
        subprocess.run([VEDETTE, "keys", "add", site_path, "n1"], check=True)
        with process("service", PEER, site_path, "n1") as second:
            wait_for(lambda: reaches(tmp_path, "n0") == 2, alive(first, second))
            subprocess.run([VEDETTE, "keys", "revoke", site_path, "n1"], check=True)
            wait_for(lambda: reaches(tmp_path, "n0") == 1, alive(first, second))
        stop_cleanly(first)
