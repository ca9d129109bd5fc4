"""`bench`: every back end and precision that this machine has for a model."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from time import monotonic

from edgegastro.backends import present_backends
from edgegastro.backends.precision import Precision
from edgegastro.backends.tensorrt.cache import EngineCache
from edgegastro.backends.tensorrt.library import local_gpu_target
from edgegastro.base.aliases import PathLike, Progress, no_progress
from edgegastro.base.files import check_suffix, reserve_outputs, write_atomically
from edgegastro.base.json_files import from_json, to_json
from edgegastro.errors import BackendError, InputError
from edgegastro.imaging.pixel_formats import layout_of
from edgegastro.models.bundle import DEFAULT_MODEL, Bundle, open_bundle
from edgegastro.models.tasks import finds_lesions
from edgegastro.video.opening import is_pipe, open_video
from edgegastro.workflows.bench.frames import SIZES
from edgegastro.workflows.bench.limits import check_limits, judge
from edgegastro.workflows.bench.machine import describe_machine, trtexec_milliseconds
from edgegastro.workflows.bench.page import bench_page
from edgegastro.workflows.bench.results import Bench, Runner
from edgegastro.workflows.bench.worker import BenchJob

# It imports what this process would, and not a module that happens to lie in the working folder.
WORKER = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from edgegastro.workflows.bench.worker import main; main()"
)
MAX_SOAK = 48 * 60


def bench(
    model: PathLike = DEFAULT_MODEL,
    *,
    backend: str = "auto",
    sizes: Sequence[str] = tuple(SIZES),
    format: str = "uyvy422",
    source: PathLike | None = None,
    seconds: float | None = None,
    rate: float = 60.0,
    soak: float = 0,
    limits: Mapping[str, float] | None = None,
    json_file: PathLike | None = None,
    html_file: PathLike | None = None,
    overwrite: bool = False,
    command: str | None = None,
    progress: Progress = no_progress,
) -> Bench:
    """Measure latency, for each back end and precision on this machine.

    Args:
        model: A bundled model's name, a bundle or a training run.
        backend: The one back end to measure, or "auto" for all of them.
        sizes: The generated frames' sizes, from "SD", "720p", "1080p" and "4K". A classifier is
            timed on one patch of 224 pixels a side.
        format: The generated frames' pixel format.
        source: A clip or camera to time in place of generated frames, at its own size and rate.
        seconds: How long each timing lasts; the live one lasts twice as long. By default each
            goes on until it has the 1,000 measurements that a p99 needs, or for a minute.
        rate: The generated frames a second.
        soak: The minutes for which each back end then streams live at the first size, to show
            drift beside temperatures, clocks and power.
        limits: The most that figures may be. "end-to-end", "video-delay" and "marker-delay" take
            ".p50", ".p95", ".p99" or ".max", in milliseconds. "dropped" and "drift" are in percent.
        json_file: Where to save every figure, for `compare_benches`.
        html_file: Where to save a page with plots.
        overwrite: Whether those files may replace ones that exist.
        command: How this bench was started, for the record. By default it is this call.
        progress: Is told how many back ends are done, and their total.

    Returns:
        The figures. A back end that failed is listed with its error. `passed` is false if one
        did, or if a limit was broken or its figure could not be measured.

    Raises:
        InputError: A setting is out of range, or the source cannot be read.
        ModelError: The model is missing or damaged.
        OutputError: An output exists, has another format's suffix, or is in use by another run.
        BackendError: The back end cannot run this model here.

    Example:
        >>> result = bench(sizes=["1080p"], limits={"video-delay.p99": 5}, html_file="bench.html")
        >>> result.passed, result.runners[0].cases[0].times["paced"]["end to end"].p95
    """
    started, limits = datetime.now().astimezone().isoformat(timespec="seconds"), dict(limits or {})
    _check_settings(sizes, format, seconds, rate, soak)
    check_limits(limits, soaks=soak > 0)
    check_suffix(json_file, "JSON")
    check_suffix(html_file, "HTML")
    bundle = open_bundle(model)
    if (source or soak) and not finds_lesions(bundle.manifest):
        raise InputError(
            f"{bundle.manifest.name} is timed on a still; leave out `source` and `soak`"
        )
    source_name, inputs = None, list(bundle.paths)
    if source is not None:
        source = os.fspath(source)
        if is_pipe(source):
            raise InputError("a pipe can be read only once; give a file or a camera as `source`")
        with open_video(source) as video:
            format, rate, source_name = next(video).format, video.frame_rate, video.name
            inputs += video.files
    job = partial(BenchJob, bundle.folder, sizes=list(sizes), format=format, seconds=seconds)
    jobs = [
        job(Runner(name, precision), rate=rate, source=source, soak_minutes=soak)
        for name, precision in present_backends(bundle)
        if backend in ("auto", name)
    ]
    if not jobs:
        raise BackendError(
            f"{backend} cannot run {bundle.manifest.name} here; see edgegastro doctor"
        )
    call = (
        f"edgegastro.bench({os.fspath(model)!r}, {backend=}, {sizes=}, {format=}, "
        f"source={source_name!r}, {seconds=}, {rate=}, {soak=}, {limits=})"
    )
    json_file, html_file = (
        Path(one).expanduser() if one else None for one in (json_file, html_file)
    )
    outputs = [path for path in (json_file, html_file) if path]
    with reserve_outputs(outputs, inputs, overwrite=overwrite):
        runners = _measure_all(bundle, jobs, progress)
        result = Bench(
            started=started,
            command=command or call,
            source=source_name,
            model=bundle.manifest.name,
            model_sha256=bundle.sha256,
            rate=rate,
            pixel_format=format,
            machine=describe_machine(),
            runners=runners,
            verdicts=judge(runners, limits),
        )
        if json_file:
            write_atomically(json_file, to_json(result))
        if html_file:
            write_atomically(html_file, bench_page(result))
    return result


def _check_settings(
    sizes: Sequence[str], format: str, seconds: float | None, rate: float, soak: float
) -> None:
    layout_of(format)  # refuses an unknown format
    if not (sizes and set(sizes) <= SIZES.keys()):
        raise InputError(f"choose `sizes` from {', '.join(SIZES)}")
    if not ((seconds is None or 0 < seconds <= 3600) and 1 <= rate <= 1000):
        raise InputError("`seconds` go from above 0 to 3600, and `rate` from 1 to 1000")
    if not 0 <= soak <= MAX_SOAK:
        raise InputError(f"`soak` goes from 0 to {MAX_SOAK} minutes")


def _measure_all(bundle: Bundle, jobs: Sequence[BenchJob], progress: Progress) -> list[Runner]:
    runners = []
    for done, job in enumerate(jobs):
        progress(done, len(jobs))
        try:
            runners.append(_measure_in_subprocess(bundle, job))
        except BackendError as error:
            runners.append(replace(job.runner, error=str(error)))
    return runners


def _measure_in_subprocess(bundle: Bundle, job: BenchJob) -> Runner:
    precision, on_tensorrt = job.runner.precision, job.runner.backend == "tensorrt"
    if on_tensorrt:  # an engine's one build is no part of start-up
        EngineCache(bundle, local_gpu_target()).get(precision)
    text = to_json(replace(job, started=monotonic())).decode()
    # The job goes through standard input, so that a URL's password is not among the arguments.
    command = [sys.executable, "-c", WORKER, *sys.path]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if done.returncode:
        raise BackendError(done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}")
    runner = from_json(done.stdout.splitlines()[-1], Runner)
    if on_tensorrt and precision is not Precision.FP16_PLUGIN:
        onnx = bundle.folder / bundle.manifest.variants[precision].file
        return replace(runner, trtexec_ms=trtexec_milliseconds(onnx))
    return runner
