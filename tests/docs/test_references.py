"""Whatever a page names is there: commands, options, make's targets, source files and links."""

import re
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import click
import pytest

from tests.docs.pages import PAGES, ROOT, parse, spans, tokens
from vedette.cli.main import vedette

PLACEHOLDER = re.compile(r"[A-Z$].*|\.\.\.")
SOURCES = [ROOT, *ROOT.glob("*/vedette")]
TARGETS = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)


def code(parsed):
    """Each span of code, and each line of a block of commands."""
    yield from (span.content for span in spans(parsed) if span.type == "code_inline")
    for token in parsed:
        if token.type == "fence" and token.info in ("", "sh"):
            yield from token.content.replace("\\\n", " ").splitlines()


def wrong_in_command(words):
    command, context = vedette, click.Context(vedette)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        if PLACEHOLDER.fullmatch(name := words.pop(0)):
            return
        commands = [command.get_command(context, each) for each in name.split("|")]
        if None in commands:
            yield f"no command {name}"
            return
        command = commands[0]
    options = {name: p for p in command.params for name in (*p.opts, *p.secondary_opts)}
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    while words:
        if (word := words.pop(0)) == "--help":
            continue
        if not word.startswith("--"):
            parameter, values = arguments.pop(0) if arguments else None, [word]
            if parameter is None:
                yield f"no place for {word}"
                continue
        elif (parameter := options.get(word)) is None:
            yield f"no option {word}"
            return
        else:
            count = 0 if parameter.is_flag else parameter.nargs
            values, words = words[:count], words[count:]
        for value in "|".join(values).split("|") if hasattr(parameter.type, "choices") else ():
            if value and value not in parameter.type.choices and not PLACEHOLDER.fullmatch(value):
                yield f"no choice {value}"


def wrong_in_code(text):
    bare = re.sub(r'"[^"]*"', "TEXT", text).partition(" #")[0].replace("[", "").replace("]", "")
    for called in re.findall(r"(?<![\w/.-])(?<!-n )vedette (.*?)(?=$| [&|;<>])", bare):
        yield from wrong_in_command(called.split())
    for target in re.findall(r"\bmake ([a-z-]+)", bare):
        if target not in TARGETS:
            yield f"no target {target}"
    if re.fullmatch(r"[\w/]+/[a-z]\w*\.py", text) and not any((s / text).exists() for s in SOURCES):
        yield "no such file"


def anchors(parsed):
    for opening, heading in pairwise(parsed):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children).lower()
            yield re.sub(r"[^\w -]", "", words).replace(" ", "-")


def faults(page, parsed):
    for text in code(parsed):
        yield from (f"{text}: {fault}" for fault in wrong_in_code(text))
    for span in spans(parsed):
        address = span.attrGet("href") or span.attrGet("src")
        if address and not (link := urlsplit(address)).scheme:
            target = page.parent / unquote(link.path) if link.path else page
            if not target.exists():
                yield f"{address}: no such file"
            elif link.fragment and link.fragment not in anchors(tokens(target)):
                yield f"{address}: no such heading"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_all_that_a_page_names_is_there(page):
    assert list(faults(page, tokens(page))) == []


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("`vedette fly`", "no command fly"),
        ("`vedette train policy|taste`", "no command policy|taste"),
        ("```sh\nsudo vedette replay a b \\\n  --lose 0.1  # comment\n```", "no option --lose"),
        ("`vedette check a b`", "no place for b"),
        ("`vedette bench speed`", "no choice speed"),
        ("| a |\n| - |\n| `vedette replay --fusion relay\\|vote` |", "no choice vote"),
        ("`make coffee`", "no target coffee"),
        ("`estimator/oracle.py`", "no such file"),
        ("![picture](nothing.png)", "no such file"),
        ("[link](docs/site.md#nowhere)", "no such heading"),
    ],
)
def test_a_wrong_name_is_noticed(text, fault):
    [found] = faults(ROOT / "README.md", parse(text))
    assert found.endswith(fault)


def test_every_page_is_linked_from_the_readme():
    linked = {span.attrGet("href") for span in spans(tokens(ROOT / "README.md"))}
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} - linked == set()
