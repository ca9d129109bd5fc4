"""From a foreign ONNX file to a graph and a manifest that follow our conventions."""

from dataclasses import replace
from pathlib import Path

import onnx

from edgegastro.errors import InputError
from edgegastro.models.manifest import LETTERBOXED, PLAIN_PATCH, STRETCHED, Manifest
from edgegastro.models.tasks import TASKS, task_of
from edgegastro.models.thresholds import choose_threshold
from edgegastro_export.importing import ultralytics
from edgegastro_export.importing.inputs import settle_input
from edgegastro_export.importing.loading import make_static, metadata_of, read_model
from edgegastro_export.importing.outputs import adapt_output
from edgegastro_export.importing.settings import DEFAULT, FILE, GIVEN, Settings, first_stated
from edgegastro_export.importing.surgery import Graph


def adapt(path: Path, settings: Settings) -> tuple[onnx.ModelProto, Manifest]:
    """Make the FP32 graph from uint8 RGB to logits, and a manifest that has no files yet.

    Raises:
        InputError: Something that the file does not state is not given, or contradicts it.
        ModelError: The file cannot be read, or holds no model of a known kind.
    """
    model = read_model(path)
    metadata = metadata_of(model)
    is_detector = False
    if ultralytics.is_ultralytics(metadata):
        is_detector = metadata["task"] in ultralytics.DETECTOR_TASKS
        ultralytics.check_supported(metadata, settings)
        metadata = ultralytics.IMPLIED_METADATA | metadata
    form = settle_input(model, metadata, settings)
    feeds = [form.feed(picture) for picture in TASKS["segmentation"].reference_pictures(form.size)]
    model = make_static(model, feeds[0], path)  # under the same name, to free the first copy
    graph = Graph(model)
    if is_detector:
        head = ultralytics.adapt_detector(graph, form.size, metadata, settings)
    else:
        head = adapt_output(graph, form.size, feeds, metadata, settings)

    letterbox, source = first_stated(settings.letterbox, is_detector or None, False)
    settings.note("Resizing", "letterboxed" if letterbox else "stretched", source)
    manifest = Manifest(
        name=path.stem,
        input_size=form.size,
        preprocessing=LETTERBOXED if letterbox else STRETCHED,
        provenance={"terms": str(metadata["license"])} if "license" in metadata else {},
        **head.fields,
    )
    if manifest.task == "frame-classification":
        manifest = _settle_classifier(manifest, settings)
    else:
        manifest = _settle_lesion_model(manifest, settings)
    input_shape = [1, *form.size[::-1], 3]
    return graph.finish(form.add_nodes(graph), head.tensor, input_shape, head.shape), manifest


def _settle_classifier(manifest: Manifest, settings: Settings) -> Manifest:
    if settings.threshold is not None:
        raise InputError("a classifier marks nothing; leave `threshold` out")
    if settings.task != "patch-classification":
        settings.note("Task", "frame classifier", GIVEN if settings.task else DEFAULT)
        return manifest
    if settings.letterbox:
        raise InputError("patches are never letterboxed; leave `letterbox` out")
    settings.note("Task", "patch classifier", GIVEN)
    return replace(
        manifest,
        task="classification",
        preprocessing=PLAIN_PATCH,
        patch_microns=settings.patch_microns,
    )


def _settle_lesion_model(manifest: Manifest, settings: Settings) -> Manifest:
    if not task_of(manifest).allows_classes(manifest):
        raise InputError("the model would mark nothing; name another class in `classes`")
    threshold = choose_threshold(manifest, threshold=settings.threshold)
    is_usual = threshold == (ultralytics.THRESHOLD if manifest.detector else 0.5)
    source = DEFAULT if is_usual else FILE
    settings.note("Threshold", f"{threshold:g}", GIVEN if settings.threshold else source)
    settings.note("Task", "detector" if manifest.detector else "segmenter", FILE)
    return replace(manifest, threshold=threshold)
