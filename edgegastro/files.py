"""Writing files without losing any."""

import errno
import os
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from edgegastro.aliases import PathLike
from edgegastro.closing import Closing
from edgegastro.errors import OutputError

SYNC_SECONDS = 0.25


def as_paths(paths: PathLike | Sequence[PathLike]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse, before any work starts, outputs that would destroy something."""
    protected = {_identity(path) for path in inputs}
    planned = set()
    for output in outputs:
        identity = _identity(output)
        if identity in protected:
            raise OutputError(f"{output} is an input; choose another name for the output")
        if identity in planned and not output.is_char_device():
            raise OutputError(f"{output} is given for two outputs; give each its own name")
        if output.is_dir():
            raise OutputError(f"{output} is a folder; give a file name")
        if output.is_file() and not overwrite:
            raise OutputError(f"{output} exists; choose another name or pass --overwrite")
        nearest = next(path for path in (output, *output.absolute().parents) if path.exists())
        if not os.access(nearest, os.W_OK) or not (nearest == output or nearest.is_dir()):
            raise OutputError(f"cannot write {output}: {nearest} is not a folder open to you")
        planned.add(identity)


def _identity(path: Path) -> object:
    """The same for every link to one file."""
    if not path.exists():
        return path.resolve()
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure to write `path` as an `OutputError`."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


def write_atomically(path: Path, content: bytes, *, sync: bool = True) -> None:
    """A reader, or a kill, finds the old file or the new one, never a part.

    `sync` makes that hold through a power cut too.
    """
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                file.write(content)
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


class Syncer(Closing):
    """Keeps a growing file, and its name, on the disk against a power cut."""

    def __init__(self, path: Path) -> None:
        self._error: OSError | None = None
        self._ending = threading.Event()
        places = [path, path.parent] if path.is_file() else []  # a pipe has nothing to sync
        descriptors = [os.open(place, os.O_RDONLY) for place in places]
        self._thread = threading.Thread(
            target=self._run, args=[descriptors], name="edgegastro-sync", daemon=True
        )
        self._thread.start()

    def _run(self, descriptors: list[int]) -> None:
        is_last = False
        while not is_last:
            is_last = self._ending.wait(SYNC_SECONDS)
            try:
                for descriptor in descriptors:
                    os.fsync(descriptor)
            except OSError as error:
                # Some file systems cannot sync a folder.
                self._error = self._error if error.errno == errno.EINVAL else error
        for descriptor in descriptors:
            os.close(descriptor)

    def check(self) -> None:
        if self._error:
            raise self._error

    def close(self) -> None:
        self._ending.set()
        self._thread.join()
        self.check()
