"""The `kernel` decorator: numba, with a disk cache that follows the source.

Numba's own cache looks at one file's modification time, so it misses an edit to a callee in
another file, and is lost whenever a file is copied. Ours is keyed by the text of a kernel's module,
by the constants that it imports, and likewise by every module of kernels that it imports. It lives
in VEDETTE_CACHE, or the user's cache folder.
"""

import ast
import fcntl
import hashlib
import logging
import os
import sys
from collections.abc import Callable
from enum import Enum
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Self, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, _CacheLocator
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys
from platformdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)


@cache
def _digest(module: str) -> str:
    source = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
    parts = [source]
    for node in ast.parse(source.partition("\n\n\n")[0]).body:  # down to the first definition
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("vedette"):
            imported = sys.modules[str(node.module)]
            parts += [_describe(getattr(imported, alias.name)) for alias in node.names]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]


def _describe(imported: Any) -> str:
    """What a kernel that uses it would have compiled in."""
    if isinstance(imported, Dispatcher):
        return _digest(imported.__module__)
    if isinstance(imported, ModuleType):
        return _digest(imported.__name__)
    if isinstance(imported, np.ndarray):
        return repr(imported.tolist())
    if isinstance(imported, type) and issubclass(imported, tuple | Enum):
        return _digest(imported.__module__)
    return repr(imported) if isinstance(imported, int | float | str | tuple | np.dtype) else ""


class SourceLocator(_CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._module, self._py_file = function.__module__, file

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self | None:
        return cls(function, file) if function.__module__.startswith("vedette.") else None

    def get_cache_path(self) -> str:
        root = os.environ.get("VEDETTE_CACHE") or user_cache_dir("vedette")
        return str(Path(root, f"{self._module}-{_digest(self._module)}"))

    def get_source_stamp(self) -> str:
        return _digest(self._module)

    def get_disambiguator(self) -> str:
        return "0"


numba.config.CACHE_LOCATOR_CLASSES = (
    f"{__name__}.SourceLocator,InTreeCacheLocator,UserWideCacheLocator"
)


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own would first import all of its compiler, which a cached kernel never uses."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        """A read-only root or a full disk must not stop a service that has its kernel."""
        try:
            self._impl.locator.ensure_cache_path()
            # Or two processes could give one file's name to two signatures.
            with Path(self.cache_path, "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                super().save_overload(sig, data)
        except OSError as error:
            log.warning("compiled %s, but could not keep it: %s", self._py_func.__name__, error)


def kernel(function: Function) -> Function:
    """Compiles on first call. Division by zero gives inf or NaN, as in numpy, and never raises."""
    compiled = numba.njit(error_model="numpy", no_cfunc_wrapper=True)(function)
    compiled._cache = _Cache(function)
    return cast(Function, compiled)
