"""Both images, built from the Dockerfile and started. Times are printed, and never asserted."""

import os
import re
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from tests import needs
from tests.deploy.images import confined, describe, unpacked
from tests.deploy.rig import ROOT, VEDETTE, composed, fetch, run, started, write_site
from vedette.bench.waiting import wait_for
from vedette.deploy.containers import USER
from vedette.runtime.addresses import free_addresses
from vedette.services import PEER, SERVICES
from vedette.sim import simulate
from vedette.tables.paths import read_tracks

BUILD = ROOT / "deploy/image/build-local.sh"


@pytest.fixture(scope="module")
def _amd64():
    run(BUILD, "amd64", *SERVICES)


@pytest.fixture(scope="module")
def _arm64():
    run(BUILD, "arm64", *SERVICES)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def prepare(stack, tmp_path):
    def prepare(service, arch="amd64"):
        root = stack.enter_context(unpacked(service["image"], arch))
        return confined(root, service, tmp_path / "volumes")

    return prepare


def complete(prepared):
    return subprocess.run(prepared[0], capture_output=True, text=True, **prepared[1])


def address(service):
    return f"http://127.0.0.1:{service['environment']['VEDETTE_PORT']}"


def listening(pid):
    """Its TCP listeners and UDP sockets, as the kernel spells them."""
    own = {link.readlink().name for link in Path(f"/proc/{pid}/fd").iterdir()}
    for kind in ("tcp", "tcp6", "udp", "udp6"):
        table = Path("/proc/net", kind)
        for row in map(str.split, table.read_text().splitlines()[1:] if table.exists() else ()):
            if f"socket:[{row[9]}]" in own and (row[3] == "0A" or "udp" in kind):
                yield row[1]


def memory_mb(pid, kind):
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(rf"^{kind}: +(\d+)", text, re.MULTILINE)[1]) * 1024 / 1e6


@pytest.mark.parametrize("arch", ["amd64", "arm64"])
def test_images_share_their_layers_and_hold_no_secret_or_torch(request, arch):
    request.getfixturevalue(f"_{arch}")
    tools = describe(f"localhost/vedette/tools:{arch}")
    for name in SERVICES:
        image = describe(f"localhost/vedette/{name}:{arch}")
        assert image["architecture"] == arch
        assert image["rootfs"] == tools["rootfs"]
        assert f"VEDETTE_SERVICE={name}" in image["config"]["Env"]
        assert image["config"]["Healthcheck"]["Test"] == ["CMD", "vedette-ready"]
    with unpacked(f"localhost/vedette/tools:{arch}", arch) as root:
        assert not [*root.glob("opt/**/*.secret"), *root.glob("opt/vedette/lib/torch*")]
        assert not [*root.glob("data/*"), *root.glob("site/keys/*")]
        whole, ours = (run("du", "-sb", path).split()[0] for path in (root, root / "opt/vedette"))
    print(
        f"\n{arch}: {int(whole) / 1e6:.0f} MB, of which {int(ours) / 1e6:.0f} MB is over the base"
    )


@pytest.mark.usefixtures("_amd64")
def test_the_unconfigured_node_starts_from_amd64_images_and_warns(stack, prepare, tmp_path):
    services, log, running = composed(ROOT, VEDETTE_TAG="amd64"), tmp_path / "log", {}
    print()
    for name in SERVICES:
        command, options = prepare(service := services[name])
        began_s = time.monotonic()
        running[name] = stack.enter_context(started(command, log, **options))
        wait_for(lambda at=service: fetch(f"{address(at)}/ready"), every_s=0.02)
        ready_s = time.monotonic() - began_s
        cpu_s = re.search(r"\nprocess_cpu_seconds_total (.*)", fetch(f"{address(service)}/metrics"))
        print(f"{name}: ready in {ready_s:.2f} s (target 3), using {float(cpu_s[1]):.2f} s of CPU")
    command, options = prepare(services["simulator"])
    simulator = stack.enter_context(started(command, log, **options))
    wait_for(lambda: " warning: " in log.read_text())

    checks = [
        prepare(s | {"command": s["healthcheck"]["test"][1:]}) for s in map(services.get, SERVICES)
    ]
    assert [complete(check).returncode for check in checks] == [0] * len(SERVICES)
    pids = [process.pid for process in running.values()]
    assert {a.partition(":")[0] for pid in pids for a in listening(pid)} == {"0100007F"}
    resident, shared = (sum(memory_mb(pid, kind) for pid in pids) for kind in ("Rss", "Pss"))
    print(f"{len(pids)} services: {resident:.0f} MB resident (target 1,000), {shared:.0f} MB PSS")
    assert resident < 1000
    for name, process in (running | {"simulator": simulator}).items():
        began_s = time.monotonic()
        process.terminate()
        assert process.wait(30) == 0
        print(f"{name}: stopped in {time.monotonic() - began_s:.2f} s (target 2)")
    assert complete(checks[0]).returncode == 1
    assert not re.search("compiled|Traceback|ERROR|refused", log.read_text())


