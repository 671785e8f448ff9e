"""What commands print for people to read."""

import json
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from equiloop.basics.names import tidy
from equiloop.running.folders import ResultFolder
from equiloop.views.view import THRESHOLD

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS, MOST_COLUMNS = 20, 8
LEADING_TABLES = {
    "edges": ("cause", "effect", "probability", "effect_size", "rests_on"),
    "curve": (),
    "scores": (),
    "prediction": ("variable", "shift", "lower", "upper", "sum_of_parts"),
    "contrast": (),
    "plan": ("step", "targets", "new_effects", "open_effects"),
}
"""The first of these that a result has is printed, with these columns or else its first."""


def report(folder: ResultFolder, *, quiet: bool = False) -> None:
    """A saved result in a few lines, drawn from its files."""
    from equiloop.result import Result

    if not quiet:
        result = Result.load(folder.path)
        for sentence in json.loads((folder.path / "overview.json").read_bytes())["findings"]:
            paragraph(sentence)
        if name := next((name for name in LEADING_TABLES if name in result.tables), None):
            _leading(name, result.tables[name])
        findings = [finding["message"] for finding in result.summary.get("data_check", ())]
        notes(list(dict.fromkeys(result.summary["notes"] + findings)))
        click.echo()
    if folder.earlier:
        click.echo(f"The earlier result is now in {folder.earlier}.")
    if not quiet or folder.path != folder.staging.parent:
        click.echo(f"The result is in {folder.path}. Start with report.html.")


def _leading(name: str, frame: "pd.DataFrame") -> None:
    if name == "edges":
        frame = frame[frame["probability"] >= THRESHOLD]
    if len(frame):
        frame = frame[
            [c for c in LEADING_TABLES[name] if c in frame] or frame.columns[:MOST_COLUMNS]
        ]
        click.echo()
        table(list(frame.columns), frame.head(MOST_ROWS).itertuples(index=False))
    if len(frame) > MOST_ROWS:
        click.echo(f"and {len(frame) - MOST_ROWS:,} more in {name}.csv")


def notes(sentences: Sequence[str]) -> None:
    if sentences:
        click.echo("\nNotes")
    for sentence in sentences[:MOST_ROWS]:
        paragraph(sentence, "- ")
    if sentences[MOST_ROWS:]:
        click.echo(f"and {len(sentences) - MOST_ROWS:,} more")


def paragraph(text: str, bullet: str = "") -> None:
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    lines = textwrap.wrap(
        tidy(text),
        width,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )
    click.echo("\n".join(lines))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Numbers to the right, and text without the characters that steer a terminal."""
    lines = [header, *rows]
    columns = []
    for values in zip(*lines, strict=True):
        texts = [_text(value) for value in values]
        align = str.rjust if any(isinstance(v, int | float) for v in values) else str.ljust
        columns.append([align(text, max(map(len, texts))) for text in texts])
    for line in zip(*columns, strict=True):
        click.echo("  ".join(line).rstrip())


def _text(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:.2f}"
    return "" if value is None else textwrap.shorten(tidy(value), 60, placeholder=" ...")
