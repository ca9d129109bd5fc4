"""Many slides or recordings, here or on a Dask cluster. Finished ones are not done again."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from edgegastro.base.aliases import PathLike, Progress, no_progress
from edgegastro.base.files import (
    as_paths,
    check_outputs,
    content_digest,
    lock_output,
    write_atomically,
)
from edgegastro.base.json_files import from_json, to_json
from edgegastro.errors import (
    EdgeGastroError,
    InputError,
    OutputError,
    first_few,
    one_line,
    require_extra,
)
from edgegastro.imaging.stills import is_dicom

FORMAT_VERSION = 1
Summary = dict[str, Any]
log = logging.getLogger(__name__)


@dataclass
class Cohort:
    """What became of each input.

    Attributes:
        summaries: The figures of each input that is finished, by this run or an earlier one.
        failures: The reason for each input that failed.
        partial_summaries: For an input that failed part of the way, the figures up to there.
    """

    summaries: dict[Path, Summary] = field(default_factory=dict)
    failures: dict[Path, str] = field(default_factory=dict)
    partial_summaries: dict[Path, Summary] = field(default_factory=dict)


@dataclass(frozen=True)
class Failure:
    """Why a job is not finished, and its figures if it got part of the way."""

    reason: str
    partial_summary: Summary | None = None


@dataclass(frozen=True)
class _Record:
    """What a summary, or the marker of an unfinished job, says about the run that wrote it."""

    format_version: int = 0
    source: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    outputs: dict[str, str | None] | None = None  # digests by name; release 0.1.0 has none

    @classmethod
    def read(cls, path: Path) -> "_Record":
        try:
            return from_json(path.read_bytes(), cls)
        except (OSError, ValueError):
            return cls()

    def has_source(self, other: "_Record") -> bool:
        # Release 0.1.0 stored no digest, so its name and size are all that can be compared.
        return self.source == other.source or self.source == {
            key: other.source[key] for key in ("name", "bytes")
        }

    def is_same_job(self, other: "_Record") -> bool:
        is_alike = (self.format_version, self.settings) == (other.format_version, other.settings)
        return is_alike and self.has_source(other)

    def wrote(self, path: Path) -> bool:
        """Whether that run wrote the file that is now at `path`."""
        outputs = self.outputs or {}
        if path.name not in outputs or not path.is_file():
            return False
        return outputs[path.name] in (None, content_digest(path))


@dataclass(frozen=True)
class Job:
    """One input's work. Its summary is written last, so a summary means that the job is done.

    Attributes:
        source: The input.
        folder: Where the outputs go.
        suffixes: Those of the outputs that `work` writes.
        settings: All that the outputs depend on, besides the input.
        work: Writes the outputs, and returns the figures.
        optional_suffixes: Those of the outputs that an earlier run may not have been asked for.
    """

    source: Path
    folder: Path
    suffixes: Sequence[str]
    settings: dict[str, Any]
    work: Callable[["Job", Progress], Summary | Failure]
    optional_suffixes: Sequence[str] = ()

    @property
    def outputs(self) -> list[Path]:
        return [self._path(suffix) for suffix in self.suffixes]

    @property
    def summary_file(self) -> Path:
        return self._path(".json")

    @property
    def unfinished_marker(self) -> Path:
        """The marker of an unfinished job. The outputs that it names may be replaced."""
        return self.folder / f".{self.source.stem}.unfinished"

    def run(self, overwrite: bool, progress: Progress = no_progress) -> Summary | Failure:
        """Do the work unless it is done, and return its summary, or why there is none."""
        try:
            source = {"name": self.source.name, "bytes": self.source.stat().st_size}
            source["digest"] = content_digest(self.source)
            with lock_output(self.summary_file):
                return self._run(
                    _Record(FORMAT_VERSION, source, self.settings), overwrite, progress
                )
        except (EdgeGastroError, OSError) as error:
            return Failure(one_line(error))
        except Exception as error:  # one odd file must not cost the rest of a night's work
            log.debug("Unforeseen error in %s", self.source, exc_info=True)
            return Failure(f"unforeseen {type(error).__name__}: {one_line(error)}")

    def _path(self, suffix: str) -> Path:
        return self.folder / (self.source.stem + suffix)

    def _run(self, record: _Record, overwrite: bool, progress: Progress) -> Summary | Failure:
        finished, unfinished = _Record.read(self.summary_file), _Record.read(self.unfinished_marker)
        # Unfinished outputs may be replaced even if the input has changed, as a cut file does when
        # it is copied again. A finished summary is guarded against any other job.
        is_resumed = self.unfinished_marker.exists()
        if self.summary_file.is_file() and not overwrite:
            if not (finished.is_same_job(record) or unfinished.is_same_job(record)):
                raise OutputError(
                    f"{self.summary_file} is from another file, model or settings; "
                    "choose another `out` or pass `overwrite=True`"
                )
            if not is_resumed and self._has_all_outputs(finished):
                return from_json(self.summary_file.read_bytes(), dict)
        earlier = [finished] if finished.source else []
        if is_resumed:
            earlier.append(unfinished)
        foreign = [path for path in self.outputs if not self._is_own(path, earlier)]
        check_outputs([*self.outputs, self.summary_file], [self.source], overwrite=True)
        check_outputs(foreign, [], overwrite=overwrite)
        outcome = self._work_under_marker(record, progress)
        if isinstance(outcome, Failure):
            return outcome
        kept = self._settle_optional_outputs(finished, record)
        digests = {path.name: content_digest(path) for path in (*self.outputs, *kept)}
        summary = to_json(vars(record) | {"outputs": digests} | outcome)
        write_atomically(self.summary_file, summary)
        self.unfinished_marker.unlink(missing_ok=True)
        return from_json(summary, dict)

    def _has_all_outputs(self, finished: _Record) -> bool:
        if finished.outputs is None:
            log.warning("%s is matched by name and size alone: it has no digest", self.summary_file)
        return all(
            path.is_file() and (finished.outputs is None or path.name in finished.outputs)
            for path in self.outputs
        )

    def _is_own(self, path: Path, earlier: list[_Record]) -> bool:
        is_always_written = path.suffix not in self.optional_suffixes
        return any(is_always_written if run.outputs is None else run.wrote(path) for run in earlier)

    def _work_under_marker(self, record: _Record, progress: Progress) -> Summary | Failure:
        """Work that fails before it changes an output leaves the marker as it was."""
        old_marker = (
            self.unfinished_marker.read_bytes() if self.unfinished_marker.exists() else None
        )
        before = self._change_times()
        names: dict[str, str | None] = {path.name: None for path in self.outputs}
        write_atomically(self.unfinished_marker, to_json(replace(record, outputs=names)))
        outcome: Summary | Failure | None = None
        try:
            outcome = self.work(self, progress)
            return outcome
        finally:
            if not isinstance(outcome, dict) and self.outputs and before == self._change_times():
                if old_marker is None:
                    self.unfinished_marker.unlink()
                else:
                    write_atomically(self.unfinished_marker, old_marker)

    def _change_times(self) -> dict[Path, int]:
        return {path: path.stat().st_ctime_ns for path in self.outputs if path.exists()}

    def _settle_optional_outputs(self, finished: _Record, record: _Record) -> list[Path]:
        """Of the outputs that only the earlier run wrote, remove the stale and return the rest."""
        optional = map(self._path, self.optional_suffixes)
        left = [path for path in optional if path not in self.outputs and finished.wrote(path)]
        if finished.is_same_job(record):
            return left
        for path in left:
            if not path.samefile(self.source):
                log.warning("Removed %s, which was made from another file or model", path)
                path.unlink()
        return []


def find_inputs(
    given: PathLike | Sequence[PathLike], suffixes: Collection[str], out: Path | None = None
) -> dict[Path, Path]:
    """List the files given, and those with one of `suffixes` in the folders and their subfolders.

    Every other file in a folder is reported in a warning. The folder `out` is not searched.

    Returns:
        For each input, its subfolder within the folder that was given.
    """
    found = {}
    for path in as_paths(given):
        if not path.is_dir():
            found[path] = Path()
            continue
        inside = list(_search(path, suffixes, {path.resolve(), (out or path).resolve()}))
        if not inside:
            raise InputError(f"{path} has no file that ends in {', '.join(sorted(suffixes))}")
        found |= {file: file.parent.relative_to(path) for file in inside}
    return found


def _search(folder: Path, suffixes: Collection[str], visited: set[Path]) -> Iterator[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        log.warning("Passed over %s: %s", folder, error.strerror)
        return
    passed_over = []
    for path in entries:
        if path.name.startswith("."):  # such as the ._name stubs that macOS leaves
            passed_over.append(path.name)
        elif path.is_dir() and path.resolve() not in visited:  # links may form a loop
            visited.add(path.resolve())
            yield from _search(path, suffixes, visited)
        elif _is_of_a_kind(path, suffixes) and not (path.is_dir() or _is_an_output(path)):
            yield path
        else:
            passed_over.append(path.name)
    if passed_over:
        log.warning(
            "Passed over %d in %s: %s. To have a file read, give its own path",
            len(passed_over),
            folder,
            first_few(passed_over, 20),
        )


def _is_of_a_kind(path: Path, suffixes: Collection[str]) -> bool:
    if path.suffix or path.name == "DICOMDIR":  # that is an index
        return path.suffix.lower() in suffixes
    return ".dcm" in suffixes and is_dicom(path)


def _is_an_output(path: Path) -> bool:
    return _Record.read(path.with_suffix(".json")).wrote(path)


def run_cohort(
    jobs: list[Job], scheduler: str | None, overwrite: bool, progress: Progress
) -> Cohort:
    """Run the jobs here, or on the cluster at `scheduler`. One that fails stops no other."""
    sources: dict[Path, Path] = {}
    for job in jobs:
        if (first := sources.setdefault(job.summary_file, job.source)) != job.source:
            raise InputError(f"{first} and {job.source} share a name; rename one")
    cohort, inner = Cohort(), progress if len(jobs) == 1 else no_progress
    outcomes = (
        _on_cluster(jobs, scheduler, overwrite)
        if scheduler
        else ((job, job.run(overwrite, inner)) for job in jobs)
    )
    for done, (job, outcome) in enumerate(outcomes, 1):
        if isinstance(outcome, Failure):
            cohort.failures[job.source] = outcome.reason
            if outcome.partial_summary:
                cohort.partial_summaries[job.source] = outcome.partial_summary
        else:
            cohort.summaries[job.source] = outcome
        progress(done, len(jobs))
    return cohort


def _on_cluster(
    jobs: list[Job], address: str, overwrite: bool
) -> Iterator[tuple[Job, Summary | Failure]]:
    """Dask gives the job of a worker that dies to another."""
    require_extra("cluster", "distributed")
    from distributed import Client, as_completed

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}; check the address") from error
    with client:
        if not client.nthreads():
            log.warning("The cluster at %s has no worker yet; waiting for one", address)
        futures = {}
        for job in jobs:
            anywhere = replace(job, source=job.source.absolute(), folder=job.folder.absolute())
            futures[client.submit(Job.run, anywhere, overwrite, pure=False)] = job
        for future in as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # it killed worker after worker, or the cluster has gone
                outcome = Failure(f"the cluster could not finish it: {one_line(error)[:300]}")
            yield futures[future], outcome
