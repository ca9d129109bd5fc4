"""`explain`: draw Grad-CAM pictures for one image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from edgegastro.base.aliases import Array, PathLike
from edgegastro.base.files import reserve_outputs, write_atomically
from edgegastro.base.output_names import check_folder_name
from edgegastro.errors import ModelError, require_extra
from edgegastro.imaging.contact_sheets import TILE, draw_sheet, outline_on, tile_of
from edgegastro.imaging.frame import as_frame
from edgegastro.imaging.preprocessing import model_input
from edgegastro.models.bundle import open_bundle
from edgegastro.models.detection import detect, with_preprocessing
from edgegastro.models.labels import read_label
from edgegastro.models.manifest import Manifest
from edgegastro.models.patches import patch_input
from edgegastro.models.references import Infer
from edgegastro.models.tasks import task_of
from edgegastro.screen.finder import view_of_still
from edgegastro.sinks.style import OUTLINE


@dataclass(frozen=True)
class _Prediction:
    """What a network made of a picture, as the sheet shows it."""

    network_input: Array
    description: str
    plain_tile: Array
    first_tile: tuple[str, Array]


def explain(
    image: PathLike, model: PathLike, out: PathLike, *, overwrite: bool = False
) -> dict[str, Array]:
    """Show with Grad-CAM which parts of an image each layer of a network relies on.

    Args:
        image: An image file.
        model: A training run. An exported bundle will not do, because gradients need PyTorch.
        out: The folder that gets the sheet `<stem>.png`.
        overwrite: Whether to replace the sheet if it exists.

    Returns:
        Each layer's map, which covers the field of view or the patch.

    Raises:
        BackendError: The `train` extra is not installed.
        InputError: The image cannot be read.
        ModelError: The model is not a training run of a segmenter or a classifier.
        OutputError: The sheet exists, or is being written by another run.
    """
    out = Path(out).expanduser()
    check_folder_name(out)
    require_extra("train", "torch", "timm", "safetensors")
    from edgegastro.networks import load_network, run_network
    from edgegastro.networks.grad_cam import grad_cam

    run = open_bundle(model)
    manifest = run.manifest
    if manifest.network is None:
        raise ModelError(
            f"{manifest.name} was imported, and has no gradients; choose a training run"
        )
    if manifest.task not in _PREDICTORS:
        raise ModelError(f"a model for {manifest.task} cannot be explained; choose another `model`")
    picture = task_of(manifest).read_picture(image)
    network = load_network(run)
    sheet = out / f"{Path(image).stem}.png"
    with reserve_outputs([sheet], [Path(image), *run.paths], overwrite=overwrite):
        prediction = _PREDICTORS[manifest.task](partial(run_network, network), manifest, picture)
        maps = grad_cam(network, prediction.network_input, manifest.threshold)
        tiles = [prediction.first_tile]
        tiles += [(name, _blend_heat(prediction.plain_tile, heat)) for name, heat in maps.items()]
        heading = (
            f"Grad-CAM of {manifest.name} for {prediction.description}. Each map has its own scale."
        )
        write_atomically(sheet, draw_sheet(heading, tiles))
    return maps


def _predict_lesions(infer: Infer, manifest: Manifest, picture: Array) -> _Prediction:
    frame = as_frame(picture)
    view = view_of_still(frame)
    result = detect(with_preprocessing(infer, manifest), manifest, frame, view)
    tile = tile_of(picture, view)
    labels = ", ".join(dict.fromkeys(str(lesion.label) for lesion in result.lesions))
    return _Prediction(
        model_input(frame, view, manifest.input_size),
        "the marked region" if result.lesions else "the likeliest place; nothing is marked",
        tile,
        (labels or "prediction", outline_on(tile, result.mask, view, OUTLINE)),
    )


def _predict_class(infer: Infer, manifest: Manifest, picture: Array) -> _Prediction:
    network_input = patch_input(picture, manifest)
    result = read_label(infer(network_input), manifest)
    likeliest = max(result.probabilities, key=result.probabilities.__getitem__)
    description = f"{likeliest} ({result.probabilities[likeliest]:.0%})"
    if result.label != likeliest:
        description = f"{likeliest}, though the patch is {result.label}"
    tile = cv2.resize(picture, TILE)
    return _Prediction(network_input, description, tile, ("patch", tile))


_PREDICTORS: dict[str, Callable[[Infer, Manifest, Array], _Prediction]] = {
    "segmentation": _predict_lesions,
    "classification": _predict_class,
}


def _blend_heat(tile: Array, heat: Array) -> Array:
    levels = np.rint(255 * cv2.resize(heat, TILE)).astype(np.uint8)
    colours = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    return cv2.addWeighted(tile, 0.5, colours, 0.5, 0)
