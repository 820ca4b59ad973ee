"""Reads a YAML file into a pydantic model, and reports every problem at once, each with its line.

YAML guesses types from spelling, so that the id `no` becomes false and `1.10` becomes 1.1. Here a
scalar stays text unless it is a number that prints back the same; the model then converts it to
the type that it declares.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from vedette.errors import InputError, suggestion
from vedette.files import read_whole
from vedette.site.base import Id

MAX_BYTES = 4_000_000
MAX_DEPTH = 32
MAX_ITEMS = 100_000  # of one list, each of which may be a fault that is costly to hold
MAX_VALUES = 500_000  # with aliases expanded
VALUE_CHARACTERS = 64  # longer text counts as several, or its aliases would be a way round
MAX_SHOWN = 200

Model = TypeVar("Model", bound=BaseModel)
Location = tuple[str | int, ...]
Problem = tuple[Location, str]
# Gets the file's plain data, which may be wrong in any way, since the model has not passed it yet.
Check = Callable[[dict[str, Any]], Iterable[Problem]]

PATTERNS_IN_WORDS = {
    get_args(Id)[1].metadata[0].pattern: "up to 40 letters, digits, `_`, `.` or `-`, "
    "starting with a letter or digit"
}
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,18})?")
# One pair round all of the text. A closing single quote elsewhere is an apostrophe.
CURLY = re.compile("([\u201c-\u201e][^\u201c-\u201e]*[\u201c\u201d]|\u2018[^\u2018]*\u2019)$")
_PLAIN_NUMBERS = "write a number as in -1234.5, with no comma, space or unit"
_NULLS = ("", "~", "null", "Null", "NULL")
_SHAPES = {
    "model_type": "keys with values",
    "dict_type": "keys with values",
    "tuple_type": "a list",
    "list_type": "a list",
}


def load_model(path: Path, model: type[Model], checks: Sequence[Check] = ()) -> Model:
    """Raises `InputError` with one line for each problem that the model or a check finds."""
    reader = _Reader(path)
    root = reader.read()
    if not isinstance(root.value, dict):
        found = "is empty" if root.value is None else "holds no keys"
        needed = ", ".join(name for name, f in model.model_fields.items() if f.is_required())
        hint = f"it needs {needed}" if needed else f"its keys are {', '.join(model.model_fields)}"
        raise InputError(f"{path}: line {root.line}: the file {found}; {hint}")
    loaded, errors = _validate(model, root.value)
    problems = chain(
        ((error["loc"], _explain(model, error)) for error in errors),
        (problem for check in checks for problem in check(root.value)),
    )
    # A hint is slow to find, so only those that will be shown are looked for.
    found_at = reader.problems + [root.locate(*each) for each in islice(problems, MAX_SHOWN + 1)]
    if loaded is not None and not found_at:
        return loaded
    lines = [f"{path}: line {line}: {text}" for line, text in sorted(set(found_at))[:MAX_SHOWN]]
    if len(found_at) > MAX_SHOWN:
        lines.append(f"{path}: and more problems")
    raise InputError("\n".join(lines))


def entries(parent: Any, key: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """For checks: the mappings listed under a key, by index. The model reports anything else."""
    listed = parent.get(key)
    for index, entry in enumerate(listed if isinstance(listed, list) else ()):
        if isinstance(entry, dict):
            yield index, entry


def models_in(annotation: Any) -> list[type[BaseModel]]:
    """The models that a field may hold, through any lists and unions."""
    if inner := get_args(annotation):
        return [model for each in inner for model in models_in(each)]
    is_model = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return [annotation] if is_model else []


@dataclass(slots=True)
class _Node:
    value: Any
    line: int
    children: dict[str | int, "_Node"] = field(default_factory=dict)

    def locate(self, location: Location, text: str) -> tuple[int, str]:
        node, name = self, ""
        for part in location:
            if part in node.children:
                node = node.children[part]
            elif part is not location[-1] or not isinstance(node.value, dict):
                continue  # pydantic's name for one arm of a union
            name += f"[{part}]" if isinstance(part, int) else f".{part[:60]}"
        return node.line, f"{name.lstrip('.')}: {text}" if name else text


class _Reader:
    """Builds data from the parser's events, which keeps the lines and lets limits act early."""

    def __init__(self, path: Path) -> None:
        self.problems: list[tuple[int, str]] = []
        self._path = path
        self._anchors: dict[str, tuple[_Node, int, int]] = {}  # with its values and levels
        self._values = self._deepest = 0

    def read(self) -> _Node:
        data = read_whole(self._path, MAX_BYTES)
        self._events = yaml.parse(data, yaml.CSafeLoader)
        try:
            documents = [
                self._node(next(self._events), 0)
                for event in self._events
                if isinstance(event, yaml.DocumentStartEvent)
            ]
        except yaml.reader.ReaderError as error:
            line = data.count(b"\n", 0, error.position) + 1
            raise self._refusal(line, f"not UTF-8 text ({error.reason})") from None
        except yaml.MarkedYAMLError as error:
            raise self._syntax_refusal(error, data.splitlines()) from None
        first, *others = [node for node in documents if node.value is not None] or [_Node(None, 1)]
        self.problems += [(node.line, "a second document; remove its `---`") for node in others]
        return first

    def _refusal(self, line: int, text: str) -> InputError:
        return InputError(f"{self._path}: line {line}: {text}")

    def _syntax_refusal(self, error: yaml.MarkedYAMLError, lines: list[bytes]) -> InputError:
        at = error.problem_mark.line if error.problem_mark else 0
        if re.match(rb"[ -]*\t", b"".join(lines[at : at + 1])):
            return self._refusal(at + 1, "indented with a tab; YAML needs spaces")
        for near in range(max(at - 1, 0), min(at + 1, len(lines))):
            if re.search(rb"(^[ -]*|:)\xc2\xa0", lines[near]):
                return self._refusal(near + 1, "has a no-break space; YAML needs a plain one")
            if re.match(rb" *\xe2\x80[\x93\x94\xa2]", lines[near]):
                return self._refusal(near + 1, "starts with a dash or a bullet; YAML needs `-`")
        text = f"not valid YAML: {error.problem}"
        if b"".join(lines[at : at + 1]).startswith(b"```"):
            text = "not valid YAML: remove the ``` lines"
        if error.context_mark and error.context_mark.line != at:
            text += f", {error.context} that starts on line {error.context_mark.line + 1}"
        return self._refusal(at + 1, text)

    def _node(self, event: Any, depth: int) -> _Node:
        line, before, deepest = event.start_mark.line + 1, self._values, self._deepest
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refusal(line, f"*{event.anchor} has no finished &{event.anchor} above")
            node, values, levels = self._anchors[event.anchor]
            self._count(values, depth + levels, line)
            return _Node(node.value, line, node.children)
        self._deepest = 0
        self._count(1 + len(getattr(event, "value", "")) // VALUE_CHARACTERS, depth, line)
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(_scalar(event.value, plain=event.implicit[0]), line)
        elif isinstance(event, yaml.SequenceStartEvent):
            items = [self._node(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
            if len(items) > MAX_ITEMS:
                raise self._refusal(line, f"a list is over the limit of {MAX_ITEMS:,} items")
            node = _Node([item.value for item in items], line, dict(enumerate(items)))
        else:
            children = self._pairs(depth + 1)
            node = _Node({key: child.value for key, child in children.items()}, line, children)
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - before, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return node

    def _count(self, values: int, depth: int, line: int) -> None:
        self._values, self._deepest = self._values + values, max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._refusal(line, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if self._values > MAX_VALUES:
            raise self._refusal(line, f"more than the limit of {MAX_VALUES:,} values")

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _pairs(self, depth: int) -> dict[str | int, _Node]:
        own: dict[str | int, _Node] = {}
        merged: dict[str | int, _Node] = {}
        for event in self._until(yaml.MappingEndEvent):
            key, child = self._node(event, depth), self._node(next(self._events), depth)
            if isinstance(key.value, dict | list):
                self.problems.append((key.line, "a key must be a word, not a list or a mapping"))
            elif (name := str(key.value)) == "<<":
                for source in child.children.values() if isinstance(child.value, list) else [child]:
                    if isinstance(source.value, dict):
                        merged |= {k: v for k, v in source.children.items() if k not in merged}
                    else:
                        self.problems.append((key.line, "`<<` can only merge keys with values"))
            elif name in own:
                text = f"{name[:60]!r} is given twice; the first is on line {own[name].line}"
                self.problems.append((key.line, text))
            else:
                own[name] = _Node(child.value, key.line, child.children)
        return merged | own


def _scalar(text: str, plain: bool) -> Any:
    if plain and text in _NULLS:
        return None
    if plain and CURLY.match(text):  # a word processor's quotes are quotes
        text = text[1:-1]
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match[1] else int(text)
        if str(number) == text:
            return number
    return text


def _validate(model: type[Model], data: dict[str, Any]) -> tuple[Model | None, list[ErrorDetails]]:
    try:
        return model.model_validate(data), []
    except ValidationError as error:
        errors = error.errors(include_url=False)
    if sum(_mend(data, error) for error in errors):
        return _validate(model, data)
    # Pydantic calls a list too short when it has refused the entries.
    parents = {e["loc"][:length] for e in errors for length in range(len(e["loc"]))}
    return None, [e for e in errors if e["type"] != "too_short" or e["loc"] not in parents]


def _mend(data: Any, error: ErrorDetails) -> bool:
    """Puts right what can mean only one thing, and says whether it did."""
    given = error["input"]
    try:
        *parents, key = error["loc"]
        for part in parents:
            data = data[part]
        if data[key] != given:
            return False
    except (LookupError, TypeError, ValueError):
        return False
    # A heading with nothing under it, such as `zones:` over comments, means the default.
    if error["type"] in _SHAPES and given is None and isinstance(data, dict):
        del data[key]
        return True
    if error["type"] == "literal_error" and isinstance(given, str) and given != given.lower():
        if mendable := repr(given.lower()) in error["ctx"]["expected"]:
            data[key] = given.lower()
        return mendable
    return False


def _keys_beside(model: type[BaseModel], location: Location) -> list[str]:
    models = [model]
    for part in location[:-1]:
        fields = [m.model_fields[str(part)] for m in models if part in m.model_fields]
        models = [inner for f in fields for inner in models_in(f.annotation)] or models
    return [f.alias or name for m in models for name, f in m.model_fields.items()]


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    kind, location, given = error["type"], error["loc"], error["input"]
    if kind == "extra_forbidden":
        if given is None and _NUMBER.fullmatch(str(location[-1])):  # in braces, 46,5 is two keys
            return f"a comma splits a number; {_PLAIN_NUMBERS}"
        if given is None and ":" in str(location[-1]):
            return "needs a space after its colon"
        known = _keys_beside(model, location)
        hint = suggestion(str(location[-1]), known) or f"; the keys here are {', '.join(known)}"
        return f"unknown key{hint}"
    if kind == "missing":
        return "has too few values" if isinstance(location[-1], int) else "is missing"
    if kind in ("value_error", "assertion_error"):
        return error["msg"].split(", ", 1)[-1]
    if given is None:
        return "has no value"
    if kind == "string_pattern_mismatch" and error["ctx"]["pattern"] in PATTERNS_IN_WORDS:
        return f"should be {PATTERNS_IN_WORDS[error['ctx']['pattern']]}, not {str(given)[:60]!r}"
    text = f"should be {_SHAPES[kind]}" if kind in _SHAPES else error["msg"]
    text = re.sub(r"^(Input|String|Tuple|List|Value) | after validation|, unable to .*", "", text)
    if isinstance(given, dict | list):
        return text
    spelt = kind in ("float_parsing", "int_parsing") and re.search(r"\d", str(given))
    return f"{text}, not {str(given)[:60]!r}" + f"; {_PLAIN_NUMBERS}" * bool(spelt)
