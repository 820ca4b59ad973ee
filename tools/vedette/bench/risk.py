"""`vedette bench risk`: exactness, search, the scouts' link, and a million cells."""

from collections.abc import Iterator

from vedette.bench import risk_link, risk_scale, risk_search
from vedette.bench.harness import Measure, Options


def run(options: Options) -> Iterator[Measure]:
    yield from risk_scale.exactness()
    yield from risk_search.search(options)
    yield from risk_search.decay_and_calibration(options)
    yield from risk_link.weak_link(options)
    yield from risk_link.alerts_under_sightings(options)
    yield from risk_scale.million_cells(options)
