"""`vedette deploy`."""

import re
from pathlib import Path

import click

from vedette.cli.options import out_option, site_argument
from vedette.deploy.containers import EXTRAS, Images, slug
from vedette.errors import InputError, suggestion

_USUAL = Images()


@click.command("deploy")
@site_argument
@out_option("The folder to write. It will hold secrets.")
@click.option("--images", default=_USUAL.prefix, show_default=True, help="Image names' start.")
@click.option("--tag", default=_USUAL.tag, show_default=True, help="The images' tag.")
@click.option(
    "--with",
    "wanted",
    metavar="[NODE:]EXTRA",
    multiple=True,
    help=f"Let sensor-ingest reach one of: {', '.join(EXTRAS)}. Without NODE, on every node.",
)
def command(site_path: Path, out_dir: Path, images: str, tag: str, wanted: tuple[str, ...]) -> None:
    """Write each node's compose folder, and the k3s overlay. Run it again after any change."""
    from vedette.deploy import bundle
    from vedette.site.load import load_site

    if not re.fullmatch(r"[a-z0-9][a-z0-9._:/-]{0,200}", images):
        raise InputError(f"--images {images}: use lower case, as in {_USUAL.prefix}")
    if not re.fullmatch(r"\w[\w.-]{0,127}", tag, re.ASCII):
        raise InputError(f"--tag {tag}: use letters, digits, dots and dashes, as in {_USUAL.tag}")
    site = load_site(site_path)
    extras = {node.id: frozenset[str]() for node in site.nodes if not node.retired}
    for given in wanted:
        node_id, _, extra = given.rpartition(":")
        for word, known in ((extra.lower(), list(EXTRAS)), (node_id, ["", *extras])):
            if word not in known:
                hint = suggestion(word, known) or f"; use one of {', '.join(filter(None, known))}"
                raise InputError(f"--with {given}: {word!r} is unknown{hint}")
        for each in [node_id] if node_id else extras:
            extras[each] |= {extra.lower()}
    files = bundle.make(site, site_path.parent, Images(images.rstrip("/"), tag), extras)
    bundle.write(files, out_dir)
    click.echo(f"Wrote {out_dir}. It holds secret keys: give each host only its own folder.")
    for node_id in extras:
        click.echo(f"  {out_dir / 'nodes' / node_id}  (k3s label: vedette/node={slug(node_id)})")
    if len(extras) > 1 and (local := bundle.on_loopback(site)):
        names = ", ".join(local)
        click.echo(f"{names}: a loopback address, so this site works only on a single host.")
    click.echo(f"Run `docker compose up -d` in each, or {out_dir / 'k3s/rollout.sh'} for k3s.")
