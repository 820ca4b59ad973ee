"""A trained policy on disk: numpy's .npz, holding only numbers. Nothing in it is ever run."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

import numpy as np

from vedette.errors import InputError
from vedette.twin_controller.policy import OUTPUTS, Layer, Network
from vedette.twin_controller.view import VIEW_SIZE, Floats

VERSION = 1
MAX_BYTES = 32 * 2**20
MAX_LAYERS = 8
SHIPPED = Path(__file__).with_name("policy.npz")

# What zipfile and numpy raise for damaged bytes.
_DAMAGE = (
    ValueError,
    KeyError,
    EOFError,
    RuntimeError,
    MemoryError,
    SyntaxError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def save_policy(path: Path, network: Network) -> None:
    arrays = {
        f"{name}{index}": array
        for index, layer in enumerate(network.layers)
        for name, array in layer._asdict().items()
    }
    np.savez(path, allow_pickle=False, version=VERSION, **arrays)


def load_policy(path: Path, nodes: int) -> Network:
    """For a site with this many nodes."""
    try:
        layers = _read(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or 'it is damaged'}") from error
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path}: it is damaged, or is not a policy file") from error
    if problem := _misfit(layers, nodes):
        raise InputError(f"{path}: {problem}")
    return Network(layers)


def _read(path: Path) -> tuple[Layer, ...]:
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: it is not a file")
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{path}: it is over the limit of {MAX_BYTES // 2**20} MiB")

        def numbers(name: str) -> Floats:
            with archive.open(f"{name}.npy") as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
            if array.dtype.kind not in "fi":
                raise ValueError("not numbers")
            with np.errstate(over="ignore"):
                return array.astype(np.float32)

        if (version := numbers("version").item()) != VERSION:
            raise InputError(f"{path}: it is of version {version:g}, and this reads {VERSION}")
        count = sum(name.startswith("weight") for name in archive.namelist())
        if not 0 < count <= MAX_LAYERS:
            raise InputError(f"{path}: it has {count} layers, and may have 1 to {MAX_LAYERS}")
        return tuple(Layer(numbers(f"weight{k}"), numbers(f"bias{k}")) for k in range(count))


def _misfit(layers: tuple[Layer, ...], nodes: int) -> str:
    actors, width = layers[0].weight.shape[:1], VIEW_SIZE
    for weight, bias in layers:
        if weight.ndim != 3 or weight.shape[:2] != (*actors, width) or not weight.size:
            return f"it was made for another shape: a layer is {weight.shape}, for {width} inputs"
        width = weight.shape[2]
        if bias.shape != (*actors, 1, width):
            return f"it was made for another shape: a bias is {bias.shape}, for {width} units"
        if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
            return "it holds values that are not numbers"
    if width != OUTPUTS:
        return f"it was made for another shape: it has {width} outputs, not {OUTPUTS}"
    if actors[0] not in (1, nodes):
        return f"it was made for {actors[0]} nodes, and this site has {nodes}"
    return ""
