"""Whatever a program writes to a running node's sockets, the node answers and stays up."""

import json
import socket
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.damage import change, picks, seeded, values
from vedette.bench.harness import VEDETTE
from vedette.bench.waiting import wait_for
from vedette.messages.alerts import Reply, Request
from vedette.record import control
from vedette.runtime.folders import node_folders
from vedette.sensor_ingest import listener
from vedette.site.load import dump_site
from vedette.site.model import Site
from vedette.tables.rules import LAYOUT

ROWS = [
    {"sensor_id": "camera", "azimuth_deg": 10, "elevation_deg": 5, "class": "drone"},
    {"sensor_id": "radar", "azimuth_deg": 10, "range_m": 300, "range_rate_mps": -9},
    {"sensor_id": "position", "east_m": 50, "north_m": 300, "up_m": 30, "identity": "X"},
    {"sensor_id": "position", "lat_deg": 52, "lon_deg": 4, "height_m": 30},
    {"sensor_id": "rf", "azimuth_deg": 10},
    {"sensor_id": "acoustic", "wind_mps": 3},
]
texts = st.sampled_from(
    ["\ud800", "1e999", "9" * 5000, "0001-01-01", "9999-12-31 23:59", "rf", "1,5"]
)
cells = (values | texts | st.text(max_size=8)).filter(lambda value: value != b"")
splices = st.none() | st.tuples(picks, st.binary(max_size=3))


def line(sent, splice):
    text = json.dumps(sent).encode()
    at, put = (splice[0] % len(text), splice[1]) if splice else (0, b"")
    return text[:at] + put + text[at + len(put) :] + b"\n"


class Node:
    def __init__(self, process, site_path):
        self.process, self.folder = process, node_folders(site_path, "a").socket_dir

    def talk(self, name, sent):
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as answers:
            link.settimeout(60)
            link.connect(str(self.folder / name))
            link.sendall(sent)
            link.shutdown(socket.SHUT_WR)
            return answers.readline() if name == control.SOCKET_NAME else answers.readlines()

    def alerts(self):
        reply = control.ask(self.folder, Request(verb="list"))
        assert not reply.unsaved
        return reply.alerts


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    kinds = dict.fromkeys(row["sensor_id"] for row in ROWS)
    site = Site(
        version=1,
        origin={"lat_deg": 52, "lon_deg": 4, "height_m": 0},
        zones=[{"name": "core", "centre_m": [0, 0], "radius_m": 500}],
        nodes=[
            {"id": "a", "sensors": [{"id": k, "kind": k, "position_m": [0, 0, 0]} for k in kinds]}
        ],
    )
    (site_path := tmp_path_factory.mktemp("fuzz") / "site.yaml").write_text(dump_site(site))
    with subprocess.Popen([*VEDETTE, "node", site_path, "a"]) as process:
        try:
            listing = site_path.parent / "data/a/metrics/node.json"
            wait_for(lambda: listing.exists() or process.poll() is not None)
            yield Node(process, site_path)
            process.terminate()
            assert process.wait() == 0
        finally:
            process.kill()


rows = st.builds(
    lambda row, changes: row | changes,
    st.sampled_from(ROWS),
    st.dictionaries(st.sampled_from(sorted(LAYOUT)), cells, max_size=2),
)


@seeded(100)
@given(st.lists(st.tuples(rows | st.lists(rows, max_size=4), splices), min_size=1, max_size=6))
def test_the_ingest_socket(node, lines):
    sent = b"".join(line(*each) for each in lines) + b"the end\n"
    answers = [json.loads(answer) for answer in node.talk(listener.SOCKET_NAME, sent)]

    assert answers[-1]["line"] == sent.count(b"\n")
    assert all(answer["error"] for answer in answers)
    node.alerts()


@seeded(60)
@given(st.sampled_from(["list", "ack", "snooze", "approve", "clear"]), picks, cells, splices)
def test_the_alerts_socket(node, verb, pick, value, splice):
    drone = line(
        [{"sensor_id": "position", "east_m": 400, "north_m": pick % 200, "up_m": 30}], None
    )
    alerts = wait_for(node.alerts, lambda: node.talk(listener.SOCKET_NAME, drone), every_s=0.2)
    verb = "snooze" if verb == "clear" and len(alerts) == 1 else verb  # so that one stays open
    request = Request(verb=verb, alert_id=alerts[0].alert_id).model_dump()
    answer = node.talk(control.SOCKET_NAME, line(change(request, pick, value), splice))

    assert not Reply.model_validate_json(answer).unsaved
    node.alerts()
