"""A result's tables on disk: CSV for people and spreadsheets, JSON to be read back exactly."""

import json
import math
import re
from typing import Any

import pandas as pd

FORMAT = 1

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
# Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")


def as_text(value: Any) -> Any:
    """Put an apostrophe wherever a spreadsheet would start a formula."""
    if not isinstance(value, str) or _NUMBER.fullmatch(value):
        return value
    return _FORMULA_START.sub(r"\1'", value)


def is_matrix(table: pd.DataFrame) -> bool:
    return table.index.name is not None


def to_csv(table: pd.DataFrame) -> bytes:
    safe = table.rename(index=as_text if is_matrix(table) else None, columns=as_text)
    for position, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(position, [as_text(value) for value in column])
    return safe.to_csv(index=is_matrix(table), lineterminator="\r\n").encode()


def plain_values(column: pd.Series) -> list[Any]:
    """Values that strict JSON can hold: None where missing, and infinity as text."""
    values = column.to_numpy(object, copy=True)
    values[pd.isna(values)] = None
    return [str(v) if isinstance(v, float) and math.isinf(v) else v for v in values]


def to_json(tables: dict[str, pd.DataFrame]) -> bytes:
    stored = {
        name: {
            "index_name": table.index.name,
            "index": table.index.tolist() if is_matrix(table) else None,
            "columns_name": table.columns.name,
            "columns": table.columns.tolist(),
            "types": [str(dtype) for dtype in table.dtypes],
            "values": [plain_values(column) for _, column in table.items()],
        }
        for name, table in tables.items()
    }
    return json.dumps({"format": FORMAT, "tables": stored}, separators=(",", ":")).encode()


def from_json(content: bytes) -> dict[str, pd.DataFrame]:
    stored = json.loads(content)
    if stored["format"] > FORMAT:
        raise ValueError("a newer version of Equiloop wrote it. Upgrade to open it.")
    return {name: _table(**parts) for name, parts in stored["tables"].items()}


def _table(
    index_name: str | None,
    index: list[Any] | None,
    columns_name: str | None,
    columns: list[Any],
    types: list[str],
    values: list[list[Any]],
) -> pd.DataFrame:
    series = [pd.Series(v, dtype=object).astype(t) for v, t in zip(values, types, strict=True)]
    table = pd.DataFrame(dict(enumerate(series)))
    table.columns = pd.Index(columns, name=columns_name)
    if index is not None:
        table.index = pd.Index(index, name=index_name)
    return table
