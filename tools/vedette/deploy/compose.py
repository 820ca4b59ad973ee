"""Compose files: a node's own, and the checkout's, which also builds, simulates and has a demo."""

from collections.abc import Sequence

from vedette.deploy import containers
from vedette.deploy.containers import FILES, NVIDIA, SITE_FILE, USER, Document, Images
from vedette.deploy.monitoring import PROMETHEUS
from vedette.services import ESTIMATOR, INGEST, RISK, SERVICES
from vedette.site.mesh import Node

SIMULATED = "simulated"
_VOLUMES = ("data", "prometheus", "grafana")


def for_node(
    node: Node,
    slot: int,
    images: Images,
    extras: frozenset[str],
    settings_digest: str,
    gateway: bool,
) -> Document:
    services = _node(node.id, ".", slot, images) | _monitoring("./monitoring")
    for service in services.values():
        # Compose cannot see into a mounted file, but replaces a container when a label changes.
        service["labels"] = {"vedette.settings": settings_digest}
    if node.fifo_priority:
        for name in (INGEST, ESTIMATOR):
            services[name]["ulimits"] = {"rtprio": node.fifo_priority}
    added = devices(extras)
    services[INGEST]["environment"] |= added.pop("environment", {})
    services[INGEST]["volumes"] += added.pop("volumes", [])
    services[INGEST] |= added
    if gateway:
        services[RISK]["volumes"].append(_bind("./keys", "/site/keys"))
    name = f"vedette-{containers.slug(node.id)}"
    return {"name": name, "services": services, "volumes": {name: {} for name in _VOLUMES}}


def for_checkout(demo_ports: dict[str, int]) -> Document:
    usual = Images()
    images = Images(f"${{VEDETTE_IMAGES:-{usual.prefix}}}", f"${{VEDETTE_TAG:-{usual.tag}}}")
    node = f"${{VEDETTE_NODE:-{SIMULATED}}}"
    services = _node(node, "${VEDETTE_SITE_DIR:-./deploy/simulated}", 0, images)
    for name, service in services.items():
        service["build"] = {"context": ".", "target": "service", "args": {"SERVICE": name}}
    tools = _container(images.of("tools"), 1024) | {"build": {"context": ".", "target": "tools"}}
    services["simulator"] = tools | _simulator("./deploy/simulated", "data", [node])
    services |= _demo(tools, demo_ports)
    services |= _monitoring("${VEDETTE_MONITORING_DIR:-./deploy/monitoring}")
    volumes: Document = {name: {} for name in (*_VOLUMES, "demo-data", "demo-keys")}
    return {"name": "vedette", "services": services, "volumes": volumes}


def devices(extras: frozenset[str]) -> Document:
    """What sensor-ingest needs to reach them."""
    settings: Document = {}
    for path, _, group in containers.devices(extras).values():
        if group:
            settings.setdefault("devices", []).append(f"{path}:{path}")
        else:
            settings.setdefault("volumes", []).append(_bind(path, path))
    if groups := containers.groups(extras):
        settings["group_add"] = [str(group) for group in groups]
    if NVIDIA in extras:
        settings |= {"runtime": "nvidia", "environment": containers.NVIDIA_ENVIRONMENT}
    return settings


def _container(image: str, memory_mb: int) -> Document:
    return {
        "image": image,
        "network_mode": "host",
        "restart": "unless-stopped",
        "read_only": True,
        "tmpfs": [f"/tmp:size={containers.TMP_MB}m"],
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges:true"],
        "mem_limit": f"{memory_mb}m",
        "pids_limit": 256,
        "logging": {"driver": "json-file", "options": {"max-size": "10m", "max-file": "3"}},
    }


def _bind(source: str, target: str) -> Document:
    # Or Docker would put an empty folder in the place of a missing file.
    mount = {"type": "bind", "source": source, "target": target, "read_only": True}
    return mount | {"bind": {"create_host_path": False}}


