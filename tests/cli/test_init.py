import subprocess
import sys
from pathlib import Path

from vedette.keys import read_public, read_secret


def vedette(*arguments):
    command = [Path(sys.executable).with_name("vedette"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_starter_site_is_valid_and_a_second_init_only_adds_keys(tmp_path):
    folder = tmp_path / "my site"
    site = folder / "site.yaml"
    assert vedette("init", folder).returncode == 0
    assert "valid, with 3 nodes, 6 sensors, 1 zone" in vedette("check", site).stdout
    secret = read_secret(folder, "north")

    edited = site.read_text() + "\n  - {id: south, neighbours: [west]}\n"
    site.write_text(edited)
    assert vedette("init", folder).returncode == 0
    assert (site.read_text(), read_secret(folder, "north")) == (edited, secret)
    assert len(read_public(folder, "south")) == 40


def test_a_mistake_exits_with_2_and_no_traceback(tmp_path):
    site = tmp_path / "site.yaml"
    missing = vedette("check", site)
    assert (missing.returncode, missing.stderr) == (2, f"{site}: No such file or directory\n")
    site.write_text("version: 2\nnodes: [{id: a}]\n")
    wrong = vedette("check", site)
    assert wrong.returncode == 2
    assert wrong.stderr.splitlines() == [
        f"{site}: line 1: origin: is missing",
        f"{site}: line 1: version: should be 1, not '2'",
    ]


def test_check_reads_the_policy_that_a_site_names(tmp_path):
    vedette("init", tmp_path)
    site = tmp_path / "site.yaml"
    site.write_text(site.read_text().replace("twin:\n", "twin:\n  policy: missing.npz\n"))
    done = vedette("check", site)
    assert done.returncode == 2 and "missing.npz" in done.stderr
