"""The bubblewrap command that confines a stdio server. It starts from an empty root, and adds to it."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sayso.config.sources import Sandbox
from sayso.config.values import expand
from sayso.errors import SetupError
from sayso.settings import read_settings
from sayso_workers.sources.mcp.installations import installation

PRIVATE_TMP = "/tmp"  # noqa: S108 - the sandbox's own
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime"),
)
# Under root, bubblewrap would otherwise leave the capabilities that undo a read-only mount.
_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent")
_READ, _WRITE, _EMPTY = "--ro-bind", "--bind", "--tmpfs"
_MOST_LINKS = 40


def confined(command: Sequence[str], sandbox: Sandbox, folder: Path, search_path: str) -> list[str]:
    """Raises `SetupError`. The server dies with the thread that starts it, not only with the process."""
    if (bubblewrap := shutil.which("bwrap")) is None:
        raise SetupError(
            "The source has a `sandbox`, but bubblewrap is not installed: there is no bwrap on PATH. "
            "The server is never started without it."
        )
    folder = folder.resolve()
    needed = [*map(Path, _SYSTEM), *installation(folder / command[0], search_path, folder)]
    needed = [path for path in needed if path.exists()]
    listed = _listed(sandbox, folder)
    mounts = {Path(PRIVATE_TMP): _EMPTY} | {path.resolve(): _READ for path in needed}
    mounts |= {path.resolve(): kind for path, kind in listed.items()}
    # These two may lie inside something that is shown, such as /usr, and are then covered over.
    for private in (folder, read_settings().data_dir.resolve()):
        if private not in mounts and private.exists() and _is_shown(private, mounts):
            mounts[private] = _EMPTY
    links = {link for path in (*needed, *listed) for link in _links(path) if not _is_shown(link, mounts)}
    arguments = [bubblewrap, *_ISOLATION]
    for path in sorted(mounts):  # a folder before what is inside it
        arguments += [_EMPTY, str(path)] if mounts[path] == _EMPTY else [mounts[path], str(path), str(path)]
    for link in sorted(links):
        arguments += ["--symlink", str(link.readlink()), str(link)]
    arguments += ["--proc", "/proc", "--dev", "/dev", "--dir", str(folder), "--remount-ro", "/"]
    return [*arguments, "--chdir", str(folder), "--", *command]


def _listed(sandbox: Sandbox, folder: Path) -> dict[Path, str]:
    writable = [Path(os.path.realpath(folder / expand(written))) for written in sandbox.write]
    listed = {}
    for kind, paths in ((_READ, sandbox.read), (_WRITE, sandbox.write)):
        for written in paths:
            if not (path := folder / expand(written)).exists():
                raise SetupError(f"The sandbox lists {written}, which does not exist.")
            # The server could point such a link anywhere, and be shown that at its next start.
            if any(link.is_relative_to(place) for link in _links(path) for place in writable):
                raise SetupError(
                    f"The sandbox lists {written}, which follows a link that the server can change."
                )
            listed[path] = kind
    return listed


def _is_shown(path: Path, mounts: Mapping[Path, str]) -> bool:
    return next((mounts[parent] for parent in path.parents if parent in mounts), _EMPTY) != _EMPTY


def _links(path: Path, depth: int = 0) -> Iterator[Path]:
    """Every symbolic link on the way to the path, each by its own real place."""
    for step in (*reversed(path.parents), path):
        if depth < _MOST_LINKS and step.is_symlink():
            link = step.parent.resolve() / step.name
            yield link
            yield from _links(link.parent / link.readlink(), depth + 1)
