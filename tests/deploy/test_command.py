"""`vedette deploy`, and what compose and kustomize make of its files."""

import base64
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from tests.deploy.rig import VEDETTE, composed, kustomized, run, write_site
from vedette.cli.deploy import command
from vedette.consensus_peer.access import read_access
from vedette.errors import InputError
from vedette.keys import revoke_key, scout_key_name, write_keys
from vedette.services import ESTIMATOR, INGEST, PEER, RISK, SERVICES
from vedette.site.load import load_site

FIELD = {"north": "192.0.2.1:7400", "East_2": "192.0.2.2:7400", "west": "192.0.2.3:7400"}
OUTPUTS = [
    {"name": "mail", "nodes": ["north"], "apprise": {"env": "GUARD_MAIL"}},
    {"name": "vms", "webhook": {"url": "https://vms.example.org", "secret": {"file": "../vms"}}},
]
FENCE = '{"type": "Polygon", "coordinates": [[[7.5,46.5], [7.51,46.5], [7.5,46.51], [7.5,46.5]]]}'


def deploy(site_path, *options, mail="mailtos://hunter2@mail.example.org"):
    out = site_path.parents[1] / "out"
    arguments = [str(site_path), "--out", str(out), *options]
    done = CliRunner(env={"GUARD_MAIL": mail}).invoke(command, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return out


@pytest.fixture
def site_path(tmp_path):
    (tmp_path / "vms").write_text("signing-key")
    zones = [{"file": "fence.geojson"}]
    path = write_site(tmp_path / "site", FIELD, alerts={"outputs": OUTPUTS}, zones=zones)
    path.with_name("fence.geojson").write_text(FENCE)
    return path


def holders(out, secret):
    found = [p for p in out.rglob("*") if p.is_file() and secret.strip() in p.read_text()]
    assert all(path.stat().st_mode & 0o777 == 0o600 for path in found)
    return sorted(path.relative_to(out).parts[1] for path in found)


def test_a_nodes_folder_stands_alone_and_holds_only_its_own_secrets(site_path):
    site, out = load_site(site_path), deploy(site_path)
    for node_id in FIELD:
        folder = out / "nodes" / node_id
        deployed = load_site(folder / "site.yaml")
        assert (deployed.nodes, deployed.zones) == (site.nodes, site.zones)
        assert read_access(deployed, node_id, folder) == read_access(
            site, node_id, site_path.parent
        )
        assert (
            folder / deployed.alerts.outputs[1].webhook.secret.file
        ).read_text() == "signing-key"
        assert holders(out, (site_path.parent / f"keys/{node_id}.secret").read_text()) == [node_id]
    assert holders(out, "hunter2") == ["north"]
    assert holders(out, "signing-key") == sorted(FIELD)


def test_compose_runs_the_node_and_nothing_simulated(site_path):
    out = deploy(site_path, "--tag", "7", "--with", "East_2:camera", "--with", "nvidia")
    services = composed(out / "nodes/East_2")
    assert services.keys() == SERVICES.keys()
    assert services[PEER]["image"] == f"localhost/vedette/{PEER}:7"
    assert "East_2" in services[PEER]["command"]
    keyed = [n for n, s in services.items() if any("keys" in m["target"] for m in s["volumes"])]
    assert keyed == [PEER]
    assert services[INGEST]["devices"][0]["source"] == "/dev/video0"
    other = composed(out / "nodes/west")[INGEST]
    assert (other["runtime"], other.get("devices")) == ("nvidia", None)


def test_the_overlay_gives_each_host_its_own_node_and_key(site_path):
    made = kustomized(deploy(site_path, "--with", "north:microphone") / "k3s")
    pods = [v["spec"]["template"]["spec"] for (kind, _), v in made.items() if kind == "DaemonSet"]
    assert len({pod["nodeSelector"]["vedette/node"] for pod in pods}) == len(FIELD)
    for pod in pods:
        assert {container["name"] for container in pod["containers"]} == SERVICES.keys()
        [node_id] = {container["env"][0]["value"] for container in pod["containers"]}
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        keys = made["Secret", volumes["keys"]["secret"]["secretName"]]["data"]
        assert [name for name in keys if name.endswith(".secret")] == [f"{node_id}.secret"]
        own = (site_path.parent / f"keys/{node_id}.secret").read_bytes()
        assert base64.b64decode(keys[f"{node_id}.secret"]) == own
        assert ("ConfigMap", volumes["site"]["configMap"]["name"]) in made
        assert ("microphone" in volumes) == (node_id == "north")


@pytest.mark.parametrize(("shared", "hosts"), [(False, 1), (True, 3)])
def test_prometheus_scrapes_other_hosts_only_if_the_site_shares_metrics(tmp_path, shared, hosts):
    out = deploy(write_site(tmp_path / "site", FIELD, mesh={"share_metrics": shared}))
    path = out / "nodes/north/monitoring/prometheus/prometheus.yml"
    run("promtool", "check", "config", path)
    [job] = yaml.safe_load(path.read_text())["scrape_configs"]
    assert len({entry["targets"][0] for entry in job["static_configs"]}) == hosts * len(SERVICES)


def test_a_second_run_drops_old_nodes_restarts_changed_ones_and_keeps_the_users_files(tmp_path):
    out = deploy(write_site(tmp_path / "site", FIELD))
    (mine := out / "nodes/north/.env").write_text("COMPOSE_PROFILES=monitoring\n")
    before = composed(out / "nodes/north")[PEER]["labels"]
    deploy(write_site(tmp_path / "site", {k: v for k, v in FIELD.items() if k != "west"}))
    assert mine.exists()
    assert not (out / "nodes/west").exists()
    assert not (out / "nodes/north/keys/west.public").exists()
    assert composed(out / "nodes/north")[PEER]["labels"] != before


def test_revoked_keys_retired_nodes_and_priority_follow_the_site(tmp_path):
    path = write_site(tmp_path / "site", FIELD)
    site, public = yaml.safe_load(path.read_text()), path.parent / "keys/East_2.public"
    site["nodes"][0]["fifo_priority"], site["nodes"][2]["retired"] = 20, True
    path.write_text(yaml.safe_dump(site))
    (path.parent / "keys/west.public").unlink()
    old = public.read_bytes()
    revoke_key(path.parent, "East_2")
    public.write_bytes(old)
    out = deploy(path)
    assert not read_access(load_site(path), "north", out / "nodes/north").neighbours
    assert sum(kind == "DaemonSet" for kind, _ in kustomized(out / "k3s")) == 2
    assert composed(out / "nodes/north")[ESTIMATOR]["ulimits"] == {"rtprio": 20}


def test_the_starter_site_deploys_to_one_host(tmp_path):
    run(VEDETTE, "init", tmp_path / "site")
    said = run(VEDETTE, "deploy", tmp_path / "site/site.yaml", "--out", tmp_path / "out")
    assert "works only on a single host" in said
    nodes = [composed(folder) for folder in (tmp_path / "out/nodes").iterdir()]
    ports = {service["command"][-1] for services in nodes for service in services.values()}
    assert len(ports) == 3 * len(SERVICES)
    refused = subprocess.run(
        [VEDETTE, "deploy", "site/site.yaml", "--out", "site"], cwd=tmp_path, capture_output=True
    )
    assert refused.returncode == 2
    assert refused.stderr == b"site: holds files that `vedette deploy` did not write\n"


@pytest.mark.parametrize(
    ("addresses", "options", "words"),
    [
        (FIELD | {"west": None}, [], "node west has no address"),
        (FIELD | {"west": "192.0.2.3:7502"}, [], "7500 to 7519 are kept for metrics"),
        (FIELD, ["--with", "camra"], "did you mean 'camera'"),
        (FIELD, ["--with", "nort:camera"], "did you mean 'north'"),
        (FIELD, ["--tag", "1 2"], "--tag 1 2: use letters"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, addresses, options, words):
    with pytest.raises(InputError, match=words):
        deploy(write_site(tmp_path / "site", addresses), *options)
    assert not (tmp_path / "out").exists()


def test_a_missing_secret_or_key_is_named(site_path):
    with pytest.raises(InputError, match="output mail: the variable GUARD_MAIL should hold"):
        deploy(site_path, mail="")
    (site_path.parent / "keys/west.secret").unlink()
    with pytest.raises(InputError, match=r"west\.secret: this key is missing"):
        deploy(site_path)


def test_what_sensors_scouts_and_the_console_need_goes_to_them_alone(tmp_path):
    path = write_site(tmp_path / "site", FIELD)
    site, at = yaml.safe_load(path.read_text()), {"position_m": [0, 0, 3]}
    camera = {"kind": "camera", "fov_deg": 40, **at}
    site["nodes"][0]["sensors"] = [
        {"id": "ip", "device": {"env": "GUARD_MAIL"}, "seeing": {"model": "own.onnx"}, **camera},
        {"id": "usb", "device": "/dev/video2", **camera},
        {
            "id": "rid",
            "kind": "position",
            "feed": {"format": "remote-id", "serial": "/dev/ttyACM0"},
            **at,
        },
        {
            "id": "adsb",
            "kind": "position",
            "feed": {"format": "aircraft-json", "file": "/run/readsb/aircraft.json"},
            **at,
        },
    ]
    site["console"] = {"tls": {"cert_file": "cert.pem", "key_file": "key.pem"}}
    site["risk_map"] = {
        "extent_m": [0, 0, 500, 500],
        "gateways": [{"node": "west", "address": "192.0.2.3:7600"}],
    }
    site["scouts"] = [{"id": "uav1"}]
    path.write_text(yaml.safe_dump(site))
    write_keys(path.parent, [scout_key_name("uav1")])
    for name in ("own.onnx", "cert.pem", "key.pem"):
        path.with_name(name).write_text(f"inside {name}")
    out = deploy(path)

    north = load_site((folder := out / "nodes/north") / "site.yaml")
    assert (folder / north.sensors[0].seeing.model).read_text() == "inside own.onnx"
    assert (folder / north.console.tls.key_file).read_text() == "inside key.pem"
    assert holders(out, "hunter2") == ["north"]
    assert holders(out, (path.parent / "keys/scout.uav1.secret").read_text()) == []
    assert (out / "nodes/west/keys/scout.uav1.public").exists()

    def readers(node, target):
        services = composed(out / "nodes" / node).items()
        return {n for n, s in services if any(m["target"] == target for m in s["volumes"])}

    assert readers("north", "/site/sensors") == readers("north", "/run/readsb") == {INGEST}
    assert (readers("north", "/site/keys"), readers("west", "/site/keys")) == ({PEER}, {PEER, RISK})
    devices = {device["source"] for device in composed(folder)[INGEST]["devices"]}
    assert devices == {"/dev/video2", "/dev/ttyACM0"}
    pod = kustomized(out / "k3s")["DaemonSet", "vedette-north"]["spec"]["template"]["spec"]
    paths = {volume["hostPath"]["path"] for volume in pod["volumes"] if "hostPath" in volume}
    assert paths == {*devices, "/run/readsb", "/opt/vedette/files", "/var/lib/vedette"}


def with_sensor(tmp_path, sensor, **keys):
    path = write_site(tmp_path / "site", FIELD, **keys)
    site = yaml.safe_load(path.read_text())
    site["nodes"][0]["sensors"] = [
        {"id": "s", "kind": "camera", "fov_deg": 40, "position_m": [0, 0, 3]} | sensor
    ]
    path.write_text(yaml.safe_dump(site))
    return path


def test_a_login_in_a_cameras_address_goes_to_its_node_alone(tmp_path):
    sensor = {"device": "rtsp://guard:hunter3@192.0.2.9/main"}
    out = deploy(with_sensor(tmp_path, sensor, twin={"policy": "learned"}))
    assert holders(out, "hunter3") == ["north"]


def test_a_changed_model_restarts_its_pod(tmp_path):
    path, templates = with_sensor(tmp_path, {"seeing": {"model": "own.onnx"}}), []
    for content in ("one", "two"):
        path.with_name("own.onnx").write_text(content)
        made = kustomized(deploy(path) / "k3s")
        templates.append(made["DaemonSet", "vedette-north"]["spec"]["template"])
    assert templates[0] != templates[1]


def test_a_page_in_shared_memory_is_mounted_as_a_folder(tmp_path):
    feed = {"format": "aircraft-json", "file": "/dev/shm/readsb/aircraft.json"}
    out = deploy(with_sensor(tmp_path, {"kind": "position", "feed": feed}))
    ingest = composed(out / "nodes/north")[INGEST]
    assert "devices" not in ingest
    assert "/dev/shm/readsb" in [mount["target"] for mount in ingest["volumes"]]


def test_what_no_node_could_read_is_refused_before_it_is_sent(tmp_path, monkeypatch):
    outputs = [{"name": "chat", "apprise": {"file": "url"}}]
    path = with_sensor(tmp_path, {}, alerts={"outputs": outputs})
    path.with_name("url").write_text("json://localhost", "utf-16")
    with pytest.raises(InputError, match=r"output chat: .*not UTF-8"):
        deploy(path)
    monkeypatch.setattr("vedette.deploy.bundle.MAX_BYTES", 100)
    with pytest.raises(InputError, match="no node could load it"):
        deploy(with_sensor(tmp_path, {}))


def test_paths_that_no_container_could_use_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"typo\.mp4"):
        deploy(with_sensor(tmp_path, {"device": "typo.mp4"}))
    outputs = [{"name": "map", "geojson": {"file": "/var/www/live.geojson"}}]
    with pytest.raises(InputError, match="give a relative path"):
        deploy(with_sensor(tmp_path, {}, alerts={"outputs": outputs}))
