"""Sites, programs and waiting, for the tests of deployment."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import yaml

from tests import needs
from vedette.bench import waiting
from vedette.keys import write_keys

ROOT = Path(__file__).parents[2]
VEDETTE = Path(sys.executable).with_name("vedette")


def run(program, *arguments, cwd=ROOT, **options):
    command = [program if isinstance(program, Path) else needs.program(program), *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def composed(folder, *arguments, **variables):
    """The services, as compose itself reads them."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("VEDETTE", "COMPOSE"))}
    arguments = (*arguments, "config", "--format", "json")
    text = run("docker-compose", *arguments, cwd=folder, env=environment | variables)
    return json.loads(text)["services"]


def kustomized(folder):
    found = yaml.safe_load_all(run("kubectl", "kustomize", folder))
    return {(each["kind"], each["metadata"]["name"]): each for each in found}


def write_site(folder, addresses, **sections):
    """The demo's sensors, on nodes with these ids and addresses. Further nodes have none."""
    site = yaml.safe_load((ROOT / "deploy/demo/site.yaml").read_text())
    sensors = [node["sensors"] for node in site["nodes"]] + [[]] * len(addresses)
    site["nodes"] = [
        {"id": node_id, "address": address, "sensors": own}
        for (node_id, address), own in zip(addresses.items(), sensors, strict=False)
    ]
    folder.mkdir(exist_ok=True)
    (folder / "site.yaml").write_text(yaml.safe_dump(site | sections))
    write_keys(folder, addresses)
    return folder / "site.yaml"


def fetch(url):
    """Empty unless it answers with success."""
    try:
        return waiting.fetch(url)
    except OSError:
        return ""


@contextmanager
def started(command, log, **options):
    with (
        log.open("a") as file,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options
        ) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()
