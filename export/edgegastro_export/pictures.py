"""The real images that calibrate an export, and the other ones that score it."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from edgegastro.base.aliases import Array
from edgegastro.datasets.sample import Sample
from edgegastro.datasets.split import Split, read_split
from edgegastro.errors import InputError
from edgegastro.evaluation.tasks import read_task_samples
from edgegastro.models.manifest import Manifest
from edgegastro.models.tasks import task_of
from edgegastro.screen.finder import view_of_still
from edgegastro_export.origins import Origin

MIN_FOR_INT8, MAX_CALIBRATION = 32, 128
MAX_BORROWED_FOR_FP16 = 16


def find_samples(
    origin: Origin,
    calibration: Sequence[Path],
    validation: list[Sample],
    class_map: Mapping[str, str] | None,
) -> Split:
    """List the images to calibrate on as `train`, and those to score on as `validation`.

    They are those that are given, or else the run's own training and validation images.
    An imported model has none of its own, and calibrates on some of those given to score it.
    """
    manifest = origin.manifest
    if origin.run is None and not validation:
        raise InputError(
            "FP16 and INT8 must pass the accuracy gates on real images; "
            "name an annotated folder with `validate`"
        )
    train = read_task_samples(manifest, calibration, class_map)
    if origin.run is None:
        return Split(train or validation, validation)
    own = Split() if calibration and validation else read_split(origin.run)
    return Split(
        train or _existing(own.train, "calibration"),
        validation or _existing(own.validation, "validate"),
    )


def fewest_to_calibrate_on(samples: Split, precisions: Sequence[str]) -> int:
    """Say how many images calibration must have, even if it takes them from those to score on."""
    if "int8" in precisions:
        return MIN_FOR_INT8
    if samples.train == samples.validation:
        return max(1, min(MAX_BORROWED_FOR_FP16, len(samples.train) // 4))
    return 1


def _existing(of_run: list[Sample], argument: str) -> list[Sample]:
    missing = next((sample.image for sample in of_run if not sample.image.exists()), None)
    if missing or not of_run:
        raise InputError(
            f"export needs real images, and the run's own are gone ({missing or 'no split.json'}); "
            f"name a folder with `{argument}`"
        )
    return of_run


def separate(
    samples: Split, model: Manifest, minimum: int, *, refuse_blank: bool
) -> tuple[list[Array], list[Sample]]:
    """Choose model inputs to calibrate on and samples to score, with no image on both sides.

    Raises:
        InputError: Fewer than `minimum` images can calibrate, no annotated one is left to score, or
            one is blank and `refuse_blank` is set.
    """
    scored = [_fingerprint(_read_picture(sample, model)) for sample in samples.validation]
    # Images that will be scored come last, and calibrate only as far as there are no others.
    own, shared = _model_inputs(samples.train, model, set(scored), refuse_blank)
    borrowed = list(shared)[: max(0, minimum - len(own))]
    pictures = [*own.values(), *(shared[key] for key in borrowed)]
    if len(pictures) < minimum:
        raise InputError(
            f"calibration needs at least {minimum} different images that are not blank, "
            f"and there are {len(pictures)}; name more with `calibration`"
        )
    rest = [
        sample
        for sample, key in zip(samples.validation, scored, strict=True)
        if key not in borrowed
    ]
    if not any(sample.mask or sample.label for sample in rest):
        raise InputError(
            "scoring needs annotated images that calibration does not use; "
            "name a folder of them with `validate`"
        )
    return pictures, rest


def _model_inputs(
    samples: Sequence[Sample], model: Manifest, scored: set[bytes], refuse_blank: bool
) -> tuple[dict[bytes, Array], dict[bytes, Array]]:
    """Pick inputs from all over `samples`, by fingerprint: those outside `scored`, and in it."""
    stride = -(-len(samples) // MAX_CALIBRATION)
    own: dict[bytes, Array] = {}
    shared: dict[bytes, Array] = {}
    for index in sorted(range(len(samples)), key=lambda index: index % stride):
        image = _read_picture(samples[index], model)
        key = _fingerprint(image)
        picture = task_of(model).calibration_input(image, model, view_of_still)
        if picture is None:
            if refuse_blank:
                raise InputError(f"{samples[index].image} is blank; calibrate on real pictures")
        elif key not in scored:
            own[key] = picture
        elif len(shared) < MIN_FOR_INT8:
            shared[key] = picture
        if len(own) == MAX_CALIBRATION:
            break
    return own, shared


def _read_picture(sample: Sample, model: Manifest) -> Array:
    """Read an image as the model's task does. An annotation's file may hold the only copy."""
    return sample.read()[0] if sample.mask else task_of(model).read_picture(sample.image)


def _fingerprint(image: Array) -> bytes:
    """Hash the pixels, so that a copy under another name is recognised."""
    return hashlib.sha256(image.tobytes()).digest()
