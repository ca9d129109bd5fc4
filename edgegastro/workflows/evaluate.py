"""`evaluate` and `evaluate_video`: score a model against annotations."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from edgegastro.backends import open_backend
from edgegastro.base.aliases import PathLike, Progress, no_progress
from edgegastro.base.files import as_paths, check_suffix, reserve_outputs, write_atomically
from edgegastro.base.json_files import to_json
from edgegastro.base.output_names import check_png_name
from edgegastro.base.parallel import usable_cores
from edgegastro.datasets.folders import lesion_free_samples
from edgegastro.datasets.leaks import warn_of_leaks
from edgegastro.datasets.sample import Sample
from edgegastro.datasets.split import count_trained_on, listed_parts
from edgegastro.errors import InputError, ModelError
from edgegastro.evaluation.curve_plot import draw_curve
from edgegastro.evaluation.runner import ModelRunner
from edgegastro.evaluation.segmentation import Scores
from edgegastro.evaluation.tasks import AnyScores, evaluator_for, read_task_samples
from edgegastro.evaluation.video import Seen, VideoScores, read_truth, score_video
from edgegastro.models.bundle import DEFAULT_MODEL, Bundle, open_bundle
from edgegastro.models.thresholds import choose_threshold
from edgegastro.workflows.stream import stream_video

log = logging.getLogger(__name__)


def evaluate(
    dataset: PathLike,
    *,
    model: PathLike = DEFAULT_MODEL,
    backend: str = "auto",
    sensitivity: str | None = None,
    threshold: float | None = None,
    lesion_free: PathLike | Sequence[PathLike] = (),
    split_file: PathLike | None = None,
    class_map: Mapping[str, str] | None = None,
    json_file: PathLike | None = None,
    sheet: PathLike | None = None,
    curve: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> AnyScores:
    """Score a segmenter or a classifier on a folder of images.

    Args:
        dataset: A folder with masks, outlines or boxes, or with a subfolder for each class.
            In a folder of images alone, those that get a mark are counted.
        model: A bundled model's name, a bundle or a training run.
        backend: What runs the model.
        sensitivity: A segmenter's operating point: `"low"`, `"normal"` (the default) or `"high"`.
        threshold: The probability above which a segmenter marks, in place of `sensitivity`.
        lesion_free: One or more folders of images without a lesion, to count false marks on.
        split_file: A CSV file that lists each image as train, val or test. Only tests are scored.
        class_map: The model's class for some of the names or mask values in `dataset`. For a
            classifier, `""` leaves a class out. For a lesion model, `"background"` or `""` says
            that it is no lesion, and `"ignore"` leaves its regions out of the scores.
        json_file: A file that gets every score.
        sheet: A PNG file that gets the worst cases, or a classifier's confusion matrix.
        curve: A PNG file that gets a segmenter's misses, false marks and Dice at every threshold.
        overwrite: Whether to replace outputs that exist.
        progress: Called with the images done and their total.

    Returns:
        `Scores` for a segmenter, and `ClassScores` for a classifier.

    Raises:
        InputError: The data cannot be read, or an argument does not suit the model.
        ModelError: The model cannot be opened.
        OutputError: An output exists, has the wrong suffix, or is being written by another run.

    Example:
        >>> scores = evaluate("polyps/val", lesion_free="clear", sensitivity="high")
        >>> scores.dice, scores.lesion_images_missed, scores.by_size["large"].dice
    """
    check_suffix(json_file, "JSON")
    check_png_name(sheet)
    check_png_name(curve)
    bundle = open_bundle(model)
    manifest = bundle.manifest
    if manifest.task == "screen":
        raise ModelError(
            f"{manifest.name} is a screen model, for which a data set has no truth; "
            "choose a segmenter or a classifier"
        )
    evaluator = evaluator_for(manifest)
    is_given = {
        "lesion_free": bool(lesion_free),
        "sensitivity": sensitivity is not None,
        "threshold": threshold is not None,
        "curve": bool(curve),
        "class_map": bool(class_map),
    }
    for name in is_given:
        if is_given[name] and name not in evaluator.arguments:
            raise InputError(f"`{name}` does not suit a model for {manifest.task}; leave it out")
    chosen_threshold = choose_threshold(manifest, sensitivity, threshold)

    samples = read_task_samples(manifest, [Path(dataset)], class_map)
    clear = [sample for folder in as_paths(lesion_free) for sample in lesion_free_samples(folder)]
    inputs = [path for sample in samples + clear for path in sample.files]
    if split_file:
        parts = listed_parts(Path(split_file), samples)
        warn_of_leaks(Path(split_file), parts, by_group=True)
        samples = parts["test"]
        inputs.append(Path(split_file))
        if not samples:
            raise InputError(f"{split_file} lists no image of {dataset} as test")
    samples = evaluator.match_labels(samples + clear, manifest, class_map or {})
    if seen := count_trained_on(bundle.folder, samples):
        log.warning("The run trained on %d of these images, which flatters its scores", seen)

    return score_samples(
        bundle,
        samples,
        inputs,
        backend=backend,
        threshold=chosen_threshold,
        json_file=_output_path(json_file),
        sheet=_output_path(sheet),
        curve=_output_path(curve),
        overwrite=overwrite,
        progress=progress,
    )


def score_samples(
    bundle: Bundle,
    samples: Sequence[Sample],
    inputs: Sequence[Path],
    *,
    backend: str,
    threshold: float,
    json_file: Path | None = None,
    sheet: Path | None = None,
    curve: Path | None = None,
    overwrite: bool,
    progress: Progress,
) -> AnyScores:
    """Do the work of `evaluate` on samples that have been read. No output may replace `inputs`."""
    evaluator = evaluator_for(bundle.manifest)
    outputs = [path for path in (json_file, sheet, curve) if path]
    with (
        reserve_outputs(outputs, [*inputs, *bundle.paths], overwrite=overwrite),
        open_backend(bundle, backend, core_groups=usable_cores()) as opened,
    ):
        runner = ModelRunner.of_backend(opened)
        scores = evaluator.score_fully(runner, samples, progress, threshold)
        if json_file:
            write_atomically(json_file, to_json(scores))
        if sheet:
            write_atomically(sheet, evaluator.draw_sheet(runner, samples, scores))
        if curve:
            assert isinstance(scores, Scores)  # only a segmenter takes `curve`
            write_atomically(curve, draw_curve(scores))
    return scores


def evaluate_video(
    video: PathLike,
    truth: PathLike | None = None,
    *,
    model: PathLike = DEFAULT_MODEL,
    backend: str = "auto",
    sensitivity: str | None = None,
    threshold: float | None = None,
    json_file: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> VideoScores:
    """Score what the stream marks in a video against the true boxes of each frame.

    Args:
        video: A video file.
        truth: A JSON Lines file with each `frame` number and its `boxes`. The default is
            `<stem>.truth.jsonl` beside the video.
        model: A bundled segmenter's name, a bundle or a training run.
        backend: What runs the model.
        sensitivity: The operating point: `"low"`, `"normal"` (the default) or `"high"`.
        threshold: The probability above which the model marks, in place of `sensitivity`.
        json_file: A file that gets every score.
        overwrite: Whether to replace `json_file` if it exists.
        progress: Called with the frames done and their total.

    Returns:
        The scores.

    Raises:
        InputError: The video or the truth cannot be read, or their frames do not match.
        ModelError: The model cannot be opened, or is no segmenter.
        OutputError: `json_file` exists, has the wrong suffix, or is being written by another run.
    """
    check_suffix(json_file, "JSON")
    truth_file = Path(truth) if truth else Path(video).with_suffix(".truth.jsonl")
    true_boxes = read_truth(truth_file)
    bundle = open_bundle(model, "segmentation")
    json_file = _output_path(json_file)
    outputs = [json_file] if json_file else []
    inputs = [Path(video), truth_file, *bundle.paths]
    seen: list[Seen] = []
    with reserve_outputs(outputs, inputs, overwrite=overwrite):
        summary = stream_video(
            video,
            model=bundle,
            backend=backend,
            sensitivity=sensitivity,
            threshold=threshold,
            sinks=[lambda result, frame: seen.append((result.time, result.lesions))],
            progress=progress,
        )
        summary.check_model()
        scores = score_video(seen, true_boxes)
        if json_file:
            write_atomically(json_file, to_json(scores))
    return scores


def _output_path(path: PathLike | None) -> Path | None:
    return Path(path).expanduser() if path else None
