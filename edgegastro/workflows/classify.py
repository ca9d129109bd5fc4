"""`classify`: write the class of each histology patch to a CSV file."""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from edgegastro.base.aliases import PathLike, Progress, no_progress
from edgegastro.base.csv_files import encode_csv
from edgegastro.base.files import check_suffix, reserve_outputs, write_atomically
from edgegastro.base.parallel import map_in_order, try_in_order
from edgegastro.errors import InputError, first_few
from edgegastro.imaging.stills import find_images
from edgegastro.models.bundle import open_bundle
from edgegastro.models.labels import Classified, read_label
from edgegastro.models.patches import read_patch
from edgegastro.pathology.classifier import Classifier
from edgegastro.pathology.tissue import MIN_TISSUE, tissue_share

log = logging.getLogger(__name__)


def classify(
    images: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    model: PathLike,
    backend: str = "auto",
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> dict[Path, Classified]:
    """Classify patches of tissue, and write a CSV file with a row for each.

    Args:
        images: Image files, or folders, which are searched with their subfolders.
        out: The CSV file. Its columns are the path, the label and each class's probability. The
            label is `unknown` for an image that is unlike the model's training data.
        model: A bundled classifier's name, a bundle or a training run.
        backend: What runs the model.
        overwrite: Whether to replace `out` if it exists.
        progress: Called with the images done and their total.

    Returns:
        The result for each image.

    Raises:
        InputError: An image cannot be read. The rows of the others are written first.
        ModelError: The model cannot be opened, or is no classifier.
        OutputError: `out` exists, is not named as a CSV file, or is being written by another run.

    Example:
        >>> results = classify("patches", "classes.csv", model="colorectal-tissue")
    """
    out = Path(out).expanduser()
    check_suffix(out, "CSV")
    paths = find_images(images, nested=True)
    bundle = open_bundle(model, "classification")
    results, failures, bare = {}, [], []
    with (
        reserve_outputs([out], [*paths, *bundle.paths], overwrite=overwrite),
        Classifier(bundle, backend) as classifier,
    ):
        classify_group = partial(_classify_files, classifier)
        groups = map_in_order(
            classify_group, classifier.groups(paths), classifier.backend.worker_count
        )
        outcomes = chain.from_iterable(groups)
        for done, (path, outcome) in enumerate(zip(paths, outcomes, strict=True), 1):
            if isinstance(outcome, InputError):
                failures.append(outcome)
            else:
                results[path], tissue = outcome
                if tissue < MIN_TISSUE:
                    bare.append(path)
            progress(done, len(paths))
        rows = [
            [path, result.label, *result.probabilities.values()] for path, result in results.items()
        ]
        if rows:
            write_atomically(out, encode_csv(["path", "label", *classifier.classes], rows))
    if bare:
        log.warning("%d images show almost no tissue: %s", len(bare), first_few(bare, 3))
    if failures:
        raise InputError(
            f"{len(failures)} of {len(paths)} images got no row: {first_few(failures, 20)}"
        )
    return results


def _classify_files(
    classifier: Classifier, paths: list[Path]
) -> list[tuple[Classified, float] | InputError]:
    """Give each file's result and its share of tissue, or the reason why it cannot be read."""
    patches = list(try_in_order(read_patch, paths, 1))
    logits = iter(classifier.logits(one for one in patches if not isinstance(one, InputError)))
    return [
        patch
        if isinstance(patch, InputError)
        else (read_label(next(logits), classifier.bundle.manifest), tissue_share(patch))
        for patch in patches
    ]
