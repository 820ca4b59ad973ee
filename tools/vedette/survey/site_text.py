"""Changes a site file's values in place, so that its comments, order and spacing all stay."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from vedette.errors import InputError
from vedette.site.model import Site
from vedette.site.paths import Role, named_files
from vedette.yamlfile import load_model

Keys = tuple[str | int, ...]
_ALIAS = re.compile(r"\s*:(?:\s|#.*)*(\*[^\s,\]}]+)")
_ANCHOR = re.compile(r"(&[^\s,\]}]+\s*)?")


def rewritten(path: Path, changes: Mapping[Keys, float], folder: Path) -> bytes:
    """A valid site file, with new values at those keys, and its paths good from another folder."""
    data = path.read_bytes()
    encoding = str(yaml.reader.Reader(data).encoding)
    text = data.decode(encoding)
    mark, text = ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)
    before = dict(_values(_root(text)))
    wanted = {keys: f"{value:z.4f}".rstrip("0").rstrip(".") for keys, value in changes.items()}
    moved = dict(_paths(path)) if folder.resolve() != path.parent.resolve() else {}
    for keys, name in moved.items():
        way = os.path.relpath((path.parent / name).parent.resolve(), folder.resolve())
        wanted[keys] = Path(way, Path(name).name).as_posix()
    # Through an anchor, one edit can change other sensors too. Those then get their old values,
    # which for a key that was not there is zero.
    right, tried = before | wanted, Counter[Keys]()
    while True:
        root = _root(text)
        now = dict(_values(root))
        keys = next((k for k in (*wanted, *now) if now.get(k) != right.get(k, "0")), ())
        if not keys:
            return (mark + text).encode(encoding)
        tried[keys] += 1
        if tried[keys] > 2:
            place = ".".join(map(str, keys))
            raise InputError(
                f"{path}: {place}: it is shared through an alias; write it out in full"
            )
        value = right.get(keys, "0")
        # An anchor may have shared a path with a key that keeps its old text.
        is_text = keys in moved or before.get(keys) in moved.values()
        text = _set(text, root, keys, json.dumps(value, ensure_ascii=False) if is_text else value)


def _paths(path: Path) -> Iterator[tuple[Keys, str]]:
    """The values that name a file relative to the site file."""
    for keys, role, name in named_files(load_model(path, Site)):
        if role is Role.SECRET:
            keys, name = (*keys, "file"), name.file
        if role is Role.WRITTEN or not name or name.startswith("~") or Path(name).is_absolute():
            continue
        # A device or a model may also be named by a word or an address.
        if role not in (Role.DEVICE, Role.PUBLIC) or os.access(path.parent / name, os.F_OK):
            yield keys, name


def _root(text: str) -> Any:
    return next(node for node in yaml.compose_all(text, yaml.CSafeLoader) if node.value)


def _children(node: Any) -> dict[str | int, Any]:
    if isinstance(node, yaml.SequenceNode):
        return dict(enumerate(node.value))
    merged: dict[str | int, Any] = {}
    for key, value in node.value:
        if key.value == "<<":
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                merged = _children(source) | merged
    return merged | {key.value: value for key, value in node.value if key.value != "<<"}


def _values(node: Any, keys: Keys = ()) -> Iterator[tuple[Keys, str]]:
    if isinstance(node, yaml.ScalarNode):
        yield keys, node.value
    else:
        for key, child in _children(node).items():
            yield from _values(child, (*keys, key))


def _set(text: str, root: Any, keys: Keys, value: str) -> str:
    mapping, name = reduce(lambda node, key: _children(node)[key], keys[:-1], root), keys[-1]
    for key, old in mapping.value:
        if key.value == name:
            if alias := _ALIAS.match(text, key.end_mark.index):
                start, end = alias.span(1)
            else:
                anchor = _ANCHOR.match(text, old.start_mark.index)
                start, end = anchor.end() if anchor else 0, old.end_mark.index
            return text[:start] + value + text[end:]
    # A new key goes after the last plain value that is written here, and not fetched by an alias.
    plain = [
        (key, old)
        for key, old in mapping.value
        if not _ALIAS.match(text, key.end_mark.index)
        and (getattr(old, "flow_style", False) or getattr(old, "style", "|") not in ("|", ">"))
    ]
    first = mapping.value[0][0].start_mark
    newline = ("\r\n" if "\r\n" in text else "\n") + " " * first.column
    between = ", " if mapping.flow_style else newline
    if not plain:
        return f"{text[: first.index]}{name}: {value}{between}{text[first.index :]}"
    end = plain[-1][1].end_mark.index
    if not mapping.flow_style:
        end += len(text[end:].split("\n", 1)[0].rstrip("\r"))  # its comment stays beside it
    return f"{text[:end]}{between}{name}: {value}{text[end:]}"
