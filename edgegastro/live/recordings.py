"""`analyse_recordings`: results for many stored videos, here or on a cluster."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from edgegastro.aliases import PathLike, Progress, no_progress
from edgegastro.bundle import DEFAULT_MODEL, open_bundle
from edgegastro.cohort import Cohort, Job, find_inputs, run_cohort
from edgegastro.live.session import stream_video

VIDEO_SUFFIXES = {".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".wmv"}


def analyse_recordings(
    videos: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    model: PathLike = DEFAULT_MODEL,
    backend: str = "auto",
    save_video: bool = False,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Cohort:
    """Write `out/<stem>` as .jsonl and a summary .json, and with `save_video` as a marked .mp4."""
    bundle = open_bundle(model, "segmentation")
    settings = {"model": bundle.manifest.name, "model_sha256": bundle.sha256}
    suffixes = (".jsonl", ".mp4") if save_video else (".jsonl",)
    work = partial(_analyse, bundle.folder.absolute(), backend)
    paths = find_inputs(videos, VIDEO_SUFFIXES)
    jobs = [Job(path, Path(out), suffixes, settings, work) for path in paths]
    return run_cohort(jobs, scheduler, overwrite, progress)


def _analyse(model: Path, backend: str, job: Job, progress: Progress) -> dict[str, object]:
    results, output, *_ = *job.outputs, None
    summary = stream_video(
        job.source,
        model=model,
        backend=backend,
        results=results,
        output=output,
        overwrite=True,  # the job has checked
        progress=progress,
    )
    summary.check_model()
    return summary.as_dict()
