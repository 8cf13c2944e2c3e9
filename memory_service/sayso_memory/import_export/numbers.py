"""Values are kept as written. Only a number like 1.234 needs more: memory must know which it means."""

import re

from sayso.errors import BadInput
from sayso_memory.import_export.options import DecimalMark
from sayso_memory.import_export.problems import quoted

MARKS = {".": DecimalMark.POINT, ",": DecimalMark.COMMA}

_AMBIGUOUS = re.compile(r"[-+\u2212]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_OTHER_MARK = str.maketrans(".,", ",.")


class JsonNumber(str):
    """As the file spells it, so that 1.10 keeps its zero, and a long number its digits."""


def is_ambiguous(value: str) -> bool:
    return _AMBIGUOUS.fullmatch(value) is not None


def settled(value: str, in_file: DecimalMark | None, in_tenant: DecimalMark) -> str:
    """Spelled so that the tenant reads what the file meant."""
    if (found := _AMBIGUOUS.fullmatch(value)) is None or in_file is in_tenant:
        return value
    if in_file is None:
        raise BadInput(
            f"value {quoted(value)} could have a decimal mark or a thousands mark. Say which is the file's "
            f"decimal mark: --decimal point or --decimal comma. With {in_tenant}, it is kept as written."
        )
    return value.translate(_OTHER_MARK) if MARKS[found[1]] is in_file else value.replace(found[1], "")
