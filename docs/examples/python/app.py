"""An Oda tool in Python: it summarises one column of a CSV file. It needs the grant `workspace = "read"`."""

import csv

# Codecs load on first use, and a component holds only the modules that were imported while it was built.
import encodings.utf_8_sig  # noqa: F401
import json
import statistics

from componentize_py_types import Err
from wit_world import exports

COLUMN_STATS: dict[str, object] = {
    "name": "column_stats",
    "description": "Give the count, mean and median of a numeric column of a CSV file.",
    "parameters": {
        "type": "object",
        "properties": {"path": {"type": "string"}, "column": {"type": "string"}},
        "required": ["path", "column"],
    },
}


class Toolset(exports.Toolset):
    """The interface `toolset` of `wit/tool.wit`. Raising `Err` gives the error side of a result."""

    def describe(self, settings: str) -> str:
        """List the tools."""
        return json.dumps([COLUMN_STATS])

    def call(self, settings: str, name: str, arguments: str) -> str:
        """Run the one tool."""
        given: dict[str, str] = json.loads(arguments)
        path, column = given["path"], given["column"]
        try:
            with open(path, encoding="utf-8-sig", newline="") as file:
                values = [float(row[column]) for row in csv.DictReader(file)]
            return f"count {len(values)}, mean {statistics.mean(values):g}, median {statistics.median(values):g}"
        except KeyError:
            raise Err(f"{path} has no column {column!r}") from None
        except (OSError, TypeError, ValueError, csv.Error) as error:
            raise Err(f"cannot summarise {path}: {error}") from None
