"""`export`: convert a run, check each file, and only then write the bundle."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgegastro.base.aliases import Array, PathLike, Progress, no_progress
from edgegastro.base.files import as_paths, reserve_outputs
from edgegastro.base.json_files import to_json
from edgegastro.base.output_names import check_folder_name
from edgegastro.datasets.sample import Sample
from edgegastro.errors import EdgeGastroError, InputError, ModelError, one_line
from edgegastro.evaluation.tasks import samples_for
from edgegastro.models.bundle import (
    MANIFEST_FILE,
    ONNX_PRECISIONS,
    PLUGIN_VARIANT,
    Bundle,
    open_bundle,
    precision_of,
    write_bundle,
)
from edgegastro.models.manifest import Manifest, Variant
from edgegastro.models.references import TOLERANCES, make_references
from edgegastro_export.checking import check_variants
from edgegastro_export.lowering import lower
from edgegastro_export.origins import Origin, origin_of
from edgegastro_export.pictures import fewest_to_calibrate_on, find_samples, separate

PEAKS_FILE = "peaks.json"


def export(
    run: PathLike,
    out: PathLike,
    *,
    precisions: Sequence[str] = ("fp32", "fp16"),
    calibration: PathLike | Sequence[PathLike] = (),
    validate: PathLike | Sequence[PathLike] = (),
    class_map: Mapping[str, str] | None = None,
    name: str | None = None,
    terms: str | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Bundle:
    """Convert a training run to a bundle of checked ONNX files.

    A Swin network gets its FP16 file a second time, with plugin nodes for attention. A segmenter
    gets its `low`, `normal` and `high` operating points, measured on the validation images.

    Args:
        run: A training run's folder, or an imported bundle that is to get other precisions.
        out: The bundle's folder.
        precisions: Any of `fp32`, `fp16` and `int8`. Each gets one ONNX file.
        calibration: Folders of real images to calibrate on, in place of the run's training images.
        validate: Annotated or lesion-free folders to score on, in place of the run's validation
            images.
        class_map: The model's class for some of the names or mask values in `validate`, as in
            `evaluate`.
        name: The model's name, in place of the recipe's.
        terms: The terms of use of the weights, which the manifest keeps.
        overwrite: Whether to replace a bundle that is in `out`.
        progress: Called with the work done and its total, for each stage.

    Returns:
        The bundle. What was measured is in `manifest.provenance`, under `export` and
        `operating_points`.

    Raises:
        InputError: There are too few usable images, or a precision is unknown.
        ModelError: `run` is no training run, or a file fails a check. No bundle is written then.
        OutputError: `out` holds a bundle, is named as a file, or is being written by another run.

    Example:
        >>> bundle = export("runs/ours", "ours", precisions=["fp16", "int8"])
    """
    precisions = parse_precisions(precisions)
    if class_map and not validate:
        raise InputError("`class_map` is for the images of `validate`; name those, or leave it out")
    check_folder_name(out)
    origin = origin_of(open_bundle(run))
    return make_bundle(
        origin,
        Path(out).expanduser(),
        precisions,
        as_paths(calibration),
        samples_for(origin.manifest, as_paths(validate), class_map),
        class_map=class_map,
        name=name,
        terms=terms,
        overwrite=overwrite,
        progress=progress,
    )


def make_bundle(
    origin: Origin,
    out: Path,
    precisions: list[str],
    calibration: list[Path],
    validation: list[Sample],
    *,
    class_map: Mapping[str, str] | None,
    name: str | None,
    terms: str | None,
    overwrite: bool,
    progress: Progress,
) -> Bundle:
    """Make, check and write the files of a bundle.

    `validation` holds the images of `validate`. The other arguments are those of `export`.
    """
    references, files = make_references(origin.infer, origin.manifest)
    manifest = replace(origin.manifest, name=name or origin.manifest.name, references=references)
    if terms:
        manifest = replace(manifest, provenance=manifest.provenance | {"terms": terms})
    onnx_names = [_onnx_name(variant) for variant in (*precisions, PLUGIN_VARIANT)]
    outputs = [out / file for file in (MANIFEST_FILE, PEAKS_FILE, *files, *onnx_names)]
    with _removed_if_left_empty(out), reserve_outputs(outputs, origin.paths, overwrite=overwrite):
        if origin.run is None and precisions == ["fp32"] and not validation:
            # This file is the origin itself, so no gate could fail.
            variant = Variant(_onnx_name("fp32"), TOLERANCES["fp32"])
            files[variant.file] = origin.trace().SerializeToString()
            return write_bundle(out, replace(manifest, variants={"fp32": variant}), files)
        samples = find_samples(origin, calibration, validation, class_map)
        fewest = fewest_to_calibrate_on(samples, precisions)
        pictures, scored = separate(samples, manifest, fewest, refuse_blank=bool(calibration))
        manifest, files = _convert(origin, manifest, files, precisions, pictures, scored, progress)
        return write_bundle(out, manifest, files)


def _convert(
    origin: Origin,
    manifest: Manifest,
    reference_files: dict[str, bytes],
    precisions: list[str],
    pictures: list[Array],
    scored: list[Sample],
    progress: Progress,
) -> tuple[Manifest, dict[str, bytes]]:
    """Make and check the ONNX files. Return the finished manifest and every file's content."""
    try:
        lowered, peaks = lower(origin.trace(), precisions, pictures, progress, manifest)
    except Exception as error:  # ONNX and its runtime have error types of their own
        if origin.run or isinstance(error, EdgeGastroError):
            raise
        raise ModelError(
            f"cannot make other precisions of this graph ({one_line(error)[:400]}); "
            "export it with standard operators and float weights, or import it without `validate`"
        ) from error
    files = reference_files | {PEAKS_FILE: to_json(peaks)}
    variants = {}
    for variant, one in lowered.items():
        variants[variant] = Variant(_onnx_name(variant), TOLERANCES[precision_of(variant)])
        files[_onnx_name(variant)] = one.model.SerializeToString()
    manifest = replace(manifest, variants=variants)
    manifest, scores = check_variants(manifest, files, origin, scored, progress)

    measured = {key: dict[str, Any](value.figures()) for key, value in scores.items()}
    for variant, one in lowered.items():
        measured[variant] |= one.notes
    report = {
        "calibration_images": len(pictures),
        "scored_images": len(scored),
        "largest_value": max(peaks.values()),
        "files": measured,
    }
    return replace(manifest, provenance=manifest.provenance | {"export": report}), files


def _onnx_name(variant: str) -> str:
    return f"model.{variant}.onnx"


@contextmanager
def _removed_if_left_empty(folder: Path) -> Iterator[None]:
    """Locking the outputs makes their folder, which a failed export should not leave behind."""
    is_new = not folder.exists()
    try:
        yield
    except BaseException:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise


def parse_precisions(precisions: Sequence[str]) -> list[str]:
    """Check the precisions that a caller asks for, and put them in order."""
    typed = precisions.split(",") if isinstance(precisions, str) else precisions
    wanted = {precision.strip().lower() for precision in typed} - {""}
    if not wanted or wanted - set(ONNX_PRECISIONS):
        raise InputError(f"choose precisions from {', '.join(ONNX_PRECISIONS)}; got {precisions!r}")
    if wanted == {"int8"}:  # INT8 runs only where a device has proved it, so it cannot stand alone
        wanted.add("fp16")
    return [precision for precision in ONNX_PRECISIONS if precision in wanted]
