"""A model's card: what it is, what it learnt from, how to make it again, and where it fails."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path


def write_card(
    model_path: Path,
    *,
    title: str,
    about: str,
    data: Sequence[str],
    command: str,
    scores: Mapping[str, str],
    limits: Sequence[str],
) -> Path:
    """Writes Markdown beside the model. Each line of `data` carries its credit and licence."""
    content = model_path.read_bytes()
    sections = {
        "Data and credit": [f"- {line}" for line in data],
        "Command": ["```", command, "```"],
        "Scores": ["| measure | value |", "| --- | --- |"]
        + [f"| {name} | {value} |" for name, value in scores.items()],
        "Limits": [f"- {line}" for line in limits],
    }
    digest = hashlib.sha256(content).hexdigest()
    lines = [f"# {title}", "", about, "", f"{len(content):,} bytes, SHA-256 `{digest}`."]
    for heading, body in sections.items():
        lines += ["", f"## {heading}", "", *body]
    path = model_path.with_suffix(".md")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
