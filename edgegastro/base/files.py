"""Writing files without losing any."""

import errno
import hashlib
import logging
import os
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edgegastro.base.aliases import PathLike
from edgegastro.base.closing import Closing
from edgegastro.errors import OutputError

SYNC_SECONDS = 0.25
DIGEST_SAMPLES, DIGEST_SAMPLE_BYTES = 64, 65_536
# The first suffix of each is the one to suggest.
SUFFIXES = {
    "CSV": (".csv", ".txt"),
    "HTML": (".html", ".htm"),
    "JSON": (".json", ".txt"),
    "JSON Lines": (".jsonl", ".ndjson", ".log", ".txt"),
    "raw RGBA": (".rgba", ".raw", ".bin"),
}
log = logging.getLogger(__name__)


def as_paths(paths: PathLike | Sequence[PathLike]) -> list[Path]:
    """Turn one path, or several, into a list of them."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def is_pipe_or_device(path: Path) -> bool:
    """Whether `path` exists, and is neither a regular file nor a folder."""
    return path.exists() and not (path.is_file() or path.is_dir())


def check_suffix(path: PathLike | None, file_format: str) -> None:
    """Refuse an output whose name promises another format than `file_format`, a key of `SUFFIXES`.

    A name without a suffix promises nothing, and nor does that of a pipe.
    """
    suffixes = SUFFIXES[file_format]
    if path and Path(path).suffix.lower() not in ("", *suffixes):
        if is_pipe_or_device(Path(path)):
            return
        raise OutputError(
            f"cannot write {path}: it is {file_format}; end the name in {suffixes[0]}"
        )


def content_digest(path: Path) -> str:
    """Tell files apart by the SHA-256 of 4 MiB, sampled evenly. A smaller file is read whole."""
    digest, size = hashlib.sha256(), path.stat().st_size
    last_start = max(0, size - DIGEST_SAMPLE_BYTES)
    with path.open("rb") as file:
        for start in sorted({last_start * n // DIGEST_SAMPLES for n in range(DIGEST_SAMPLES + 1)}):
            file.seek(start)
            digest.update(file.read(DIGEST_SAMPLE_BYTES))
    return digest.hexdigest()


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
            raise OutputError(f"{output} exists; choose another name or pass `overwrite=True`")
        nearest = next(path for path in (output, *output.absolute().parents) if path.exists())
        if not os.access(nearest, os.W_OK) or not (nearest == output or nearest.is_dir()):
            raise OutputError(f"cannot write {output}: {nearest} is not a folder open to you")
        planned.add(identity)


@contextmanager
def reserve_outputs(
    outputs: Sequence[Path], inputs: Sequence[Path], *, overwrite: bool
) -> Iterator[None]:
    """Check the outputs as `check_outputs` does, and keep other runs off them during the block."""
    check_outputs(outputs, inputs, overwrite=overwrite)
    with ExitStack() as locks:
        for output in outputs:
            if not is_pipe_or_device(output):
                locks.enter_context(lock_output(output))
        check_outputs(outputs, inputs, overwrite=overwrite)  # another run may have just ended
        yield


@contextmanager
def lock_output(path: Path) -> Iterator[None]:
    """Refuse other runs that ask for `path` during the block. A killed run holds no lock."""
    import fcntl

    lock_path = _hidden_beside(path, ".lock")
    with writing(path):
        lock_path.parent.mkdir(parents=True, exist_ok=True)
        lock_file = lock_path.open("ab")
    with lock_file:
        with writing(path):
            try:
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Its last holder may have removed the file since it was opened here.
                is_held = os.path.samestat(os.fstat(lock_file.fileno()), lock_path.stat())
            except (BlockingIOError, FileNotFoundError):
                is_held = False
        if not is_held:
            raise OutputError(f"another run is writing {path}; wait for it, or choose another name")
        try:
            yield
        finally:
            with suppress(OSError):  # the disk may have gone, which the writers report
                lock_path.unlink()


@contextmanager
def replace_on_success(path: Path) -> Iterator[Path]:
    """Give a temporary path, with the same suffix, that becomes `path` unless the block raises.

    Lock `path` first: the temporary name is always the same, so a kill leaves one file at most.
    """
    temp_path = _hidden_beside(path, f".new{path.suffix}")
    with writing(path):
        temp_path.unlink(missing_ok=True)
    try:
        yield temp_path
    except BaseException:
        if path.exists() and temp_path.exists():
            log.warning("The run failed, so %s is kept as it was", path)
        temp_path.unlink(missing_ok=True)
        raise
    if temp_path.exists():
        with writing(path):
            temp_path.replace(path.resolve())


def _hidden_beside(path: Path, suffix: str) -> Path:
    """Name a hidden file beside the one that `path` leads to, within 255 bytes."""
    target = path.resolve()
    name = os.fsencode(target.name)
    short = target.name if len(name) <= 160 else hashlib.sha256(name).hexdigest()
    return target.with_name(f".{short}{suffix}")


def _identity(path: Path) -> object:
    """Return a value that is the same for every link to one file."""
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
    """Write a file so that a reader finds the old content or the new, even after a kill.

    Args:
        path: The file. Its folder is made if it is missing. A pipe or a device is simply written
            to, since renaming would put a file in its place.
        content: The bytes to write.
        sync: Whether to wait for the disk, so that the promise holds through a power cut too.

    Raises:
        OutputError: The file cannot be written.
    """
    with writing(path):
        # /dev/stdout is a link, which may lead to an ordinary file.
        if is_pipe_or_device(path) or (path.is_symlink() and path.parent == Path("/dev")):
            path.write_bytes(content)
            return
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
    """Syncs a growing file and its folder on a thread, so that a power cut loses little."""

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
                if error.errno != errno.EINVAL:
                    self._error = error
        for descriptor in descriptors:
            os.close(descriptor)

    def check(self) -> None:
        """Raise the `OSError` of a sync that failed, if one did."""
        if self._error:
            raise self._error

    def close(self) -> None:
        """Sync a last time, end the thread, and raise as `check` does."""
        self._ending.set()
        self._thread.join()
        self.check()
