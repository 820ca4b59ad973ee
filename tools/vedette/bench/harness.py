"""What every bench uses: its options, the measures that it gives, and the cost of a command."""

import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from vedette.errors import InputError


@dataclass(frozen=True)
class Options:
    data_dir: Path
    out_dir: Path  # for plots and tables; it exists
    work_dir: Path  # for anything else; it is deleted afterwards
    full: bool = False

    def data(self, relative: str) -> Path:
        path = self.data_dir / relative
        if not path.exists():
            raise InputError(
                f"{path}: this bench needs that data set; "
                "name the folder that holds it with --data or VEDETTE_DATA"
            )
        return path


@dataclass(frozen=True)
class Measure:
    name: str
    value: float
    unit: str
    target: float | None = None
    bound: Literal["at most", "at least"] = "at most"

    @classmethod
    def at_most(cls, name: str, value: float, unit: str, target: float) -> Self:
        return cls(name, value, unit, target, "at most")

    @classmethod
    def at_least(cls, name: str, value: float, unit: str, target: float) -> Self:
        return cls(name, value, unit, target, "at least")

    @property
    def met(self) -> bool | None:
        """A value that could not be measured, NaN, meets no target."""
        if self.target is None:
            return None
        at_most = self.bound == "at most"
        return bool(self.value <= self.target if at_most else self.value >= self.target)

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "value": float(self.value) if math.isfinite(self.value) else None,
            "unit": self.unit,
            "target": None if self.target is None else float(self.target),
            "met": self.met,
        }

    def __str__(self) -> str:
        line = f"{self.name:<64} {_figure(self.value):>9} {self.unit:<8}"
        if self.target is None:
            return line.rstrip()
        return f"{line} {'met' if self.met else 'MISSED':<6} {self.bound} {_figure(self.target)}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float
    output: str


# A child starts with its parent's peak memory, so a small go-between starts it and reads its cost.
_GO_BETWEEN = """
import os, signal, subprocess, sys
until, *command = sys.argv[1:]
child = subprocess.Popen(command, stderr=subprocess.PIPE if until else None, text=True)
for line in child.stderr or ():
    sys.stderr.write(line)
    if until in line:
        os.kill(child.pid, signal.SIGTERM)
_, status, used = os.wait4(child.pid, 0)
print(f"\\n{used.ru_utime + used.ru_stime} {used.ru_maxrss}", end="")
sys.exit(status != 0)
"""
VEDETTE = (sys.executable, "-c", "from vedette.cli.main import main; main()")


def cost_of(*command: str | Path, typed: str = "", until: str = "") -> Cost:
    """Runs a whole command, such as `cost_of(*VEDETTE, "replay", ...)`. It must succeed.

    `typed` is its input. Given `until`, it is told to stop when it logs those words.
    """
    arguments = [sys.executable, "-S", "-c", _GO_BETWEEN, until, *command]
    done = subprocess.run(arguments, input=typed, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    output, _, figures = done.stdout.rpartition("\n")
    cpu_s, peak = map(float, figures.split())
    return Cost(cpu_s, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, output)
