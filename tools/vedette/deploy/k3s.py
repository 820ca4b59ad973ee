"""Kustomize files: the base, and an overlay that ties one node to one host.

The pods of one DaemonSet share their Secrets, so each host would hold every node's key. The
overlay therefore gives each node a DaemonSet and Secrets of its own, and `rollout.sh` takes over
the pacing, which Kubernetes does only within one DaemonSet.
"""

from collections.abc import Iterable, Mapping

from vedette.deploy import containers
from vedette.deploy.containers import FILES, NVIDIA, SITE_FILE, USER, Document, Images
from vedette.services import INGEST, RISK, SERVICES

LABEL = "vedette/node"
DATA_DIR = "/var/lib/vedette"
FILES_DIR = "/opt/vedette/files"
_KUSTOMIZATION = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
_DAEMON_SET = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "vedette"}}
_APP = {"app.kubernetes.io/name": "vedette"}


def base(images: Images) -> dict[str, Document]:
    """On each labelled host, it runs the node whose id is that host's name."""
    labelled = {"matchExpressions": [{"key": LABEL, "operator": "Exists"}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [labelled]}}
    pod = {
        "affinity": {"nodeAffinity": required},
        "priorityClassName": "system-node-critical",
        # The host's network and resolver, and no token: it needs nothing of the cluster to run.
        "hostNetwork": True,
        "dnsPolicy": "Default",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": containers.STOP_S,
        "securityContext": {
            "runAsNonRoot": True,
            **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), USER),
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [_container(name, images) for name in SERVICES],
        "volumes": [
            {"name": "site", "configMap": {"name": "vedette-site"}},
            *map(_secret_volume, containers.READER),
            {"name": "data", "hostPath": {"path": DATA_DIR, "type": "Directory"}},
            {"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": "64Mi"}},
        ],
    }
    spec = {
        "selector": {"matchLabels": _APP},
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}},
        "minReadySeconds": 10,
        "revisionHistoryLimit": 10,
        "template": {"metadata": {"labels": _APP}, "spec": pod},
    }
    return {
        "kustomization.yaml": _KUSTOMIZATION | {"resources": ["daemonset.yaml"]},
        "daemonset.yaml": _DAEMON_SET | {"spec": spec},
    }


def _secret_volume(part: str) -> Document:
    secret = {"secretName": f"vedette-{part}", "defaultMode": 0o440, "optional": part != "keys"}
    return {"name": part, "secret": secret}


def for_site(node_ids: Iterable[str]) -> dict[str, Document]:
    resources = ["namespace.yaml", *(f"../nodes/{node_id}" for node_id in node_ids)]
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "vedette"}}
    return {
        "kustomization.yaml": _KUSTOMIZATION | {"resources": resources},
        "namespace.yaml": namespace,
    }


def for_node(
    node_id: str, files: Mapping[str, bytes], extras: frozenset[str], gateway: bool
) -> Document:
    """`files` are those of the node's folder. A change to one renames its Secret or ConfigMap."""
    name = containers.slug(node_id)
    node = [{"name": "VEDETTE_NODE", "value": node_id, "valueFrom": None}]
    own = {service: {"name": service, "env": node} for service in SERVICES}
    pod: Document = {"nodeSelector": {LABEL: name}, "containers": list(own.values())}
    _add_extras(pod, own[INGEST], extras)
    if gateway:
        _mount(own[RISK], "keys", "/site/keys")
    template = {"spec": pod}
    if held := [content for path, content in files.items() if path.startswith(f"{FILES}/")]:
        # Kubernetes cannot see into a host's folder, so this makes a change restart the pod.
        digest = containers.digest(b"".join(held))
        template["metadata"] = {"annotations": {"vedette/files": digest}}
        _add_host_path(pod, FILES, FILES_DIR, "Directory")
        for container in own.values():
            _mount(container, FILES, f"/site/{FILES}")
    spec = {
        "updateStrategy": {"type": "OnDelete", "rollingUpdate": None},
        "template": template,
    }
    return _KUSTOMIZATION | {
        "namespace": "vedette",
        "nameSuffix": f"-{name}",
        "labels": [{"pairs": {LABEL: name}, "includeSelectors": True}],
        "resources": ["../../k3s/base"],
        "configMapGenerator": [{"name": "vedette-site", "files": ["site.yaml"]}],
        "secretGenerator": [
            {"name": f"vedette-{part}", "files": [f for f in files if f.startswith(f"{part}/")]}
            for part in containers.READER
        ],
        "patches": [{"patch": containers.to_yaml(_DAEMON_SET | {"spec": spec})}],
    }


def _add_host_path(pod: Document, name: str, path: str, kind: str) -> None:
    pod.setdefault("volumes", []).append({"name": name, "hostPath": {"path": path, "type": kind}})


def _mount(container: Document, name: str, path: str, *, read_only: bool = True) -> None:
    mount = {"name": name, "mountPath": path, "readOnly": read_only}
    container.setdefault("volumeMounts", []).append(mount)


def _add_extras(pod: Document, ingest: Document, extras: frozenset[str]) -> None:
    if groups := containers.groups(extras):
        pod["securityContext"] = {"supplementalGroups": groups}
    for name, (path, kind, group) in containers.devices(extras).items():
        _add_host_path(pod, name, path, kind)
        _mount(ingest, name, path, read_only=not group)
        if group:  # without a device plugin, Kubernetes has no narrower way to open a device
            ingest["securityContext"] = {"privileged": True, "allowPrivilegeEscalation": True}
    if NVIDIA in extras:
        pod["runtimeClassName"] = "nvidia"
        added = [{"name": k, "value": v} for k, v in containers.NVIDIA_ENVIRONMENT.items()]
        ingest["env"] = [*ingest["env"], *added]


def _container(service: str, images: Images) -> Document:
    port = containers.metrics_port(service)

    def probe(path: str, period_s: int, failures: int) -> Document:
        request = {"host": "127.0.0.1", "port": port, "path": path}
        timing = {"periodSeconds": period_s, "timeoutSeconds": 3, "failureThreshold": failures}
        return {"httpGet": request, **timing}

    secrets = [part for part, reader in containers.READER.items() if reader == service]
    return {
        "name": service,
        "image": images.of(service),
        "imagePullPolicy": "IfNotPresent",
        "command": containers.command(service, "$(VEDETTE_NODE)", port),
        "env": [
            {"name": "VEDETTE_NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
        ],
        "startupProbe": probe("/ready", 1, 60),
        "readinessProbe": probe("/ready", 5, 2),
        "livenessProbe": probe("/health", 5, 3),
        # No CPU limit: throttling would stall the alert path just when the sky is busy.
        "resources": {
            "requests": {"cpu": "100m", "memory": "128Mi"},
            "limits": {"memory": f"{containers.memory_mb(service)}Mi"},
        },
        "securityContext": {
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "site", "mountPath": SITE_FILE, "subPath": "site.yaml", "readOnly": True},
            *({"name": part, "mountPath": f"/site/{part}", "readOnly": True} for part in secrets),
            {"name": "data", "mountPath": "/data"},
            {"name": "tmp", "mountPath": "/tmp"},
        ],
    }
