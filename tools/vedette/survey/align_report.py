"""An alignment as changes to the site file, as words, and as JSON."""

from collections.abc import Iterator
from typing import Any

from vedette.site.model import Site
from vedette.survey.aligning import Alignment, Figure, Finding, names_north
from vedette.survey.site_text import Keys

REPORT_VERSION = 1


def changes(site: Site, alignment: Alignment) -> dict[Keys, float]:
    places = [
        ("nodes", n, "sensors", s)
        for n, node in enumerate(site.nodes)
        for s in range(len(node.sensors))
    ]
    return {
        (*place, *key.split(".")): figure.value
        for place, finding in zip(places, alignment.findings, strict=True)
        for key, figure in finding.figures.items()
        if figure.verdict == "changed"
    }


def as_json(alignment: Alignment) -> dict[str, Any]:
    sensors = {
        finding.sensor.id: {key: figure._asdict() for key, figure in finding.figures.items()}
        | {"observations_used": finding.used, "remarks": finding.remarks}
        for finding in alignment.findings
    }
    return {"version": REPORT_VERSION, "sensors": sensors, "notes": alignment.notes}


def describe(alignment: Alignment) -> Iterator[str]:
    """A table of every figure with its one-sigma error, then the changes, then what is open."""
    findings = alignment.findings
    rows = [["sensor", "used", "heading deg", "pitch deg", "roll deg", "clock s"]]
    rows += [[finding.sensor.id, f"{finding.used:,}", *_cells(finding)] for finding in findings]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    yield "Errors are one sigma. * is changed, and ? could not be determined.\n"
    for finding in findings:
        for key, figure in finding.figures.items():
            if figure.verdict == "changed":
                yield f"{finding.sensor.id}: {key} {figure.stated:.15g} -> {_with_error(figure)}"
        yield from (f"{finding.sensor.id}: {remark}" for remark in finding.remarks)
    yield from alignment.notes


def _cells(finding: Finding) -> Iterator[str]:
    heading = "feed.bearing_offset_deg" if names_north(finding.sensor) else "heading_deg"
    for key in (heading, "pitch_deg", "roll_deg", "clock_offset_s"):
        if (figure := finding.figures.get(key)) is None:
            yield "-"
        elif figure.sigma is None:
            yield "reference" if figure.verdict == "reference" else "?"
        else:
            yield _with_error(figure) + " *" * (figure.verdict == "changed")


def _with_error(figure: Figure) -> str:
    sigma = max(figure.sigma or 0, 0.001)
    decimals = 3 if sigma < 0.05 else 2 if sigma < 0.5 else 1
    return f"{figure.value:z.{decimals}f} +/- {sigma:.{decimals}f}"
