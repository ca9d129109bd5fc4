"""`import_model`: make a bundle of someone else's ONNX file, and score it."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edgegastro.base.aliases import PathLike, Progress, Size, no_progress
from edgegastro.base.files import as_paths, check_outputs
from edgegastro.base.output_names import check_folder_name
from edgegastro.errors import InputError
from edgegastro.evaluation.tasks import AnyScores, samples_for
from edgegastro.models.bundle import MANIFEST_FILE, Bundle
from edgegastro.workflows.evaluate import score_samples
from edgegastro_export.bundling import make_bundle, parse_precisions
from edgegastro_export.importing import settings as parsing
from edgegastro_export.importing.adapting import adapt
from edgegastro_export.importing.operators import lacking_in_tensorrt
from edgegastro_export.importing.settings import Settings, Settled
from edgegastro_export.origins import graph_origin

log = logging.getLogger("edgegastro.import")


@dataclass(frozen=True)
class Imported:
    """What `import_model` made and found.

    Attributes:
        bundle: The new bundle.
        settled: Each thing that was settled about the model, with its source.
        lacking_in_tensorrt: The operators that keep it from becoming a TensorRT engine.
        scores: Its scores on the data set of `check`.
        sheet: The picture of its worst cases there, or of its confusion matrix.
    """

    bundle: Bundle
    settled: list[Settled]
    lacking_in_tensorrt: list[str]
    scores: AnyScores | None = None
    sheet: Path | None = None


def import_model(
    model: PathLike,
    out: PathLike,
    *,
    classes: str | Sequence[str] | None = None,
    mean: str | float | Sequence[float] | None = None,
    std: str | float | Sequence[float] | None = None,
    activation: str | None = None,
    size: str | int | Size | None = None,
    bgr: bool | None = None,
    letterbox: bool | None = None,
    output: str | None = None,
    task: str | None = None,
    patch_microns: float | None = None,
    threshold: float | None = None,
    check: PathLike | None = None,
    class_map: Mapping[str, str] | None = None,
    precisions: Sequence[str] | None = None,
    calibration: PathLike | Sequence[PathLike] = (),
    validate: PathLike | Sequence[PathLike] = (),
    name: str | None = None,
    terms: str | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Imported:
    """Make a bundle of an ONNX segmenter, Ultralytics detector or classifier.

    It reads what the file states, and refuses to guess the rest. It needs no PyTorch.

    Args:
        model: The ONNX file. Any external data lies beside it.
        out: The bundle's folder.
        classes: The names of the classes in the output's order. `background` is never marked.
        mean: What training took from R, G and B, for values from 0 to 1.
        std: What it then divided them by.
        activation: What makes the output probabilities: `sigmoid`, `softmax`, or `none` if it is.
        size: The width and height that a model with dynamic axes was trained on.
        bgr: Whether the model takes blue first. `mean` and `std` stay in the order R, G, B.
        letterbox: Whether pictures keep their shape between grey bars, in place of being stretched.
        output: The name of the tensor to use, where there are several.
        task: `segmentation`, `frame-classification` or `patch-classification`.
        patch_microns: The width of tissue in a patch, which slides need. It implies patches.
        threshold: The probability above which a lesion model marks.
        check: An annotated folder to score the bundle on. The sheet goes to `<out>.check.png`.
        class_map: The model's class for some of the names or mask values in `check` and
            `validate`, as in `evaluate`.
        precisions: Any of `fp32`, `fp16` and `int8`. The default is FP32, and with `validate`
            FP16 too.
        calibration: Folders of real images to calibrate on, in place of some of those scored.
        validate: Annotated or lesion-free folders on which each precision must pass the gates. If
            `precisions` needs them, the default is `check`.
        name: The model's name, in place of the file's.
        terms: The terms of use of the weights, which the manifest keeps.
        overwrite: Whether to replace a bundle that is in `out`.
        progress: Called with the work done and its total, for each stage.

    Returns:
        The bundle, what was settled, and any scores.

    Raises:
        InputError: Something that the file does not state is not given, or contradicts it.
        ModelError: The file cannot be used, or a precision fails a gate. No bundle is written then.
        OutputError: `out` holds a bundle, is named as a file, or is being written by another run.

    Example:
        >>> imported = import_model("unet.onnx", "unet", mean=0.5, std=0.5, check="polyps/val")
        >>> imported.scores.dice
    """
    path, folder = Path(model).expanduser(), Path(out).expanduser()
    settings = Settings(
        classes=None if classes is None else parsing.parse_classes(classes),
        mean=None if mean is None else parsing.parse_levels(mean, "mean"),
        std=None if std is None else parsing.parse_levels(std, "std"),
        bgr=bgr,
        size=None if size is None else parsing.parse_size(size),
        letterbox=letterbox,
        output=output,
        activation=parsing.parse_choice(activation, "activation", parsing.ACTIVATIONS),
        task=_parse_task(task, patch_microns),
        threshold=threshold,
        patch_microns=patch_microns,
    )
    if precisions is None:
        precisions = ["fp32", "fp16"] if validate or calibration else ["fp32"]
    precisions = parse_precisions(precisions)
    check_folders = as_paths(check or ())
    gate_folders = as_paths(validate) or (check_folders if precisions != ["fp32"] else [])
    if class_map and not (check or validate):
        raise InputError("`class_map` is for the images of `check`; name those, or leave it out")
    check_folder_name(out)
    sheet = folder.resolve().with_name(f"{folder.resolve().name}.check.png") if check else None
    check_outputs([folder / MANIFEST_FILE, *filter(None, [sheet])], [path], overwrite=overwrite)

    graph, manifest = adapt(path, settings)
    checked = samples_for(manifest, check_folders, class_map)
    is_same_data = gate_folders == check_folders
    validation = checked if is_same_data else samples_for(manifest, gate_folders, class_map)
    lacking = lacking_in_tensorrt(graph)
    record = {"file": path.name, "settled": [one._asdict() for one in settings.settled]}
    manifest = replace(manifest, provenance=manifest.provenance | {"import": record})
    bundle = make_bundle(
        graph_origin(graph, manifest, [path]),
        folder,
        precisions,
        as_paths(calibration),
        validation,
        class_map=class_map,
        name=name,
        terms=terms,
        overwrite=overwrite,
        progress=progress,
    )
    if lacking:
        log.warning(
            "TensorRT lacks %s, so this model runs only with `backend='onnxruntime'`; "
            "for a GPU, export it without",
            ", ".join(lacking),
        )
    imported = Imported(bundle, settings.settled, lacking)
    if not check:
        return imported
    scores = score_samples(
        bundle,
        checked,
        [file for sample in checked for file in sample.files],
        backend="onnxruntime",
        threshold=manifest.threshold,
        sheet=sheet,
        overwrite=overwrite,
        progress=progress,
    )
    return replace(imported, scores=scores, sheet=sheet)


def _parse_task(task: str | None, patch_microns: float | None) -> str | None:
    task = parsing.parse_choice(task, "task", parsing.TASKS)
    if patch_microns is None:
        return task
    if not 0 < patch_microns < math.inf:
        raise InputError(f"`patch_microns` must be above 0; got {patch_microns}")
    if task not in (None, "patch-classification"):
        raise InputError("`patch_microns` is for a patch classifier; leave it or `task` out")
    return "patch-classification"
