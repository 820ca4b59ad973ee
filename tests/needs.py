"""What a test needs from outside the checkout. Missing things skip for a user, and fail in CI."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

DATA = Path(os.environ.get("VEDETTE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def _lacks(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def data(relative):
    path = DATA / relative
    if not path.exists():
        _lacks(f"needs the data set {relative}; VEDETTE_DATA names the folder that holds it")
    return path


def program(name):
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        _lacks(f"needs the program {name}")
    return path


def torch():
    if find_spec("torch") is None:
        _lacks("needs torch: run `make torch`")


def namespaces():
    from vedette.bench.mesh_hosts import obstacle

    if reason := obstacle():
        _lacks(reason)
