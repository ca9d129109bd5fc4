"""`analyse_recordings`: results for many stored videos, here or on a cluster."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from edgegastro.base.aliases import PathLike, Progress, no_progress
from edgegastro.errors import EdgeGastroError, one_line
from edgegastro.models.bundle import DEFAULT_MODEL, open_bundle
from edgegastro.pipeline.operating_point import OperatingPoint
from edgegastro.pipeline.stream import Stream
from edgegastro.workflows.cohort import Cohort, Failure, Job, find_inputs, run_cohort
from edgegastro.workflows.stream import stream_video

# fmt: off
VIDEO_SUFFIXES = {
    ".264", ".265", ".3gp", ".asf", ".avi", ".dcm", ".dicom", ".dif", ".dv", ".flv", ".h264",
    ".h265", ".hevc", ".m2t", ".m2ts", ".m2v", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mod", ".mov",
    ".mp4", ".mpe", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".tod", ".ts", ".vob", ".vro",
    ".webm", ".wmv", ".y4m",
}
# fmt: on


def analyse_recordings(
    videos: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    model: PathLike = DEFAULT_MODEL,
    backend: str = "auto",
    sensitivity: str | None = None,
    threshold: float | None = None,
    save_video: bool = False,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Cohort:
    """Analyse many stored videos. Those that `out` already holds are not done again.

    Args:
        videos: Video files, or folders, which are searched with their subfolders.
        out: Gets `<stem>.jsonl` and a summary `<stem>.json` for each video, in like subfolders.
        model: A bundled model's name, a bundle or a training run.
        backend: What runs the model.
        sensitivity: "low", "normal" or "high": an operating point that the model states.
        threshold: Any probability above which a region is marked, in place of `sensitivity`.
        save_video: Whether to save each video with its marks too, as `<stem>.mp4`.
        scheduler: The address of a Dask cluster that sees the same paths.
        overwrite: Whether to do every video again, and replace what is in the way.
        progress: Called with the count done and the total.

    Returns:
        The summary of each video, and the reason for each that failed.

    Raises:
        InputError: A folder has no video, two videos would share their outputs, or the sensitivity
            or the threshold cannot be used.
        ModelError: The model cannot be opened.
    """
    out = Path(out).expanduser()
    bundle = open_bundle(model, "segmentation")
    settings: dict[str, object] = {"model": bundle.manifest.name, "model_sha256": bundle.sha256}
    point = OperatingPoint.of(bundle.manifest, sensitivity, threshold)
    if point.sensitivity != "normal":  # results at another threshold do not count as done
        settings["threshold"] = point.threshold
    suffixes = (".jsonl", ".mp4") if save_video else (".jsonl",)
    work = partial(_analyse, bundle.folder.absolute(), backend, sensitivity, threshold)
    jobs = [
        Job(path, out / subfolder, suffixes, settings, work, optional_suffixes=(".mp4",))
        for path, subfolder in find_inputs(videos, VIDEO_SUFFIXES, out).items()
    ]
    return run_cohort(jobs, scheduler, overwrite, progress)


def _analyse(
    model: Path,
    backend: str,
    sensitivity: str | None,
    threshold: float | None,
    job: Job,
    progress: Progress,
) -> dict[str, object] | Failure:
    results = job.outputs[0]
    output = job.outputs[1] if len(job.outputs) > 1 else None
    streams: list[Stream] = []
    try:
        summary = stream_video(
            job.source,
            model=model,
            backend=backend,
            sensitivity=sensitivity,
            threshold=threshold,
            results=results,
            output=output,
            overwrite=True,  # the job has checked
            progress=progress,
            prepare=streams.append,
        )
        summary.check_model()
    except EdgeGastroError as error:
        if not (streams and streams[0].summary.frames):
            raise
        return Failure(one_line(error), streams[0].summary.as_dict())
    return summary.as_dict()
