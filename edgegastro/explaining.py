"""`explain`: Grad-CAM pictures for one image."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from edgegastro.aliases import Array, PathLike
from edgegastro.bundle import open_bundle
from edgegastro.detection import detector
from edgegastro.errors import require_extra
from edgegastro.field_of_view import view_of_still
from edgegastro.files import check_outputs, write_atomically
from edgegastro.images import read_image
from edgegastro.live.overlay import OUTLINE
from edgegastro.preprocess import model_input
from edgegastro.sheets import TILE, draw_sheet, outline_on, tile_of
from edgegastro.video.frame import as_frame


def explain(
    image: PathLike, model: PathLike, out: PathLike, *, overwrite: bool = False
) -> dict[str, Array]:
    """Write `out/<stem>.png`, and return each layer's map, which covers the field of view.

    `model` is a training run: gradients need PyTorch.
    """
    require_extra("train", "torch", "timm", "safetensors")
    from edgegastro.networks import load_network, run_network
    from edgegastro.networks.grad_cam import grad_cam

    picture, run = read_image(image), open_bundle(model)
    path = Path(out, f"{Path(image).stem}.png")
    check_outputs([path], [Path(image), *run.paths], overwrite=overwrite)
    network, frame = load_network(run), as_frame(picture)
    view = view_of_still(frame)
    result = detector(partial(run_network, network), run.manifest)(frame)
    maps = grad_cam(
        network, model_input(frame, view, run.manifest.input_size), run.manifest.threshold
    )

    plain = tile_of(picture, view)
    tiles = [("prediction", outline_on(plain, result.mask, view, OUTLINE))]
    tiles += [(name, _heat_on(plain, heat)) for name, heat in maps.items()]
    subject = "the marked region" if result.lesions else "the likeliest place; nothing is marked"
    heading = f"Grad-CAM of {run.manifest.name} for {subject}. Each map has its own scale."
    write_atomically(path, draw_sheet(heading, tiles))
    return maps


def _heat_on(tile: Array, heat: Array) -> Array:
    levels = np.rint(255 * cv2.resize(heat, TILE)).astype(np.uint8)
    colours = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    return cv2.addWeighted(tile, 0.5, colours, 0.5, 0)
