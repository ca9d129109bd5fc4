"""Each file must match its origin and pass the accuracy gates before a bundle is written."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from edgegastro.backends import create_backend, present_backends
from edgegastro.backends.onnx_runtime import OnnxRuntimeBackend
from edgegastro.base.aliases import Progress
from edgegastro.base.parallel import usable_cores
from edgegastro.datasets.sample import Sample
from edgegastro.errors import BackendError, ModelError
from edgegastro.evaluation.gates import gate_failure, require_measurable
from edgegastro.evaluation.runner import ModelRunner
from edgegastro.evaluation.tasks import AnyScores, evaluator_for, score_backend
from edgegastro.models.bundle import PLUGIN_VARIANT, Bundle, write_bundle
from edgegastro.models.manifest import Manifest, Tolerance
from edgegastro.models.references import TOLERANCES, check_references
from edgegastro_export.attention import portable
from edgegastro_export.bfloat16 import rounded_to_bfloat16
from edgegastro_export.origins import Origin, open_graph


def check_variants(
    manifest: Manifest,
    files: dict[str, bytes],
    origin: Origin,
    samples: Sequence[Sample],
    progress: Progress,
) -> tuple[Manifest, dict[str, AnyScores]]:
    """Score each file against its origin, and measure the operating points.

    Returns:
        The manifest with what was settled, and the scores of the origin and of each variant.

    Raises:
        InputError: The samples could not show a loss of accuracy.
        ModelError: A file fails an accuracy gate.
    """
    evaluator = evaluator_for(manifest)
    runner = ModelRunner.of_network(origin.infer, manifest)
    baseline = evaluator.score_fully(runner, samples, progress, manifest.threshold)
    scores = {origin.name: baseline}
    require_measurable(baseline)
    manifest = evaluator.state_operating_points(manifest, baseline)
    variants = dict(manifest.variants)
    if plugin := variants.get(PLUGIN_VARIANT):  # a CPU runs it by its nodes' definition
        spelled_out = portable(onnx.load_from_string(files[plugin.file]))
        files = files | {plugin.file: spelled_out.SerializeToString()}
    with TemporaryDirectory() as scratch:
        trial = write_bundle(Path(scratch), manifest, files)
        for precision, variant in manifest.variants.items():
            with OnnxRuntimeBackend(trial, precision, usable_cores()) as backend:
                scores[precision] = score_backend(backend, samples, progress)
            if failure := gate_failure(scores[precision], baseline, precision):
                raise ModelError(
                    f"the {precision} file {failure} on {len(samples)} images, so no bundle was "
                    f"written; leave {precision} out, or calibrate on images more like those"
                )
            if precision == "int8":
                tolerance = _int8_tolerance(backend.deviation)
                variants[precision] = replace(variant, tolerance=tolerance)
        is_native = ("openvino", "bf16") in present_backends(trial)
        score_rounded = _bfloat16_scores if is_native else _emulated_bfloat16_scores
        if rounded := score_rounded(trial, samples, progress):
            scores["bf16" if is_native else "bf16-emulated"] = rounded
    bears = rounded is not None and not gate_failure(rounded, baseline, "bf16")
    return replace(manifest, variants=variants, bears_bfloat16=bears), scores


def _bfloat16_scores(
    bundle: Bundle, samples: Sequence[Sample], progress: Progress
) -> AnyScores | None:
    """Score in bfloat16. Return None if the references fail in it."""
    try:
        with create_backend(bundle, "openvino", "bf16", usable_cores()) as backend:
            return score_backend(backend, samples, progress)
    except BackendError:
        return None


def _emulated_bfloat16_scores(
    bundle: Bundle, samples: Sequence[Sample], progress: Progress
) -> AnyScores | None:
    """Do the same by emulation, with half the tolerance, and only for networks of our own."""
    if bundle.manifest.network is None:  # OpenVINO may treat unknown operators in its own way
        return None
    content = bundle.read_variant(bundle.first_precision("fp32", "fp16"))
    infer = open_graph(rounded_to_bfloat16(content))
    allowed = TOLERANCES["bf16"]
    halved = Tolerance(allowed.max_probability / 2, allowed.relative_logit / 2)
    try:
        check_references(infer, bundle, halved, "emulated bfloat16")
    except BackendError:
        return None
    runner = ModelRunner.of_network(infer, bundle.manifest)
    return evaluator_for(bundle.manifest).score(runner, samples, progress)


def _int8_tolerance(measured: Tolerance) -> Tolerance:
    """Double what this CPU measured: a GPU rounds differently, and strays about as far again."""
    half, ceiling = TOLERANCES["fp16"], TOLERANCES["int8"]
    return Tolerance(
        round(min(ceiling.max_probability, half.max_probability + 2 * measured.max_probability), 3),
        round(min(ceiling.relative_logit, half.relative_logit + 2 * measured.relative_logit), 3),
    )
