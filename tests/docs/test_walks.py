"""Types the commands of the README and the first site into bash, as they are printed.

A block of YAML or XML is saved under the last name in the words before it. A block of text is what
the commands before it must print, though with any numbers. Like a reader, the test types its own
alert's id. It also swaps the ports for free ones.
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests import needs
from tests.docs.pages import ROOT, spans, tokens
from vedette.bench.waiting import alive, wait_for
from vedette.runtime.addresses import free_port

ALERT = re.compile(r"A-T[\d-]+")
PORT = re.compile(r"(?<=127\.0\.0\.1[:/])\d{4}\b")


class Terminal:
    def __init__(self, bash, log):
        self._bash, self._log, self._from = bash, log, 0
        self._ports = {}

    def ports_swapped(self, text):
        for port in set(PORT.findall(text)) - self._ports.keys():
            self._ports[port] = str(free_port())
        return PORT.sub(lambda found: self._ports[found[0]], text)

    def type(self, commands):
        """Returns when they have all succeeded, or gone into the background."""
        printed = self._log.read_text()
        if ids := ALERT.findall(printed):
            commands = ALERT.sub(ids[-1], commands)
        self._from = len(printed)
        self._bash.stdin.write(f"{self.ports_swapped(commands)}\necho ==typed==\n")
        self._bash.stdin.flush()
        self.wait_for("==typed==")

    def wait_for(self, line):
        pattern = r"[\d.]+".join(map(re.escape, re.split(r"\d[\d.]*", line)))
        try:
            wait_for(lambda: re.search(pattern, self._printed()), alive(self._bash))
        except (RuntimeError, TimeoutError) as error:
            pytest.fail(f"{error}, and {line!r} is not in:\n{self._printed()}")

    def _printed(self):
        return self._log.read_text()[self._from :]


@contextmanager
def terminal(folder):
    log, path = folder / "terminal.log", f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with (
        log.open("ab") as screen,
        subprocess.Popen(
            [needs.program("bash"), "-e"],
            cwd=folder,
            env=os.environ | {"PATH": path},
            stdin=subprocess.PIPE,
            stdout=screen,
            stderr=screen,
            text=True,
            start_new_session=True,
        ) as bash,
    ):
        try:
            yield Terminal(bash, log)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(bash.pid, signal.SIGKILL)


def test_the_first_site_goes_as_its_page_says(tmp_path, compiled):
    page = tokens(ROOT / "docs/first-site.md")
    with terminal(tmp_path) as shell:
        for at, token in enumerate(page):
            if token.info == "sh":
                shell.type(token.content)
            elif token.info == "text":
                for line in token.content.splitlines():
                    shell.wait_for(line)
            elif token.type == "fence":
                name = [span for span in spans(page[:at]) if span.type == "code_inline"][-1]
                (tmp_path / name.content).write_text(shell.ports_swapped(token.content))

    def read(name):
        return (tmp_path / name).read_text()

    assert "Fence" in read("plan/plan.html")
    assert read("run/alerts.csv").count(",warning,") >= 4
    assert "Sensor east-cam" in read("run/alerts.csv")
    assert abs(float(re.search(r"heading_deg: ([-\d.]+)", read("site/aligned.yaml"))[1]) + 3) < 0.1
    assert "Patrol sent" in read("incident/report.html")
    assert ",warning," in read("incident/alerts.csv")
    assert ",warning," not in read("tried/alerts.csv")
    assert "127.0.0.1" not in "".join(re.findall(r".*(?:address|udp):.*", read("site/site.yaml")))
    assert (tmp_path / "out/nodes/north/keys/north.secret").exists()


def test_the_readmes_commands_work(tmp_path, compiled):
    """Less `make`, which runs this, and `vedette demo`, which tests/console runs."""
    blocks = [token.content for token in tokens(ROOT / "README.md") if token.info == "sh"]
    lines = re.findall(r"^(vedette (?!demo).*?) *(?:#.*)?$", "".join(blocks), re.MULTILINE)
    assert lines
    with terminal(tmp_path) as shell:
        for line in lines:
            if line.startswith("vedette node"):
                site = tmp_path / line.split()[2]
                site.write_text(shell.ports_swapped(site.read_text()))
                shell.type(f"{line} &")
                shell.wait_for("is ready")
            else:
                shell.type(line)
