"""`vedette score`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from vedette.cli.options import FILE, Finite, counted

COLUMNS = {
    "rmse_m": ("RMSE m", ".3f"),
    "tracked": ("tracked", ".2%"),
    "ghosts": ("ghosts", ".2%"),
    "switches_per_min": ("switches/min", ".2f"),
    "within_two_sigma": ("within 2 sigma", ".2%"),
    "gospa_m": ("GOSPA m", ".3f"),
}


@click.command("score")
@click.argument("tracks_path", metavar="TRACKS", type=FILE)
@click.argument("truth_path", metavar="TRUTH", type=FILE)
@click.option(
    "--match-m",
    type=Finite(0, 1e6, min_open=True),
    default=10,
    show_default=True,
    help="A track farther than this from a target is not its track.",
)
@click.option(
    "--settle-s",
    type=Finite(0, 1e6),
    default=2,
    show_default=True,
    help="Only ghosts are counted in this much of the truth's start.",
)
@click.option("--site", type=FILE, help="Score all its nodes, even those with no rows.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with shares from 0 to 1.")
def command(
    tracks_path: Path,
    truth_path: Path,
    match_m: float,
    settle_s: float,
    site: Path | None,
    as_json: bool,
) -> None:
    """Measure tracks against the truth: error, coverage, ghosts, identity switches and GOSPA."""
    from vedette.sim.scoring import score
    from vedette.site.load import load_site
    from vedette.tables.paths import read_tracks, read_truth

    nodes = [node.id for node in load_site(site).nodes] if site else []
    tracks, truth = read_tracks(tracks_path), read_truth(truth_path)
    for line in (*tracks.tally.describe(), *truth.tally.describe()):
        click.echo(line, err=True)
    result = score(tracks, truth, match_m=match_m, settle_s=settle_s, nodes=nodes)
    ours, theirs = tracks.time_ns, truth.time_ns
    if len(ours) and (ours.min() > theirs.max() or ours.max() < theirs.min()):
        click.echo("The tracks and the truth share no moment; are their clocks the same?", err=True)
    if as_json:
        click.echo(json.dumps(asdict(result), indent=2))
        return
    rows = [["node", *(title for title, _ in COLUMNS.values())]]
    for name, measures in (*result.nodes.items(), ("all", result)):
        values = ((getattr(measures, key), form) for key, (_, form) in COLUMNS.items())
        if name:
            rows.append([name, *("-" if v is None else format(v, form) for v, form in values)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        click.echo("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    click.echo(
        f"same id {result.same_id:.2%}; {counted(target=result.targets)}, "
        f"{result.scored_s:g} s scored, matched within {match_m:g} m"
    )
