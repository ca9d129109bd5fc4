"""Which images train a model and which judge it. This is settled before any augmentation."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgegastro.datasets.layouts import part_in_name
from edgegastro.datasets.leaks import warn_of_leaks
from edgegastro.datasets.places import IMAGE_FOLDERS, part_folders, subfolder
from edgegastro.datasets.sample import Sample
from edgegastro.datasets.split import Split, listed_parts
from edgegastro.datasets.tables import case_in_name, with_known_groups, with_required_groups
from edgegastro.errors import InputError, first_few
from edgegastro.imaging.stills import images_under

Reader = Callable[[Path], list[Sample]]


@dataclass(frozen=True)
class Splitter:
    """Divides data folders into training, validation and test images.

    Attributes:
        seed: Decides which images go where.
        validation_share: The share that validates, in a folder without its own `val/`.
        test_share: The share that is held out for testing.
        fold: The number of the test fold, from 1, and how many folds there are.
        keep_groups: Whether the images of one patient, sequence or slide stay in one part.
    """

    seed: int
    validation_share: float
    test_share: float = 0
    fold: tuple[int, int] | None = None
    keep_groups: bool = True

    def split(self, folders: Sequence[Path], read: Reader, split_file: Path | None = None) -> Split:
        """Split by `split_file`, or by each folder's own `train/` and `val/`, or by the shares.

        Raises:
            InputError: The fold or the split file cannot be used, or a folder has too few images.
        """
        if self.fold and split_file:
            raise InputError("give `fold` or `split_file`, not both")
        if self.fold and not 1 <= self.fold[0] <= self.fold[1] <= 100:
            raise InputError("`fold` must name one of up to 100 folds, such as the 2nd of 5")
        if not split_file:
            return self._split_folders(folders, read)
        samples = [
            sample for folder in folders for sample in with_known_groups(read(folder), folder)
        ]
        parts = listed_parts(split_file, samples)
        if not (parts["train"] and parts["val"]):
            raise InputError(f"{split_file} must list some images as train and some as val")
        warn_of_leaks(split_file, parts, by_group=self.keep_groups)
        return Split(parts["train"], parts["val"], parts["test"])

    def _split_folders(self, folders: Sequence[Path], read: Reader) -> Split:
        """Split each folder by itself, but all those of recorded cases together."""
        split = Split()
        cases: dict[Path, list[Sample]] = {}
        for folder in folders:
            places = part_folders(folder)
            samples = read(places.get("train", folder))
            is_of_cases = all(case_in_name(sample.image) for sample in samples)
            if is_of_cases and not (places or _parts_by_coco_file(samples)):
                cases[folder] = with_required_groups(samples, [folder])
            else:
                split += self._split_folder(folder, places, samples, read)
        pooled = [sample for samples in cases.values() for sample in samples]
        if self.keep_groups and len({sample.group for sample in pooled}) == 1:
            if split.validation:
                return split + Split(pooled)
            raise InputError(
                f"{first_few(list(cases))} holds one case, whose frames cannot both train and "
                "validate; add another case, or another annotated folder, with `data`"
            )
        return split + self._split_by_shares(pooled, next(iter(cases))) if pooled else split

    def _split_folder(
        self, folder: Path, places: dict[str, Path], samples: list[Sample], read: Reader
    ) -> Split:
        train_folder = places.get("train")
        own = {"train": samples} if train_folder else _parts_by_coco_file(samples)
        if train_folder and "val" in places and not self.fold:
            own["val"] = read(places["val"])
        if own:
            self._check_own_split(folder, places, own)
            if "val" in own and not self.fold:
                return Split(own["train"], own["val"], own.get("test", []))
            samples = own["train"]
        samples = with_required_groups(samples, [train_folder or folder, folder])
        return self._split_by_shares(samples, folder, has_test="test" in places or "test" in own)

    def _split_by_shares(
        self, samples: list[Sample], folder: Path, has_test: bool = False
    ) -> Split:
        test: list[Sample] = []
        if self.fold:
            folds = self._divide(samples, [1 / self.fold[1]] * self.fold[1], folder)
            test = folds.pop(self.fold[0] - 1)
            samples = [sample for fold in folds for sample in fold]
        held = [self.validation_share]
        if self.test_share and not (self.fold or has_test):
            held.append(self.test_share)
        train, validation, *rest = self._divide(samples, [1 - sum(held), *held], folder)
        return Split(train, validation, rest[0] if rest else test)

    def _check_own_split(
        self, folder: Path, places: dict[str, Path], own: dict[str, list[Sample]]
    ) -> None:
        parts = dict(own)
        if "test" in places:  # its annotations may be withheld, so only its images are listed
            with suppress(InputError):
                images = images_under(subfolder(places["test"], *IMAGE_FOLDERS) or places["test"])
                parts["test"] = [Sample(path, group=case_in_name(path)) for path in images]
        if len(parts) < 2:
            return
        # One table may cover all the parts, and then may need their folders to tell names apart.
        together = iter(
            with_known_groups([sample for some in parts.values() for sample in some], folder)
        )
        parts = {part: [next(together) for _ in some] for part, some in parts.items()}
        parts |= {
            part: with_known_groups(parts[part], places[part]) for part in parts.keys() & places
        }
        warn_of_leaks(folder, parts, by_group=self.keep_groups)

    def _divide(
        self, samples: list[Sample], shares: list[float], folder: Path
    ) -> list[list[Sample]]:
        """Hand out whole groups, largest first, each to the part that most lacks its classes."""
        distinct_labels = dict.fromkeys(sample.label for sample in samples)
        labels = {label: index for index, label in enumerate(distinct_labels)}
        members: dict[str | int, list[int]] = defaultdict(list)
        for index, sample in enumerate(samples):
            group_key = sample.group if self.keep_groups and sample.group else index
            members[group_key].append(index)
        if len(members) < len(shares):
            raise InputError(
                f"{folder} has {len(members)} images or groups; the split needs {len(shares)}"
            )
        kinds = np.array([labels[sample.label] for sample in samples])
        rng, groups = np.random.default_rng(self.seed), list(members.values())
        # The jitter lets the seed matter where every group has a size of its own.
        order = np.argsort([-len(group) * rng.uniform(0.5, 1) for group in groups])
        totals = np.bincount(kinds)
        lacking, homes = np.outer(shares, totals), np.empty(len(samples), int)
        empty = list(range(len(shares)))
        for dealt, at in enumerate(order):
            counts = np.bincount(kinds[groups[at]], minlength=len(labels))
            is_last_chance = len(groups) - dealt == len(empty)
            home = empty[0] if is_last_chance else int((lacking @ (counts / totals**2)).argmax())
            homes[groups[at]] = home
            lacking[home] -= counts
            empty = [part for part in empty if part != home]
        return [
            [samples[at] for at in np.flatnonzero(homes == part)] for part in range(len(shares))
        ]


def _parts_by_coco_file(samples: list[Sample]) -> dict[str, list[Sample]]:
    """Follow a split that is given only by files such as `train.json` and `val.json`."""
    parts = defaultdict(list)
    for sample in samples:
        part = part_in_name(sample.mask) if sample.entry and sample.mask else None
        parts[part or ""].append(sample)
    return dict(parts) if "train" in parts and "" not in parts else {}
