"""Writes and reads archive files. `docs/how-to/archives.md` describes their format.

A file is never changed. A run's content is encrypted under a key of its own, which stays in the ledger as
that run's content. So whatever erases the run deletes the key, and needs no access to the files.
"""

import json
import os
import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from cachetools import LRUCache
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sayso.audit import trail
from sayso.audit.trail import Sealed
from sayso.errors import BadInput, SaysoError, SetupError
from sayso.jsondata import JsonObject, compact
from sayso.keys import new_id
from sayso.models.content_keys import Key

VERSION = 1
CONTENT_KEY = Key[str]("archive key")
_HEADER = "archive.json"
_NAME = re.compile(r"archive_\w+\.zip")
_NONCE_BYTES = 12
_OPEN_FILES = 8
_DAMAGE = (
    BadZipFile,
    BadInput,
    InvalidTag,
    zlib.error,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


class UnreadableArchive(SaysoError):
    """An archive file is missing, damaged, or of a later format."""


@dataclass(frozen=True)
class RunCopy:
    """What leaves the ledger when a run is archived."""

    trail: list[Sealed]
    calls: list[JsonObject]
    content: JsonObject | None
    """Its `contents` and `files`. None if it has none, or its key is gone."""
    key: str | None

    @property
    def events(self) -> list[JsonObject]:
        return [event for sealed in self.trail for event in sealed.entries]


def new_key() -> str:
    return b64encode(AESGCM.generate_key(256)).decode()


class _OpenFiles(LRUCache[str, ZipFile]):
    def popitem(self) -> tuple[str, ZipFile]:
        name, file = super().popitem()
        file.close()
        return name, file


class ArchiveFolder:
    """One tenant's archive files. Close it after use."""

    def __init__(self, root: Path | None, tenant_id: str) -> None:
        self._root, self._tenant_id = root, tenant_id
        self._open = _OpenFiles(_OPEN_FILES)

    def require_earlier_files(self) -> None:
        """Refuse a folder that the tenant's files never went to. It is the wrong one, or does not last."""
        if not (folder := self._folder()).is_dir():
            raise SetupError(
                f"Runs were archived before, but {folder} is not there. Mount the volume with the earlier "
                "files, or correct SAYSO_ARCHIVE_DIR. If those files are lost for good, create that folder."
            )

    def write(self, copies: Mapping[str, RunCopy]) -> str:
        """Store runs in a new file, read them back, and return its name. A failure leaves no file."""
        name = f"{new_id('archive')}.zip"
        path = self._path(name)
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._write(path, copies)
            if any(self.read(name, run_id, copy.key) != copy for run_id, copy in copies.items()):
                raise UnreadableArchive(f"The archive {path} does not read back as it was written.")
        except BaseException:
            if path.exists():
                self.remove(name)
            raise
        return name

    def remove(self, name: str) -> None:
        if file := self._open.pop(name, None):
            file.close()
        self._path(name).unlink()

    def read(self, name: str, run_id: str, key: str | None) -> RunCopy:
        """Read one run. Without its key, the content is left out."""
        with self._reading(name) as file:
            calls = [json.loads(line) for line in file.read(f"{run_id}/calls.jsonl").splitlines()]
            content = None
            if key is not None:
                data = file.read(f"{run_id}/content")
                packed = AESGCM(b64decode(key)).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None)
                content = json.loads(zlib.decompress(packed))
            return RunCopy(_trail_in(file, run_id), calls, content, key)

    def completed(self, sealed: Sealed) -> Sealed:
        """Return a seal with the events that it covers, fetching them if they are in an archive."""
        if sealed.archive is None:
            return sealed
        with self._reading(sealed.archive) as file:
            stored = _trail_in(file, sealed.seal.subject)
        chain = [event for part in stored for event in part.entries]
        return Sealed(sealed.seal, trail.between(chain, sealed.seal.after, sealed.seal.through))

    def close(self) -> None:
        while self._open:
            self._open.popitem()

    def _folder(self) -> Path:
        if self._root is None:
            raise UnreadableArchive("Set SAYSO_ARCHIVE_DIR to the folder that holds the archives.")
        return self._root / self._tenant_id

    def _path(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise UnreadableArchive("The ledger names an archive that Sayso did not write.")
        return self._folder() / name

    def _header(self) -> JsonObject:
        return {"format": "sayso archive", "version": VERSION, "tenant": self._tenant_id}

    def _write(self, path: Path, copies: Mapping[str, RunCopy]) -> None:
        with path.open("xb") as raw:
            with ZipFile(raw, "w", ZIP_DEFLATED) as file:
                file.writestr(_HEADER, compact(self._header()))
                for run_id, copy in copies.items():
                    lines = (line for sealed in copy.trail for line in trail.export_lines(sealed))
                    file.writestr(f"{run_id}/trail.jsonl", "".join(lines))
                    file.writestr(f"{run_id}/calls.jsonl", "".join(f"{compact(c)}\n" for c in copy.calls))
                    if copy.key is not None:
                        file.writestr(f"{run_id}/content", _encrypted(copy.key, copy.content), ZIP_STORED)
            raw.flush()
            os.fsync(raw.fileno())
            if hasattr(os, "posix_fadvise"):  # so that it is read back from the disk, and not from memory
                os.posix_fadvise(raw.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        # The file's name, and any new folder's, must outlast a power cut too.
        for folder in path.resolve().parents[:3]:
            if os.name == "posix" and os.access(folder, os.R_OK | os.W_OK):
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    @contextmanager
    def _reading(self, name: str) -> Iterator[ZipFile]:
        path = self._path(name)
        try:
            if name not in self._open:
                self._open[name] = ZipFile(path)
            header = json.loads((file := self._open[name]).read(_HEADER))
            if header["version"] > VERSION:
                raise UnreadableArchive(f"The archive {path} has a later format. Upgrade Sayso.")
            if header != self._header():
                raise BadZipFile
            yield file
        except OSError as error:
            raise UnreadableArchive(f"The archive {path} cannot be read: {error.strerror}.") from None
        except _DAMAGE:
            raise UnreadableArchive(f"The archive {path} is damaged.") from None


def _trail_in(file: ZipFile, run_id: str) -> list[Sealed]:
    return list(trail.read_export(file.read(f"{run_id}/trail.jsonl").decode("ascii").splitlines()))


def _encrypted(key: str, content: JsonObject | None) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + AESGCM(b64decode(key)).encrypt(nonce, zlib.compress(compact(content).encode()), None)
