"""The manual's pages, parsed as GitHub does."""

from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("proto/*.md")])


def parse(text):
    return MarkdownIt().enable("table").parse(text)


@cache
def tokens(page):
    return parse(page.read_text(encoding="utf-8"))


def spans(parsed):
    return [child for token in parsed for child in token.children or ()]
