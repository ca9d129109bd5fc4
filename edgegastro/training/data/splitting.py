"""Which images train a model and which judge it. This is settled before any augmentation."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from edgegastro.datasets.folders import annotated_samples, lesion_free_samples, subfolder
from edgegastro.datasets.sample import Sample
from edgegastro.datasets.split import Split, listed_parts
from edgegastro.datasets.tables import read_column
from edgegastro.errors import InputError

GROUPS_FILE = "groups.csv"
GROUP_HEADERS = ("group", "patient", "sequence")


def make_split(
    data: Sequence[Path],
    lesion_free: Sequence[Path],
    share: float,
    seed: int,
    split_file: Path | None = None,
) -> Split:
    """By `split_file`, or a folder's own `train/` and `val/`, or else by holding `share` out.

    Test images are never read.
    """
    if split_file:
        parts = listed_parts(split_file, [one for at in data for one in annotated_samples(at)])
        splits = [Split(parts["train"], parts["val"])]
        if not (parts["train"] and parts["val"]):
            raise InputError(f"{split_file} must list some images as train and some as val")
    else:
        splits = [_split_folder(folder, annotated_samples, share, seed) for folder in data]
    splits += [_split_folder(folder, lesion_free_samples, share, seed) for folder in lesion_free]
    return Split(
        [sample for split in splits for sample in split.train],
        [sample for split in splits for sample in split.validation],
    )


def _split_folder(
    folder: Path, read: Callable[[Path], list[Sample]], share: float, seed: int
) -> Split:
    train_folder = subfolder(folder, "train")
    samples = read(train_folder or folder)
    if train_folder and (validation_folder := subfolder(folder, "val", "valid", "validation")):
        return Split(samples, read(validation_folder))
    groups = _groups([train_folder or folder, folder], samples)
    sizes = Counter(groups)
    if len(sizes) < 2:
        raise InputError(f"{folder} has one image or group; training and validation each need some")
    wanted, names = max(1, round(share * len(samples))), list(sizes)
    held_out: set[str] = set()
    count = 0
    for index in np.random.default_rng(seed).permutation(len(names))[:-1]:
        size = sizes[names[index]]
        if not held_out or abs(count + size - wanted) < abs(count - wanted):
            held_out.add(names[index])
            count += size
    split = Split()
    for sample, group in zip(samples, groups, strict=True):
        (split.validation if group in held_out else split.train).append(sample)
    return split


def _groups(folders: Sequence[Path], samples: Sequence[Sample]) -> list[str]:
    """Each image's patient or sequence; without a table, each image stands alone."""
    images = [sample.image for sample in samples]
    for folder in folders:
        for path in folder.iterdir():
            if path.name.lower() == GROUPS_FILE:
                return read_column(path, GROUP_HEADERS, images)
    return list(map(str, images))
