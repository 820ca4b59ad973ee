"""The measurements in the docs. Each name is a module with `run(options) -> Iterable[Measure]`."""

BENCHES = (
    "tracking",
    "fusion",
    "threat",
    "mesh",
    "record",
    "console",
    "risk",
    "plan",
    "sound",
    "vision",
    "twin",
    "picture",
    "align",
    "interfaces",
)
