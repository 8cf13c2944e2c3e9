"""The work that every system is given: its tools, the model's replies and the right answer."""

import re
import zlib
from dataclasses import dataclass
from typing import Any

from tests.fakes.providers import call, say

INSTRUCTIONS = "Answer questions about work orders. Read what you need with the tools."
MODEL = "stand-in"
_STAMP = re.compile(r"stamp-\d+")
_TOOL = '''

def read_{number}(order_id: str, site: str = "main", with_closed_lines: bool = False) -> dict:
    """Read part {number} of a work order: its status, and each line with its part and quantity."""
    return order(order_id, {lines})
'''
_ORDER = """import zlib


def order(order_id, count):
    note = f"This line of order {order_id} waits for the supplier's date."
    lines = [{"part": f"P-{n}", "quantity": n, "note": f"{n}: {note}"} for n in range(count)]
    stamp = f"stamp-{zlib.crc32(order_id.encode())}"
    return {"id": order_id, "status": "open", "lines": lines, "stamp": stamp}
"""


@dataclass(frozen=True)
class Size:
    tools: int
    calls: int
    lines: int
    """In each result. A line is about 100 bytes of JSON."""

    @property
    def tool_names(self) -> list[str]:
        return [f"read_{number}" for number in range(self.tools)]

    @property
    def code(self) -> str:
        """The Python module that holds the tools."""
        return _ORDER + "".join(_TOOL.format(number=number, lines=self.lines) for number in range(self.tools))

    def reply(self, request: Any) -> Any:
        """Make the next call. After the last, say what the request showed of the tools and the results."""
        job, done = re.findall(r"job (\d+)", request.user_texts[0])[0], len(request.tool_results)
        if done < self.calls:
            return call(self.tool_names[done], {"order_id": f"{job}-{done}"})
        stamps = [stamp for result in request.tool_results for stamp in _STAMP.findall(result)]
        lines = sum(result.count("waits for the supplier") for result in request.tool_results)
        return say(_answer(len(set(request.tool_names) & set(self.tool_names)), lines, stamps))

    def right_answer(self, job: int) -> str:
        stamps = [f"stamp-{zlib.crc32(f'{job}-{done}'.encode())}" for done in range(self.calls)]
        return _answer(self.tools, self.calls * self.lines, stamps)


SIZES = {"small": Size(tools=3, calls=2, lines=1), "large": Size(tools=30, calls=8, lines=78)}


def question(job: int) -> str:
    return f"What holds up job {job}?"


def _answer(tools: int, lines: int, stamps: list[str]) -> str:
    return f"With {tools} tools I read {lines} lines: {', '.join(stamps)}."