def _served(service: str | None, node: str, port: int) -> Document:
    return {
        "command": containers.command(service, node, port),
        "user": f"{USER}:{USER}",
        "environment": {"VEDETTE_PORT": str(port)},
        "healthcheck": {
            "test": ["CMD", "vedette-ready"],
            "interval": "10s",
            "timeout": "3s",
            "start_period": "30s",
        },
        "stop_grace_period": f"{containers.STOP_S}s",
    }


def _node(node: str, folder: str, slot: int, images: Images) -> dict[str, Document]:
    services = {}
    for name in SERVICES:
        secrets = [part for part, reader in containers.READER.items() if reader == name]
        parts = ("site.yaml", FILES, *secrets)
        mounts = [_bind(f"{folder}/{part}", f"/site/{part}") for part in parts]
        services[name] = {
            **_container(images.of(name), containers.memory_mb(name)),
            **_served(name, node, containers.metrics_port(name, slot)),
            "volumes": [*mounts, "data:/data"],
        }
    return services


def _simulator(folder: str, volume: str, nodes: Sequence[str]) -> Document:
    return {
        "command": ["python3", "-m", "vedette.deploy.simulator", SITE_FILE, "/data", *nodes],
        "restart": "on-failure",
        "volumes": [_bind(f"{folder}/site.yaml", SITE_FILE), f"{volume}:/data"],
    }


def _demo(tools: Document, ports: dict[str, int]) -> dict[str, Document]:
    site = _bind("./deploy/demo/site.yaml", SITE_FILE)
    services = {
        "demo-keys": {
            "command": ["vedette", "init", "/site"],
            "restart": "no",
            "volumes": [site, "demo-keys:/site/keys"],
        },
        "demo-simulator": _simulator("./deploy/demo", "demo-data", list(ports)),
    }
    for node, port in ports.items():
        services[node] = _served(None, node, port) | {
            "volumes": [site, "demo-keys:/site/keys:ro", "demo-data:/data"],
            "depends_on": {"demo-keys": {"condition": "service_completed_successfully"}},
        }
    # The simulator's service builds this image; several builds of one name would collide.
    shared = {key: value for key, value in tools.items() if key != "build"}
    shared |= {"profiles": ["demo"], "pull_policy": "never"}
    return {name: shared | own for name, own in services.items()}


def _monitoring(folder: str) -> dict[str, Document]:
    profile = {"profiles": ["monitoring"]}
    prometheus = {
        "command": [
            "--config.file=/etc/prometheus/prometheus.yml",
            "--storage.tsdb.path=/prometheus",
            "--storage.tsdb.retention.size=2GB",
            f"--web.listen-address={PROMETHEUS}",
        ],
        "volumes": [_bind(f"{folder}/prometheus", "/etc/prometheus"), "prometheus:/prometheus"],
    }
    grafana = {
        "environment": {
            "GF_SERVER_HTTP_ADDR": "127.0.0.1",
            "GF_AUTH_ANONYMOUS_ENABLED": "true",
            "GF_AUTH_ANONYMOUS_ORG_ROLE": "Viewer",
            "GF_AUTH_DISABLE_LOGIN_FORM": "true",
            "GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION": "true",
            "GF_ANALYTICS_REPORTING_ENABLED": "false",
            "GF_ANALYTICS_CHECK_FOR_UPDATES": "false",
            "GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES": "false",
            "GF_PLUGINS_PREINSTALL_DISABLED": "true",
            "GF_NEWS_NEWS_FEED_ENABLED": "false",
        },
        "volumes": [
            _bind(f"{folder}/grafana", "/etc/grafana/provisioning"),
            "grafana:/var/lib/grafana",
        ],
    }
    return {
        "prometheus": profile | _container("prom/prometheus:v2.53.4", 512) | prometheus,
        "grafana": profile | _container("grafana/grafana:11.6.0", 512) | grafana,
    }
