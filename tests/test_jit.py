import multiprocessing
import os
import subprocess
import sys
from contextlib import suppress
from threading import BrokenBarrierError

from numba.core.caching import IndexDataCacheFile

from vedette.jit import kernel


def make_kernel():
    def double(x):
        return 2 * x

    double.__module__ = "vedette.jit"
    return kernel(double)


def test_a_kernel_is_compiled_once(tmp_path, monkeypatch):
    monkeypatch.setenv("VEDETTE_CACHE", str(tmp_path))
    first, second = make_kernel(), make_kernel()
    assert first(2) == second(2) == 4
    assert first.stats.cache_misses
    assert not second.stats.cache_misses


def test_a_cache_that_cannot_be_written_costs_a_warning(tmp_path, monkeypatch, caplog):
    (tmp_path / "cache").symlink_to(tmp_path / "unmounted")
    monkeypatch.setenv("VEDETTE_CACHE", str(tmp_path / "cache"))
    assert make_kernel()(2) == 4
    assert "compiled double, but could not keep it" in caplog.text


def test_two_processes_that_save_at_once_keep_both_signatures(tmp_path, monkeypatch):
    monkeypatch.setenv("VEDETTE_CACHE", str(tmp_path))
    both, save_index = multiprocessing.Barrier(2), IndexDataCacheFile._save_index

    def together(*given):
        with suppress(BrokenBarrierError):  # the other is kept out, as it should be
            both.wait(1)
        save_index(*given)

    monkeypatch.setattr(IndexDataCacheFile, "_save_index", together)
    fork = multiprocessing.get_context("fork")
    savers = [fork.Process(target=make_kernel(), args=[x]) for x in (2, 0.25)]
    for saver in savers:
        saver.start()
    for saver in savers:
        saver.join()
    double = make_kernel()
    assert (double(2), double(0.25)) == (4, 0.5)
    assert not double.stats.cache_misses


def test_a_kernel_is_compiled_again_only_for_a_change_that_it_could_see(tmp_path):
    package = tmp_path / "vedette"
    package.mkdir()
    (package / "outer.py").write_text(
        "from vedette.jit import kernel\nfrom vedette.inner import scaled\n"
        "@kernel\ndef twice(x): return 2 * scaled(x)\n"
    )
    (package / "inner.py").write_text(
        "from vedette.jit import kernel\nfrom vedette.facts import SCALE\n"
        "@kernel\ndef scaled(x): return SCALE * x\n"
    )
    script = "from vedette.outer import twice; print(twice(1), len(twice.stats.cache_misses))"
    env = os.environ | {"VEDETTE_CACHE": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}

    def run(facts):
        (package / "facts.py").write_text(facts)
        return subprocess.check_output([sys.executable, "-Bc", script], env=env, text=True).split()

    assert run("SCALE = 3") == ["6", "1"]
    assert run("SCALE = 3\nOTHER = 1") == ["6", "0"]
    assert run("SCALE = 4") == ["8", "1"]
