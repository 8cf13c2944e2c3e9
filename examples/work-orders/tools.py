import csv
import io
import json
from pathlib import Path
from typing import Literal

import sayso

COLUMNS = ("wo_id", "equipment_name", "primary_code_description", "actual_finish")


def find_orders(context: sayso.ToolContext, column: Literal["wo_id", "equipment_name"], value: str) -> list:
    """The work orders that have this value, whatever its case."""
    try:
        data = Path(context.settings["path"]).read_bytes()
        text = data.decode(json.detect_encoding(data))  # UTF-8 or UTF-16, with or without a BOM
        delimiter = max(",;\t|", key=text.lstrip().partition("\n")[0].count)
        table = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True, strict=True)
        rows = [[" ".join(cell.split()) for cell in row] for row in table if "".join(row).strip()]
    except (OSError, UnicodeError, csv.Error) as error:
        raise sayso.ToolError(f"Cannot read WORK_ORDERS_CSV as a CSV file in UTF-8: {error}.") from None
    header = [name.lower() for name in rows.pop(0)] if rows else []
    if missing := [name for name in COLUMNS if header.count(name) != 1]:
        raise sayso.ToolError(f"The file's first row must name each of these once: {', '.join(missing)}.")
    if uneven := next((row for row in rows if len(row) != len(header)), None):
        raise sayso.ToolError(f"The row {uneven[0]!r} has {len(uneven)} cells, and the header {len(header)}.")
    orders = ({name: row[header.index(name)] for name in COLUMNS} for row in rows)
    return [order for order in orders if order[column].casefold() == value.casefold()]
