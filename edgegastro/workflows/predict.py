"""`predict`: masks for image files."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from edgegastro.backends import open_backend
from edgegastro.base.aliases import PathLike, Progress, no_progress
from edgegastro.base.files import check_outputs, reserve_outputs, write_atomically
from edgegastro.base.output_names import check_folder_name
from edgegastro.base.parallel import try_in_order, usable_cores
from edgegastro.datasets.places import by_stem
from edgegastro.errors import InputError
from edgegastro.imaging.stills import find_images, read_image
from edgegastro.models.bundle import DEFAULT_MODEL, open_bundle
from edgegastro.models.thresholds import choose_threshold
from edgegastro.screen.finder import view_of_still
from edgegastro.workflows.mask_files import MaskFiles


def predict(
    images: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    model: PathLike = DEFAULT_MODEL,
    backend: str = "auto",
    sensitivity: str | None = None,
    threshold: float | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> list[Path]:
    """Write a mask for each image, with 255 inside the lesions and 0 elsewhere.

    A model with exclusive classes writes palette masks, whose values count its classes from 1, and
    a `labelmap.txt` that names them. One with overlapping classes writes `<class>/<stem>.png`.

    Args:
        images: Image files, or folders of them.
        out: The folder that gets `<stem>.png` for each image.
        model: A bundled segmenter's name, a bundle or a training run.
        backend: What runs the model.
        sensitivity: The operating point: `"low"`, `"normal"` (the default) or `"high"`.
        threshold: The probability above which the model marks, in place of `sensitivity`.
        overwrite: Whether to replace masks that exist.
        progress: Called with the images done and their total.

    Returns:
        The paths of the masks.

    Raises:
        InputError: A setting is out of range, two images share a name, or an image cannot be read.
            In the last case the masks of the others are written first.
        ModelError: The model cannot be opened, or is no segmenter.
        OutputError: A mask exists or is being written by another run, or `out` is named as a file.

    Example:
        >>> masks = predict("stills", "masks", sensitivity="high")
    """
    out = Path(out).expanduser()
    check_folder_name(out)
    paths = find_images(images)
    stems = by_stem(paths)
    bundle = open_bundle(model, "segmentation")
    chosen_threshold = choose_threshold(bundle.manifest, sensitivity, threshold)
    files = MaskFiles(bundle.manifest, out)
    masks = {image: files.paths(stem) for stem, image in stems.items()}
    all_masks = list(chain.from_iterable(masks.values()))
    # More images may be added to a folder that has this very label map.
    label_map = {
        path: content
        for path, content in files.label_map().items()
        if not (path.is_file() and path.read_bytes() == content)
    }
    check_outputs([*all_masks, *label_map], [*paths, *bundle.paths], overwrite=overwrite)
    failures = []
    with open_backend(bundle, backend, core_groups=usable_cores()) as opened:
        for path, content in label_map.items():
            write_atomically(path, content)

        def write_mask(image: Path) -> None:
            picture = read_image(image)
            result = opened.detect(picture, view_of_still(picture), chosen_threshold)
            # Each lock holds a file open, so thousands of masks cannot all be reserved at once.
            with reserve_outputs(masks[image], [], overwrite=overwrite):
                for path, content in zip(masks[image], files.encode(result), strict=True):
                    write_atomically(path, content, sync=False)

        for done, failure in enumerate(try_in_order(write_mask, masks, opened.worker_count), 1):
            if failure:
                failures.append(str(failure))
            progress(done, len(masks))
    if failures:
        raise InputError(
            f"{len(failures)} of {len(masks)} images got no mask: {'; '.join(failures)}"
        )
    return all_masks
