"""Turns a site into a folder for each node, holding only that node's secrets, and a k3s overlay."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from vedette.consensus_peer.access import read_access
from vedette.deploy import belongings, compose, containers, k3s, monitoring
from vedette.deploy.containers import Images, to_yaml
from vedette.deploy.monitoring import Target
from vedette.errors import InputError
from vedette.keys import key_path, read_secret, scout_key_name
from vedette.services import SERVICES
from vedette.site.addresses import split_address
from vedette.site.console import is_loopback
from vedette.site.load import site_data
from vedette.site.model import Site
from vedette.yamlfile import MAX_BYTES

MANIFEST = "vedette-deploy.json"
_LOOPBACK = "127.0.0.1"


def make(
    site: Site, site_dir: Path, images: Images, extras: Mapping[str, frozenset[str]]
) -> dict[str, bytes]:
    """Every file, by its path in the output folder."""
    active = [node for node in site.nodes if not node.retired]
    keys = {node.id: _keys(site, node.id, site_dir) for node in active}
    settings = site_data(site)
    gathered = list(belongings.gather(site, settings, site_dir))
    site_file, slots = to_yaml(settings).encode(), _slots(site)
    if len(site_file) > MAX_BYTES:
        raise InputError(
            f"{site_dir}: with its zone files read in, the site file would be over the limit of "
            f"{MAX_BYTES:,} bytes, and no node could load it; keep only the zones near the site"
        )
    files = {".gitignore": b"*\n"}
    for node in active:
        own = {"site.yaml": site_file, **keys[node.id]}
        own |= {name: value for name, value, nodes in gathered if not nodes or node.id in nodes}
        wanted = extras.get(node.id, frozenset()) | belongings.host_paths(node, site_dir)
        gateway = _is_gateway(site, node.id)
        overlay = k3s.for_node(node.id, own, wanted, gateway)
        watching = monitoring.files({monitoring.JOB: _targets(site, node.id, slots)})
        own |= {f"monitoring/{name}": text.encode() for name, text in watching.items()}
        digest = containers.digest(b"".join(own.values()))
        composed = compose.for_node(node, slots[node.id], images, wanted, digest, gateway)
        own["compose.yaml"] = to_yaml(composed).encode()
        own["kustomization.yaml"] = to_yaml(overlay).encode()
        own |= {f"{part}/.keep": b"" for part in (*containers.READER, containers.FILES)}
        files |= {f"nodes/{node.id}/{name}": content for name, content in own.items()}
    for folder, made in (("k3s", k3s.for_site(keys)), ("k3s/base", k3s.base(images))):
        files |= {f"{folder}/{name}": to_yaml(each).encode() for name, each in made.items()}
    files["k3s/rollout.sh"] = Path(__file__).with_name("rollout.sh").read_bytes()
    return files


def write(files: Mapping[str, bytes], out_dir: Path) -> None:
    """Replaces what an earlier run wrote, and leaves what the user has added."""
    manifest, earlier = out_dir / MANIFEST, set[str]()
    if manifest.exists():
        try:
            earlier = set(json.loads(manifest.read_bytes())["files"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{manifest}: damaged; choose an empty folder") from None
    elif out_dir.exists() and any(out_dir.iterdir()):
        raise InputError(f"{out_dir}: holds files that `vedette deploy` did not write")
    out_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in sorted(out_dir.rglob("*"), reverse=True):
        if path.relative_to(out_dir).as_posix() in earlier:
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    manifest.write_text(json.dumps({"version": 1, "files": sorted(files)}, indent=1))
    for name, content in files.items():
        path = out_dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_bytes(content)
        # Prometheus and Grafana read theirs as users of their own, whatever the umask.
        for folder in path.relative_to(out_dir).parents[:-1]:
            (out_dir / folder).chmod(0o755)
        if path.suffix != ".secret" and path.parent.name != "console":
            path.chmod(0o755 if path.suffix == ".sh" else 0o644)


def on_loopback(site: Site) -> list[str]:
    active = [node for node in site.nodes if node.address and not node.retired]
    return [node.id for node in active if is_loopback(split_address(str(node.address))[0])]


def _is_gateway(site: Site, node_id: str) -> bool:
    return site.risk_map is not None and any(g.node == node_id for g in site.risk_map.gateways)


def _keys(site: Site, node_id: str, site_dir: Path) -> dict[str, bytes]:
    others = [other for other in site.neighbours[node_id] if not site.node(other).retired]
    if gateway := _is_gateway(site, node_id):
        others += [scout_key_name(scout.id) for scout in site.scouts]
        read_secret(site_dir, node_id)  # to name it, if it is missing
    if read_access(site, node_id, site_dir) is None and not gateway:
        return {}
    paths = [key_path(site_dir, node_id, "secret")]
    paths += [key_path(site_dir, other, kind) for other in others for kind in ("public", "revoked")]
    return {f"keys/{path.name}": path.read_bytes() for path in paths if path.exists()}


def _host(site: Site, node_id: str) -> str:
    address = site.node(node_id).address
    return address.rpartition(":")[0] if address else _LOOPBACK


def _slots(site: Site) -> dict[str, int]:
    """Nodes that share a host get metrics ports of their own."""
    slots, sharing = {}, Counter[str]()
    for node in site.nodes:
        slots[node.id] = sharing[_host(site, node.id)]
        sharing[_host(site, node.id)] += 1
    for node in site.nodes:
        port = split_address(given)[1] if (given := node.listen or node.address) else 0
        end = containers.FIRST_PORT + containers.PORTS_PER_NODE * sharing[_host(site, node.id)]
        if containers.FIRST_PORT <= port < end:
            raise InputError(
                f"node {node.id}: its mesh port is {port}, but {containers.FIRST_PORT} to "
                f"{end - 1} are kept for metrics; choose another, such as 7400"
            )
    return slots


def _targets(site: Site, watcher: str, slots: Mapping[str, int]) -> list[Target]:
    """All that a Prometheus on this node's host can reach."""
    targets = []
    for node in site.nodes:
        host = _host(site, node.id)
        if node.retired:
            continue
        if host == _host(site, watcher):
            host = _LOOPBACK
        elif not site.mesh.share_metrics:
            continue
        for service in SERVICES:
            port = containers.metrics_port(service, slots[node.id])
            targets.append(Target(f"{host}:{port}", node.id, service))
    return targets
