"""What the modelled network does to packets and nodes. Times are the observations' own."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from vedette.errors import InputError, suggestion
from vedette.site.base import Id, Section
from vedette.site.model import Site
from vedette.yamlfile import Location, Problem, load_model


class Bursts(Section):
    """Gilbert-Elliott loss: each link, each way, is by turns good and bad for random times."""

    share: float = Field(gt=0, lt=1, description="The share of the time that a link is bad.")
    mean_ms: float = Field(50, ge=1, le=60_000, description="The mean length of a bad spell.")
    loss: float = Field(1, ge=0, le=1, description="The chance that a packet is lost in one.")


class Spell(Section):
    from_s: float = Field(ge=-4e9, le=4e9, description="When it starts.")
    until_s: float = Field(4e9, le=4e9, description="When it ends; without it, never.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.until_s <= self.from_s:
            raise ValueError("until_s must come after from_s")
        return self

    @property
    def span_ns(self) -> tuple[int, int]:
        return round(self.from_s * 1e9), round(self.until_s * 1e9)


class Partition(Spell):
    nodes: tuple[Id, ...] = Field((), description="These are cut off, together, from the rest.")
    links: tuple[tuple[Id, Id], ...] = Field((), description="These links are cut, both ways.")

    @model_validator(mode="after")
    def _cuts_something(self) -> Self:
        if not (self.nodes or self.links):
            raise ValueError("it cuts nothing; give nodes or links")
        return self

    def cuts(self, one: str, other: str) -> bool:
        apart = (one in self.nodes) != (other in self.nodes)
        return apart or (one, other) in self.links or (other, one) in self.links


class Failure(Spell):
    node: Id = Field(description="It stops dead, and at `until_s` starts again with no memory.")


Kbps = Annotated[float, Field(ge=1, le=1e8)]


class Narrowing(Partition):
    kbps: Kbps = Field(description="The links are not cut, but carry only this, each way.")


class ClockError(Spell):
    node: Id = Field(description="Its host's clock, which its sensors use too, is wrong.")
    offset_s: float = Field(ge=-1e9, le=1e9, description="How far ahead. Overlapping ones add up.")


class Faults(Section):
    delay_ms: float = Field(25, ge=0, le=10_000, description="One way, on each hop.")
    jitter_ms: float = Field(0, ge=0, le=10_000, description="Up to this much more, at random.")
    loss: float = Field(0, ge=0, le=1, description="The chance of losing a packet, on each hop.")
    bursts: Bursts | None = Field(None, description="Spells of heavier loss.")
    udp_blocked: bool = Field(False, description="Only TCP gets through.")
    misassociation: float = Field(
        0, ge=0, le=1, description="The share of observations sent on under another track's id."
    )
    kbps: Kbps | None = Field(None, description="What each link carries each way, IP included.")
    queue_ms: float = Field(1000, ge=1, le=60_000, description="The longest wait for such a link.")
    narrowings: tuple[Narrowing, ...] = Field((), description="Timed limits of some links.")
    clocks: tuple[ClockError, ...] = Field((), description="Timed errors of clocks.")
    partitions: tuple[Partition, ...] = Field((), description="Timed cuts.")
    failures: tuple[Failure, ...] = Field((), description="Timed failures of nodes.")


def load_faults(
    site: Site, given: Faults | Path | str | None, delay_ms: float | None, loss: float | None
) -> Faults:
    """Checked against the site. The two numbers, if given, override its own."""

    def check(data: dict[str, Any]) -> Iterator[Problem]:
        with suppress(ValidationError):  # the model reports that itself
            yield from misfits(Faults.model_validate(data), site)

    if isinstance(given, Path | str):
        given = load_model(Path(given), Faults, [check])
    elif given is not None and (wrong := list(misfits(given, site))):
        raise InputError("\n".join(f"faults: {text}" for _, text in wrong))
    options = {"delay_ms": delay_ms, "loss": loss}
    return Faults(**dict(given or {}) | {k: v for k, v in options.items() if v is not None})


def misfits(faults: Faults, site: Site) -> Iterator[Problem]:
    links = site.neighbours

    def unknown(location: Location, *names: str) -> Iterator[Problem]:
        for name in names:
            if name not in links:
                yield location, f"no node is called {name!r}{suggestion(name, links)}"

    for key in ("failures", "clocks"):
        for index, spell in enumerate(getattr(faults, key)):
            yield from unknown((key, index, "node"), spell.node)
    for key in ("partitions", "narrowings"):
        for index, spell in enumerate(getattr(faults, key)):
            yield from unknown((key, index, "nodes"), *spell.nodes)
            for one, other in spell.links:
                yield from unknown(location := (key, index, "links"), one, other)
                if one in links and other in links and other not in links[one]:
                    yield location, f"{one!r} and {other!r} are not linked"
