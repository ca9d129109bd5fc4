"""The real images that calibrate an export, and the other ones that score it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgegastro.aliases import Array, Size
from edgegastro.datasets.folders import read_samples
from edgegastro.datasets.sample import Sample
from edgegastro.datasets.split import Split, read_split
from edgegastro.errors import InputError
from edgegastro.field_of_view import FieldOfView, ViewFinder
from edgegastro.preprocess import model_input
from edgegastro.video.frame import Frame, as_frame

MIN_FOR_INT8, MAX_CALIBRATION = 32, 128
MIN_SPREAD = 4  # grey levels; a picture that varies less is blank


def find_samples(run: Path, calibration: Sequence[Path], validate: Sequence[Path]) -> Split:
    """The folders given, or else the run's own training and validation images."""
    own = read_split(run) if not (calibration and validate) else Split()
    return Split(
        train=_samples(calibration, own.train, "--calibration"),
        validation=_samples(validate, own.validation, "--validate"),
    )


def _samples(folders: Sequence[Path], of_run: list[Sample], option: str) -> list[Sample]:
    if folders:
        return [sample for folder in folders for sample in read_samples(folder)]
    missing = next((sample.image for sample in of_run if not sample.image.exists()), None)
    if missing or not of_run:
        raise InputError(
            f"export needs real images, and the run's own are gone ({missing or 'no split.json'}); "
            f"name a folder with {option}"
        )
    return of_run


def separate(
    samples: Split, size: Size, minimum: int, *, refuse_blank: bool
) -> tuple[list[Array], list[Sample]]:
    """Model inputs to calibrate on, and samples to score, with no image on both sides."""
    scored = [_fingerprint(sample.read()[0]) for sample in samples.validation]
    # Images that will be scored come last, and calibrate only as far as there are no others.
    own, shared = _model_inputs(samples.train, size, set(scored), refuse_blank)
    borrowed = list(shared)[: max(0, minimum - len(own))]
    pictures = [*own.values(), *(shared[key] for key in borrowed)]
    if len(pictures) < minimum:
        raise InputError(
            f"calibration needs at least {minimum} different images that are not blank, "
            f"and there are {len(pictures)}; name more with --calibration"
        )
    rest = [
        sample
        for sample, key in zip(samples.validation, scored, strict=True)
        if key not in borrowed
    ]
    if not any(sample.mask for sample in rest):
        raise InputError(
            "scoring needs images with masks that calibration does not use; "
            "name a folder that has images/ and masks/ with --validate"
        )
    return pictures, rest


def _model_inputs(
    samples: Sequence[Sample], size: Size, scored: set[bytes], refuse_blank: bool
) -> tuple[dict[bytes, Array], dict[bytes, Array]]:
    """From all over `samples`, by fingerprint: those outside `scored`, and those in it."""
    stride = -(-len(samples) // MAX_CALIBRATION)
    own: dict[bytes, Array] = {}
    shared: dict[bytes, Array] = {}
    for index in sorted(range(len(samples)), key=lambda index: index % stride):
        image = samples[index].read()[0]
        frame, key = as_frame(image), _fingerprint(image)
        view = ViewFinder().find(frame)
        if view is None or _is_flat(frame, view):
            if refuse_blank:
                raise InputError(f"{samples[index].image} is blank; calibrate on real pictures")
        elif key not in scored:
            own[key] = model_input(frame, view, size)
        elif len(shared) < MIN_FOR_INT8:
            shared[key] = model_input(frame, view, size)
        if len(own) == MAX_CALIBRATION:
            break
    return own, shared


def _is_flat(frame: Frame, view: FieldOfView) -> bool:
    size = 64, 64
    inside = model_input(frame, view, size)[view.mask(view.box, size) > 0]
    low, high = np.percentile(inside, [10, 90], axis=0)
    return bool((high - low).max() < MIN_SPREAD)


def _fingerprint(image: Array) -> bytes:
    """The same for a copy under another name."""
    return hashlib.sha256(image.tobytes()).digest()
