"""A real Prometheus, with the deployed settings, over three nodes of separate services."""

import json
import re
import sys
from contextlib import ExitStack
from urllib.parse import urlencode

from tests import needs
from tests.deploy.rig import VEDETTE, composed, fetch, run, started, write_site
from vedette.bench.waiting import wait_for
from vedette.deploy.containers import metrics_port
from vedette.deploy.rules import RULES
from vedette.runtime.addresses import free_addresses
from vedette.services import ESTIMATOR, SERVICES

NODES = ("north", "east", "west")


def test_every_dashboard_query_has_data_and_a_stopped_service_fires_its_rule(tmp_path):
    for service in SERVICES.values():
        service.load_core().prepare()
    *addresses, prometheus = free_addresses(len(NODES) + 1)
    site_path = write_site(tmp_path / "site", dict(zip(NODES, addresses, strict=True)))
    run(VEDETTE, "deploy", site_path, "--out", tmp_path / "out")
    watching, log = tmp_path / "out/nodes/north/monitoring", tmp_path / "log"

    def query(expression):
        text = fetch(f"http://{prometheus}/api/v1/query?{urlencode({'query': expression})}")
        found = json.loads(text)["data"]["result"] if text else []
        return [each for each in found if each["value"][1] != "NaN"]

    def firing():
        found = [
            each["metric"] for each in query('ALERTS{alertstate="firing",severity="critical"}')
        ]
        return [(each["alertname"], each["node"], each.get("service")) for each in found]

    with ExitStack() as stack:
        running = {}
        for node in NODES:
            folder = tmp_path / "out/nodes" / node
            for name, service in composed(folder).items():
                words = [w.replace("/site/", f"{folder}/") for w in service["command"][1:]]
                words[words.index("--data") + 1] = tmp_path / "data" / node
                running[node, name] = stack.enter_context(started([VEDETTE, *words], log))
        server = [
            needs.program("prometheus"),
            f"--config.file={watching}/prometheus/prometheus.yml",
            f"--storage.tsdb.path={tmp_path}/series",
            f"--web.listen-address={prometheus}",
        ]
        wait_for(lambda: log.read_text().count(" is ready") == len(running))
        stack.enter_context(started(server, tmp_path / "prometheus.log"))
        simulator = ["-m", "vedette.deploy.simulator", site_path, tmp_path / "data", *NODES]
        stack.enter_context(started([sys.executable, *simulator], log))
        wait_for(lambda: len(query('vedette_alerts{level="response"} > 0')) == len(NODES))

        boards = [json.loads(p.read_text()) for p in watching.glob("grafana/dashboards/*.json")]
        queries = [t["expr"] for b in boards for panel in b["panels"] for t in panel["targets"]]
        assert len(boards) == 2
        for each in queries:
            filled = each.replace("$node", "east").replace("$__rate_interval", "20s")
            assert wait_for(lambda filled=filled: query(filled), seconds=30), each
        for rule in RULES:  # one that reads a metric which nobody serves could never fire
            assert query(re.sub(" (==|>=|>|<) ", r" \1 bool ", rule.expression)), rule.name
        stages = {each["metric"]["stage"] for each in query("vedette_latency_seconds_count")}
        assert stages == {"ingest", "estimate", "mesh", "picture", "threat", "notice"}
        for port in map(metrics_port, SERVICES):
            run("promtool", "check", "metrics", input=fetch(f"http://127.0.0.1:{port}/metrics"))
        series = query('count({job="vedette"})')[0]["value"][1]
        print(
            f"\n{len(queries)} dashboard queries have data; {series} series from {len(NODES)} nodes"
        )

        assert not firing()
        running["west", ESTIMATOR].terminate()
        assert wait_for(firing, seconds=60) == [("VedetteServiceDown", "west", ESTIMATOR)]
