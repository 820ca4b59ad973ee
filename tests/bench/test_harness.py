import json
import math
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from vedette.bench import interfaces
from vedette.bench.harness import VEDETTE, Measure, Options, cost_of
from vedette.bench.plots import plot, write_table
from vedette.cli import bench
from vedette.cli.main import COMMANDS
from vedette.errors import InputError


def test_measures_are_printed_and_saved_with_their_verdicts(tmp_path, monkeypatch):
    def run(options):
        with plot(options.out_dir / "line.png") as axes:
            axes.plot([1, 2])
        write_table(options.out_dir / "table.md", ["a", "b"], [["x", 1.2345]])
        yield Measure("plain", 3, "m")
        yield Measure.at_most("error", 0.5, "m", 0.5)
        yield Measure.at_least("tracked", 98, "%", 99)
        yield Measure.at_most("nothing to measure", math.nan, "m", 1)

    monkeypatch.setitem(sys.modules, "vedette.bench.threat", SimpleNamespace(run=run))
    saved, out = tmp_path / "bench.json", tmp_path / "plots"
    result = CliRunner().invoke(bench.command, ["threat", "--json", saved, "--out", out])

    assert "MISSED at least 99" in result.output
    assert result.output.endswith("1 of 3 targets met\n")
    assert json.loads(saved.read_text()) == [
        {"name": "plain", "value": 3, "unit": "m", "target": None, "met": None},
        {"name": "error", "value": 0.5, "unit": "m", "target": 0.5, "met": True},
        {"name": "tracked", "value": 98, "unit": "%", "target": 99, "met": False},
        {"name": "nothing to measure", "value": None, "unit": "m", "target": 1, "met": False},
    ]
    assert (out / "line.png").read_bytes().startswith(b"\x89PNG")
    assert (out / "table.md").read_text().endswith("| x | 1.23 |\n")


def test_missing_data_and_packages_are_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"scenes: .*--data"):
        Options(tmp_path, tmp_path, tmp_path).data("scenes")
    monkeypatch.setitem(sys.modules, "stonesoup", None)
    assert "need stonesoup" in str(CliRunner().invoke(bench.command, []).exception)


def test_a_command_is_charged_for_its_own_memory_and_not_its_parents():
    ballast = b"x" * 200_000_000
    cost = cost_of(sys.executable, "-c", "print(len(b'x' * 60_000_000))")
    assert 60 < cost.peak_mb < len(ballast) / 2e6
    assert cost.output == "60000000\n"
    assert cost.cpu_s > 0


def test_a_command_that_fails_gives_no_figure():
    with pytest.raises(RuntimeError, match="No such command"):
        cost_of(*VEDETTE, "fly")


def test_a_command_can_be_typed_to_and_stopped_at_a_line():
    program = (
        "import signal, sys, time; signal.signal(signal.SIGTERM, lambda *_: sys.exit())\n"
        "print(input(), file=sys.stderr, flush=True)\n"
        "while True: time.sleep(0.01)"
    )
    assert cost_of(sys.executable, "-c", program, typed="up\n", until="up").cpu_s


def test_every_command_is_timed_but_the_one_that_times_them():
    timed = {words.split()[0] for words in (interfaces.COMMANDS | interfaces.TRAINING).values()}
    assert COMMANDS.keys() - timed - set(interfaces.LIVE_COMMANDS) == {"bench"}
