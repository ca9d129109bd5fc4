"""Many slides or recordings, here or on a Dask cluster. Finished ones are not done again."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from edgegastro.aliases import PathLike, Progress, no_progress
from edgegastro.datasets.folders import by_stem
from edgegastro.errors import EdgeGastroError, InputError, OutputError, one_line, require_extra
from edgegastro.files import as_paths, check_outputs, write_atomically
from edgegastro.images import visible_entries
from edgegastro.records import from_json, to_json

FORMAT_VERSION = 1
Summary = dict[str, Any]
log = logging.getLogger(__name__)


@dataclass
class Cohort:
    """By input. `summaries` has those that were finished earlier too."""

    summaries: dict[Path, Summary] = field(default_factory=dict)
    failures: dict[Path, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """`work` writes `outputs`, and gives the summary. That is written last, so it means "done"."""

    source: Path
    folder: Path
    suffixes: Sequence[str]
    settings: dict[str, Any]
    work: Callable[["Job", Progress], Summary]

    @property
    def outputs(self) -> list[Path]:
        return [self.folder / (self.source.stem + suffix) for suffix in self.suffixes]

    @property
    def summary_file(self) -> Path:
        return self.folder / f"{self.source.stem}.json"

    @property
    def started(self) -> Path:
        """While this is there, the outputs beside it are ours to replace."""
        return self.folder / f".{self.source.stem}.unfinished"

    def run(self, overwrite: bool, progress: Progress = no_progress) -> Summary | str:
        """The summary, or why there is none."""
        try:
            return self._run(overwrite, progress)
        except (EdgeGastroError, OSError) as error:
            return one_line(error)

    def _run(self, overwrite: bool, progress: Progress) -> Summary:
        summary_file, started = self.summary_file, self.started
        header = {
            "format_version": FORMAT_VERSION,
            "source": {"name": self.source.name, "bytes": self.source.stat().st_size},
            "settings": self.settings,
        }
        if summary_file.is_file() and not (overwrite or started.exists()):
            summary = _read(summary_file)
            if any(summary.get(key) != value for key, value in header.items()):
                raise OutputError(
                    f"{summary_file} is from another file, model or settings; "
                    "choose another --out or pass --overwrite"
                )
            if all(path.is_file() for path in self.outputs):
                return summary
            overwrite = True
        outputs = [*self.outputs, summary_file]
        check_outputs(outputs, [self.source], overwrite=overwrite or started.exists())
        write_atomically(started, b"")
        try:
            write_atomically(summary_file, to_json(header | self.work(self, progress)))
        except EdgeGastroError:
            if not any(path.exists() for path in outputs):
                started.unlink()
            raise
        started.unlink(missing_ok=True)
        return _read(summary_file)


def _read(path: Path) -> Summary:
    try:
        return from_json(path.read_bytes(), dict)
    except ValueError:
        return {}


def find_inputs(given: PathLike | Sequence[PathLike], suffixes: Collection[str]) -> list[Path]:
    """Files as they are given, and those of a kind in any folders."""
    found = []
    for path in as_paths(given):
        inside = visible_entries(path) if path.is_dir() else []
        inside = [file for file in inside if file.suffix.lower() in suffixes]
        if path.is_dir() and not inside:
            raise InputError(f"{path} has no file that ends in {', '.join(sorted(suffixes))}")
        found += inside or [path]
    return list(by_stem(found).values())


def run_cohort(
    jobs: list[Job], scheduler: str | None, overwrite: bool, progress: Progress
) -> Cohort:
    """A job that fails is reported in the cohort, and stops no other."""
    cohort, inner = Cohort(), progress if len(jobs) == 1 else no_progress
    outcomes = (
        _on_cluster(jobs, scheduler, overwrite)
        if scheduler
        else ((job, job.run(overwrite, inner)) for job in jobs)
    )
    for done, (job, outcome) in enumerate(outcomes, 1):
        if isinstance(outcome, str):
            cohort.failures[job.source] = outcome
        else:
            cohort.summaries[job.source] = outcome
        progress(done, len(jobs))
    return cohort


def _on_cluster(
    jobs: list[Job], address: str, overwrite: bool
) -> Iterator[tuple[Job, Summary | str]]:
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
                outcome = f"the cluster could not finish it: {one_line(error)[:300]}"
            yield futures[future], outcome