@pytest.mark.usefixtures("_amd64")
def test_the_demo_profile_warns_at_each_amd64_node(stack, prepare, tmp_path):
    services = composed(ROOT, "--profile", "demo", VEDETTE_TAG="amd64")
    assert complete(prepare(services["demo-keys"])).returncode == 0
    names = ["demo-north", "demo-east", "demo-west"]
    for name in (*names, "demo-simulator"):
        command, options = prepare(services[name])
        stack.enter_context(started(command, tmp_path / name, **options))
    secrets = [path.read_text().split()[1] for path in tmp_path.glob("volumes/*/*.secret")]
    assert len(secrets) == len(names)
    for log in map(tmp_path.joinpath, names):
        wait_for(lambda log=log: " response: " in log.read_text())
        assert not any(words in log.read_text() for words in (*secrets, "compiled", "Traceback"))


@pytest.mark.usefixtures("_amd64")
def test_a_deployed_amd64_service_names_what_it_lacks_in_one_line(stack, prepare, tmp_path):
    site_path = write_site(tmp_path / "site", dict(zip("ab", free_addresses(2), strict=True)))
    run(VEDETTE, "deploy", site_path, "--out", tmp_path / "out", "--tag", "amd64")
    service = composed(folder := tmp_path / "out/nodes/a")[PEER]

    def refusal(service):
        done = complete(prepare(service))
        assert done.returncode == 2
        [line] = done.stderr.splitlines()
        return line

    assert refusal(service) == "/site/keys/a.secret: Permission denied"
    os.chown(folder / "keys/a.secret", USER, USER)
    plain = {key: value for key, value in service.items() if key != "command"}
    plain["environment"] |= {"VEDETTE_NODE": "a"}  # so the image's own command runs
    command, options = prepare(plain)
    with started(command, tmp_path / "log", **options):
        wait_for(lambda: fetch(f"{address(service)}/ready"))
    (folder / "keys/a.secret").unlink()
    assert "a.secret: this key is missing" in refusal(service)
    assert refusal(service | {"volumes": service["volumes"][1:]}).startswith("/site/site.yaml: ")


@pytest.mark.usefixtures("_arm64")
def test_the_arm64_image_replays_a_scene_with_the_same_tracks(prepare, tmp_path):
    simulate("trio", scene := tmp_path / "scene")
    table = ["site.yaml", "observations.csv"]
    run(VEDETTE, "replay", *table, "--out", tmp_path / "native", cwd=scene)
    shutil.chown(scene, USER)
    qemu = Path(needs.program("qemu-aarch64-static")).resolve()
    vedette = ["/qemu", "-cpu", "cortex-a76", "/usr/bin/python3", "/opt/vedette/app/bin/vedette"]
    service = composed(ROOT, VEDETTE_TAG="arm64")["simulator"] | {
        "command": [*vedette, "replay", *(f"/data/{n}" for n in table), "--out", "/data/arm64"],
        "volumes": [
            {"type": "bind", "source": qemu, "target": "/qemu", "read_only": True},
            {"type": "bind", "source": scene, "target": "/data"},
        ],
    }
    done = complete(prepare(service, "arm64"))
    assert (done.returncode, done.stderr) == (0, "")  # a kernel compiled now would be logged
    here, there = (read_tracks(f / "tracks.csv") for f in (tmp_path / "native", scene / "arm64"))
    assert here.names == there.names
    assert np.array_equal([here.time_ns, here.name], [there.time_ns, there.name])
    apart_m = np.abs(here.position_m - there.position_m).max()
    print(f"\narm64: {len(here.time_ns):,} rows of tracks, at most {apart_m:.4f} m from native")
    assert len(here.time_ns) > 3000
    assert apart_m < 0.01
