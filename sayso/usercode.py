"""Loads the operator's Python: tools and workflows.

Each owner, a tenant, gets its own copy of a file and of the siblings that the file imports, so a
global in one is never seen by another. The copies live under private names in `sys.modules`, where
dataclasses and pydantic look for them, and Python's own import locks make loading thread-safe.
`sys.path` is left alone: through it, siblings would be shared, and could shadow Sayso's own imports.
"""

import builtins
import hashlib
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from sayso.errors import SetupError
from sayso.redaction import scrub

_LONGEST_CAUSE = 500


def load_module(reference: str, folder: Path, owner: str) -> ModuleType:
    """Load the owner's copy of a `.py` file, relative to the folder, or of an importable module.

    The module runs once in a process. A load that failed is tried afresh.
    """
    try:
        if reference.endswith(".py"):
            return importlib.import_module(_finder.add_file(folder / reference, owner))
        return importlib.import_module(_finder.add_module(reference, owner))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise SetupError(f"Cannot load {reference}: {_explain(error, folder)}") from error


def load_function(reference: str, folder: Path, owner: str) -> Callable[..., Any]:
    """Load the function that `file.py:name` or `module:name` refers to."""
    location, _, name = reference.rpartition(":")
    if not location or not name.isidentifier():
        raise SetupError(f"{reference!r} names no function. Write file.py:function or module:function.")
    function: object = vars(load_module(location, folder, owner)).get(name)
    if not callable(function):
        raise SetupError(f"{location} has no function named {name}.")
    return function


class _Siblings:
    """An `import` statement that looks in one folder first, as a script's does."""

    def __init__(self, folder: Path, package: str) -> None:
        self.folder = folder
        self._package = package

    def __call__(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,  # noqa: A002 - the signature of __import__
        locals: Mapping[str, Any] | None = None,  # noqa: A002
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or not self._holds(top, importer=(globals or {}).get("__name__")):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self._package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self._package}.{top}"]

    def _holds(self, name: str, importer: str | None) -> bool:
        # A file called git.py that says `import git` means the library.
        if name in sys.stdlib_module_names or name == "sayso" or importer == f"{self._package}.{name}":
            return False
        path = self.folder / name
        if path.with_suffix(".py").is_file() or (path / "__init__.py").is_file():
            return True
        return path.is_dir() and name not in sys.modules and importlib.util.find_spec(name) is None


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, siblings: _Siblings | None) -> None:
        super().__init__(name, path)
        self._siblings = siblings

    def get_code(self, fullname: str) -> CodeType:
        # Compiled afresh, to leave no __pycache__ beside the operator's configuration.
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        if self._siblings is not None:
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._siblings}
        super().exec_module(module)


class _Finder:
    """Tells the import system what the private names stand for."""

    def __init__(self) -> None:
        self._packages: dict[str, _Siblings] = {}
        self._files: dict[str, str] = {}

    def add_file(self, path: Path, owner: str) -> str:
        path = path.resolve()
        if not path.is_file():
            raise SetupError(f"there is no file {path}.")
        package = f"_sayso_{_tag(owner, path.parent)}"
        self._packages.setdefault(package, _Siblings(path.parent, package))
        name = f"{package}.{path.stem.replace('.', '-')}"
        self._files[name] = str(path)
        return name

    def add_module(self, module: str, owner: str) -> str:
        name = f"{module}__{_tag(owner)}"  # in the same package, so that relative imports work
        if name not in self._files:
            is_name = all(part.isidentifier() for part in module.split("."))
            spec = importlib.util.find_spec(module) if is_name else None
            if spec is None or spec.origin is None or not spec.origin.endswith(".py"):
                raise SetupError("no Python module of that name is installed. A file's name ends in .py.")
            self._files[name] = spec.origin
        return name

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        siblings = self._packages.get(name.partition(".")[0])
        if name in self._files:
            file = self._files[name]
            return importlib.util.spec_from_file_location(name, file, loader=_Loader(name, file, siblings))
        if siblings is None:
            return None
        if name in self._packages:
            package = ModuleSpec(name, None, is_package=True)
            package.submodule_search_locations = [str(siblings.folder)]
            return package
        spec = PathFinder.find_spec(name, path)
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, siblings)
        return spec


def _tag(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _explain(error: BaseException, folder: Path) -> str:
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    cause = scrub(f"{type(error).__name__}: {error}")[:_LONGEST_CAUSE].removesuffix(": ")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename not in (__file__, importlib.__file__) and not frame.filename.startswith("<")
    ]
    if not frames:
        return str(error) if isinstance(error, SetupError) else cause
    # The operator's last line says more than a line deep inside a library.
    homes = {Path(frames[0].filename).parent, folder.resolve()}
    frame = next(frame for frame in reversed(frames) if Path(frame.filename).parent in homes)
    return f"{frame.filename}, line {frame.lineno}: {cause}"


_finder = _Finder()
sys.meta_path.insert(0, _finder)
