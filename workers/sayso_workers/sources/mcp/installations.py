"""Where a program is installed: what a sandbox has to show for it to start."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

_VIRTUAL_ENVIRONMENT = ("bin", "lib", "lib64", "pyvenv.cfg")
_MOST_INTERPRETERS = 4


def installation(program: Path, search_path: str, folder: Path) -> Iterator[Path]:
    """The program, its libraries, and the same for the interpreter that its first line names.

    A whole prefix is never taken, since the folder above a `bin` may be someone's home.
    """
    programs = [program]
    while programs[-1].is_file() and len(programs) <= _MOST_INTERPRETERS:
        if (interpreter := _interpreter(programs[-1], search_path)) is None:
            break
        programs.append(folder / interpreter)
    for each in programs:
        yield each
        if (each.parent.parent / "pyvenv.cfg").is_file():
            yield from (each.parent.parent / part for part in _VIRTUAL_ENVIRONMENT)
            yield from _base_libraries(each.parent.parent / "pyvenv.cfg")
        real = Path(os.path.realpath(each))
        yield from [parent for parent in real.parents if parent.name == "node_modules"][-1:]
        if real.parent.name == "bin" and real.parent.parent != folder:
            yield real.parent.parent / "lib"


def _base_libraries(settings: Path) -> Iterator[Path]:
    """An environment made of copies has no link to the Python that it came from."""
    for line in settings.read_text(errors="replace").splitlines():
        key, _, value = line.partition("=")
        if key.strip() == "home":
            yield Path(value.strip()).parent / "lib"


def _interpreter(program: Path, search_path: str) -> str | None:
    with program.open("rb") as file:
        first, second = (os.fsdecode(file.readline(1024)) for _ in range(2))
    if not first.startswith("#!") or not (words := first[2:].split()):
        return None
    if second.startswith("'''exec' "):  # how pip and uv name an interpreter whose path is long
        return str(program.resolve().with_name("python"))
    if Path(words[0]).name != "env":
        return words[0]
    name = next((word for word in words[1:] if not word.startswith("-") and "=" not in word), None)
    return shutil.which(name, path=search_path) if name else None
