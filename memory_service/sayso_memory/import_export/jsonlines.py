"""The rows of a JSON Lines file, by column."""

import json
import re
from collections.abc import Iterator

from sayso import jsondata
from sayso.errors import BadInput
from sayso.jsondata import JsonObject
from sayso_memory.import_export.columns import Columns, Row
from sayso_memory.import_export.numbers import JsonNumber
from sayso_memory.import_export.problems import BadLine, Problems
from sayso_memory.import_export.text import TextFile

_NUMBER = re.compile(r'"\s*:\s*-?[0-9]')
_POSITION = re.compile(r": line 1 (column \d+) \(char \d+\)")
_ONE_A_LINE = "JSON Lines has one whole object on each line"


def json_rows(text: TextFile, columns: Columns, problems: Problems, depth: int) -> Iterator[tuple[int, Row]]:
    for line, written in enumerate(text.lines(), 1):
        if not (written := written.lstrip("\ufeff").strip()):  # files that were joined keep their BOMs
            continue
        if written.startswith("["):
            raise BadLine(line, f"This is a JSON array. {_ONE_A_LINE}: convert it with jq -c '.[]'.")
        if written == "{":
            raise BadLine(line, f"This object runs over several lines. {_ONE_A_LINE}: convert it with jq -c.")
        try:
            if not written.startswith("{"):
                raise BadInput(f"This is not a JSON object. {_ONE_A_LINE}, and nothing else.")
            row = columns.of_object(_with_numbers_as_written(written, depth))
        except BadInput as error:
            problems.add(line, str(error))
        else:
            yield line, row


def _with_numbers_as_written(written: str, depth: int) -> JsonObject:
    try:
        fact: JsonObject = jsondata.parse(written, depth)
    except BadInput as error:
        raise BadInput(_POSITION.sub(r" at \1", str(error))) from None
    if _NUMBER.search(written):
        fact = json.loads(written, parse_float=JsonNumber, parse_int=JsonNumber)
    return fact
