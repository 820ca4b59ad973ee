"""The manifests and the rollout, on a real API server, controllers and scheduler.

There is no kubelet. A stand-in marks each pod ready, unless its image is tagged `broken`.
"""

import json
import os
import secrets
import subprocess
import threading
from contextlib import ExitStack, contextmanager

import pytest

from tests import needs
from tests.deploy.rig import ROOT, VEDETTE, run, started, write_site
from vedette.bench.waiting import wait_for
from vedette.runtime.addresses import free_addresses

HOSTS = {"jetson-1": "north", "jetson-2": "east", "jetson-3": "west", "office": None}


def kubectl(*arguments, check=True, **options):
    if check:
        return run("kubectl", *arguments, **options)
    return subprocess.run(["kubectl", *arguments], capture_output=True, text=True).stdout


def pods(namespace="vedette"):
    return json.loads(kubectl("get", "pods", "-n", namespace, "-o", "json"))["items"]


@pytest.fixture(autouse=True)
def _cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(config := tmp_path / "kubeconfig"))
    store, peers, api = free_addresses(3)
    token, key = secrets.token_hex(), tmp_path / "accounts.key"
    (tmp_path / "tokens").write_text(f"{token},admin,1,system:masters")
    run("openssl", "genrsa", "-out", key, "2048")
    with ExitStack() as stack:

        def start(program, flags):
            command = [needs.program(program), *(f"--{flag}" for flag in flags.split())]
            stack.enter_context(started(command, tmp_path / f"{program}.log", cwd=tmp_path))

        start(
            "etcd",
            f"listen-client-urls=http://{store} advertise-client-urls=http://{store} "
            f"listen-peer-urls=http://{peers}",
        )
        start(
            "kube-apiserver",
            f"etcd-servers=http://{store} bind-address=127.0.0.1 advertise-address=127.0.0.1 "
            f"secure-port={api.partition(':')[2]} endpoint-reconciler-type=none cert-dir=certs "
            "token-auth-file=tokens authorization-mode=RBAC allow-privileged "
            f"service-account-key-file={key.name} service-account-signing-key-file={key.name} "
            f"service-account-issuer=https://{api} service-cluster-ip-range=10.43.0.0/16",
        )
        authority = f"--certificate-authority={tmp_path}/certs/apiserver.crt"
        kubectl("config", "set-cluster", "test", f"--server=https://{api}", authority)
        kubectl("config", "set-credentials", "test", f"--token={token}")
        kubectl("config", "set-context", "test", "--cluster=test", "--user=test")
        kubectl("config", "use-context", "test")
        wait_for(lambda: kubectl("get", "--raw", "/readyz", check=False) == "ok", every_s=1)
        common = f"kubeconfig={config.name} secure-port=0 leader-elect=false"
        start("kube-controller-manager", f"{common} controllers=daemonset,serviceaccount")
        start("kube-scheduler", common)
        room = {"cpu": "6", "memory": "7Gi", "pods": "110"}
        for host, node in HOSTS.items():
            metadata = {"name": host, "labels": {"vedette/node": node} if node else {}}
            create("v1", "Node", metadata=metadata, status={"allocatable": room, "capacity": room})
            kubectl("taint", "node", host, "node.kubernetes.io/not-ready-")
        create("node.k8s.io/v1", "RuntimeClass", metadata={"name": "nvidia"}, handler="nvidia")
        yield


def create(version, kind, **rest):
    kubectl("create", "-f", "-", input=json.dumps({"apiVersion": version, "kind": kind, **rest}))


def tag(pod):
    return pod["spec"]["containers"][0]["image"].rpartition(":")[2]


@contextmanager
def kubelets():
    """Gives how many pods were at work each time that it looked."""
    working, stop = [], threading.Event()
    ready = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}

    def tend():
        while not stop.wait(0.5):
            working.append(0)
            for pod in pods():
                which = ("pod", pod["metadata"]["name"], "-n", "vedette")
                if "deletionTimestamp" in pod["metadata"]:
                    kubectl("delete", *which, "--force", "--ignore-not-found")
                elif pod["status"]["phase"] == "Running":
                    working[-1] += 1
                elif "nodeName" in pod["spec"] and tag(pod) != "broken":
                    since = {"lastTransitionTime": pod["metadata"]["creationTimestamp"]}
                    ready["status"]["conditions"][0] |= since
                    kubectl("patch", *which, "--subresource=status", "-p", json.dumps(ready))

    (thread := threading.Thread(target=tend)).start()
    try:
        yield working
    finally:
        stop.set()
        thread.join()


def test_the_base_puts_a_pod_on_each_labelled_host():
    kubectl("apply", "--validate=strict", "-k", ROOT / "k3s")
    labelled = [host for host, node in HOSTS.items() if node]
    wait_for(lambda: sorted(p["spec"].get("nodeName", "") for p in pods("default")) == labelled)


def test_a_site_is_placed_upgraded_one_node_at_a_time_and_rolled_back(tmp_path):
    addresses = {n: f"192.0.2.{i}:7400" for i, n in enumerate(HOSTS.values(), 1) if n}
    site_path, out = write_site(tmp_path / "site", addresses), tmp_path / "out"
    extras = ["--with", "north:camera", "--with", "north:microphone", "--with", "east:nvidia"]

    def roll(version, timeout_s=120):
        run(VEDETTE, "deploy", site_path, "--out", out, "--tag", version, *extras)
        environment = os.environ | {"TIMEOUT_S": str(timeout_s)}
        with kubelets() as working:
            done = subprocess.run([out / "k3s/rollout.sh"], env=environment, capture_output=True)
        return done.returncode, min(working, default=None), {tag(pod) for pod in pods()}

    assert roll("1") == (0, 0, {"1"})
    kubectl("apply", "--server-side", "--validate=strict", "--dry-run=server", "-k", out / "k3s")
    placed = {p["spec"]["nodeName"]: p["spec"]["containers"][0]["env"][0]["value"] for p in pods()}
    assert placed == {host: node for host, node in HOSTS.items() if node}
    assert roll("2") == (0, 2, {"2"})
    assert roll("broken", timeout_s=25) == (1, 2, {"2"})
    assert roll("1") == (0, 2, {"1"})
    kubectl("label", "node", "office", "vedette/node=west")
    wait_for(lambda: len(pods()) == 4)
    assert roll("3")[::2] == (2, {"1"})
