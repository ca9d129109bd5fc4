"""Pairing a folder's images with their annotations. A file that does not fit is named."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from edgegastro.datasets import coco, labelme
from edgegastro.datasets.legend import LESION, Format, tidy_name
from edgegastro.datasets.places import (
    IMAGE_FOLDERS,
    LABEL_FOLDERS,
    MASK_FOLDERS,
    PARTS,
    by_stem,
    files_in,
    only_images,
    part_folders,
    part_name,
    plain_name,
    set_folders,
    subfolder,
    subfolders,
    twin_folder,
    with_suffix,
)
from edgegastro.datasets.sample import Sample
from edgegastro.datasets.yolo_folders import yolo_samples
from edgegastro.errors import InputError, first_few
from edgegastro.imaging.stills import SUFFIXES, images_under

MASK_ENDING = re.compile(r"[ _.-](masks?|gt|seg|segmentation|labels?)$", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """A folder's images, each with the files that annotate it, and the format of those."""

    format: Format
    samples: list[Sample]


def find_layout(folder: Path) -> Layout | None:
    """Pair a folder's images with their annotations, or return None if it has none.

    Raises:
        InputError: An image and its annotation do not pair up.
    """
    has_parts = part_folders(folder).keys() & {"train", "test"}  # reading it whole would mix them
    if not (has_parts and subfolder(folder, *IMAGE_FOLDERS)) and (masked := _mask_folders(folder)):
        return Layout("masks", masked)
    if has_parts:
        return None
    files = files_in(folder, *subfolders(folder))
    pictures = with_suffix(files, *SUFFIXES)
    json_files = with_suffix(files, ".json")
    if any(b'"shapes"' in path.read_bytes() for path in json_files):
        return Layout("Labelme", _labelme_samples(json_files, pictures))
    if samples := _coco_samples(folder, json_files):
        return Layout("COCO", samples)
    twin = _twin_of_part(folder, "annotations", "labels")
    files += files_in(twin) if twin else []
    if boxes := by_stem(with_suffix(files, ".xml")):
        if len(boxes) == 1 < len(pictures) and boxes.keys().isdisjoint(by_stem(pictures)):
            raise unread_format(*boxes.values())  # such as CVAT's own, with all images in one file
        return Layout("Pascal VOC", _pairs(pictures, boxes, "Pascal VOC file"))
    if samples := _masks_beside_images(pictures):
        return Layout("masks", samples)
    if samples := yolo_samples(folder):
        return Layout("YOLO", samples)
    if samples := _masks_named_labels(folder):
        return Layout("masks", samples)
    return None


def unread_format(path: Path) -> InputError:
    """Make the error for annotations that no reader knows."""
    return InputError(
        f"{path} is in a format that cannot be read; use masks, or COCO, YOLO, Labelme or "
        "Pascal VOC files, or move it away if it annotates nothing"
    )


def part_in_name(path: Path) -> str | None:
    """Give the part that a file such as `instances_val2017.json` is named for."""
    words = re.findall(r"[a-z]+", path.stem.lower())
    return next((PARTS[word] for word in words if word in PARTS), None)


def _twin_of_part(folder: Path, *names: str) -> Path | None:
    """Find the twin of a folder within `images/`. That folder itself stands for images alone."""
    is_whole = plain_name(folder.absolute()) in IMAGE_FOLDERS
    return None if is_whole else twin_folder(folder, *names)


def _masks_named_labels(folder: Path) -> list[Sample]:
    """Read a folder such as `labels/` that holds pictures, and so masks."""
    image_folder = subfolder(folder, *IMAGE_FOLDERS)
    twin = (
        subfolder(folder, *LABEL_FOLDERS) if image_folder else _twin_of_part(folder, *LABEL_FOLDERS)
    )
    if twin and with_suffix(files_in(twin), *SUFFIXES):
        return _masked(only_images(image_folder or folder), twin)
    return []


def _mask_folders(folder: Path) -> list[Sample]:
    if twin := _twin_of_part(folder, *MASK_FOLDERS):
        return _masked(only_images(folder), twin)
    if mask_folder := subfolder(folder, *MASK_FOLDERS):
        if (image_folder := subfolder(folder, *IMAGE_FOLDERS)) is None:
            raise InputError(f"{mask_folder} needs a folder images/ beside it")
        has_boxes_alone = not files_in(mask_folder) and subfolder(folder, "annotations")
        return [] if has_boxes_alone else _masked(only_images(image_folder), mask_folder)
    # PolypGen has images_C1/ and masks_C1/.
    ends: dict[str, dict[str, Path]] = {"image": {}, "mask": {}}
    for path in subfolders(folder):
        if match := re.fullmatch(r"(image|mask)s?[ _-](.+)", path.name.lower()):
            ends[match[1]][match[2]] = path
    if ends["mask"] and (alone := ends["image"].keys() ^ ends["mask"].keys()):
        end = min(alone)
        raise InputError(f"{folder} needs both of the folders images_{end}/ and masks_{end}/")
    if parts := sorted(ends["mask"].keys() & PARTS.keys()):
        raise InputError(
            f"{folder} holds the parts {first_few(parts)}; "
            f"move them to {parts[0]}/images/, {parts[0]}/masks/ and so on"
        )
    return [
        sample
        for end, mask_folder in ends["mask"].items()
        for sample in _masked(only_images(ends["image"][end]), mask_folder)
    ]


def _masked(pictures: list[Path], mask_folder: Path) -> list[Sample]:
    stems, inner = {path.stem for path in pictures}, subfolders(mask_folder)
    if inner and not with_suffix(files_in(mask_folder), *SUFFIXES):
        by_class = [
            (tidy_name(place.name), stem, path)
            for place in inner
            if files_in(place)
            for stem, path in _by_image_stem(only_images(place), stems).items()
        ]
        return _class_mask_samples(pictures, by_class)
    masks = _by_image_stem(only_images(mask_folder), stems)
    if stems.isdisjoint(masks):  # EDD2020 names its masks <image>_<class>
        pieces = [(*path.stem.rpartition("_"), path) for path in masks.values()]
        if all(stem in stems for stem, _, _, _ in pieces):
            by_class = [
                (LESION if name.isdigit() else tidy_name(name), stem, path)
                for stem, _, name, path in pieces
            ]
            return _class_mask_samples(pictures, by_class)
    return _pairs(pictures, masks, "mask")


def _by_image_stem(masks: Sequence[Path], stems: set[str]) -> dict[str, Path]:
    """Index masks by their images' names, which they may have an ending such as `_mask` after."""
    found: dict[str, Path] = {}
    for stem, path in by_stem(masks).items():
        if (
            found.setdefault(key := stem if stem in stems else MASK_ENDING.sub("", stem), path)
            != path
        ):
            raise InputError(f"{found[key]} and {path} are masks of one image; keep one")
    return found


def _class_mask_samples(pictures: list[Path], masks: list[tuple[str, str, Path]]) -> list[Sample]:
    of_image = defaultdict(list)
    for name, stem, path in masks:
        of_image[stem].append((name, path))
    firsts = {stem: named[0][1] for stem, named in of_image.items()}
    return [
        Sample(sample.image, sample.mask, class_masks=tuple(of_image[sample.image.stem]))
        for sample in _pairs(pictures, firsts, "mask")
    ]


def _masks_beside_images(pictures: list[Path]) -> list[Sample]:
    masks = [path for path in pictures if MASK_ENDING.search(path.stem)]
    images = [path for path in pictures if not MASK_ENDING.search(path.stem)]
    stems = {path.stem for path in images}
    if not any(MASK_ENDING.sub("", path.stem) in stems for path in masks):
        return []
    return _pairs(images, _by_image_stem(masks, stems), "mask")


def _pairs(pictures: list[Path], annotations: dict[str, Path], kind: str) -> list[Sample]:
    images = by_stem(pictures)
    problems = [
        f"no {lacking} of the same name for {first_few(unpaired, 20)}"
        for own, other, lacking in ((images, annotations, kind), (annotations, images, "image"))
        if (unpaired := [path for stem, path in own.items() if stem not in other])
    ]
    if problems:
        raise InputError("; ".join(problems))
    return [Sample(path, annotations[stem]) for stem, path in images.items()]


def _labelme_samples(json_files: list[Path], images: list[Path]) -> list[Sample]:
    samples = [
        Sample(labelme.image_file(path, labelme.read_annotation(path)) or path, path)
        for path in json_files
    ]
    used = {sample.image.resolve().with_suffix("") for sample in samples}
    _check_all_annotated(
        [path for path in images if path.resolve().with_suffix("") not in used], "Labelme file"
    )
    return samples


def _check_all_annotated(bare: list[Path], kind: str) -> None:
    if bare:
        raise InputError(
            f"no {kind} for {first_few(bare, 20)}; annotate them, "
            "or move those without a lesion to a folder for `lesion_free`"
        )


def _coco_samples(folder: Path, json_files: list[Path]) -> list[Sample]:
    own = [path for path in json_files if _is_coco(path)]
    files = own or _coco_files_above(folder)
    if not files:
        return []
    pictures = images_under(subfolder(folder, *IMAGE_FOLDERS) or folder)
    by_name = defaultdict(list)
    for path in pictures:
        by_name[path.name.casefold()].append(path)
    samples: dict[Path, Sample] = {}
    for file in files:
        images = {name: _best_match(name, by_name) for name in coco.read_index(file).images}
        missing = [name for name, image in images.items() if image is None]
        if missing and (own or part_in_name(file)):  # else the file may cover other folders too
            raise InputError(f"{file} lists {first_few(missing)}, but {folder} has no such image")
        for name, image in images.items():
            if image in samples:
                raise InputError(f"{samples[image].mask} and {file} both list {image}; keep one")
            if image:
                samples[image] = Sample(image, file, entry=name)
    _check_all_annotated([path for path in pictures if path not in samples], f"entry in {files[0]}")
    return [samples[path] for path in pictures]


def _coco_files_above(folder: Path) -> list[Path]:
    """Find the COCO files of a folder such as `train2017` or `images/train` in its set."""
    if not (above := set_folders(folder)[1:]):
        return []
    places = [place for place in (above[-1], subfolder(above[-1], "annotations")) if place]
    part = part_name(folder.absolute())
    json_files = with_suffix(files_in(*places), ".json")
    files = [path for path in json_files if part_in_name(path) in (None, part) and _is_coco(path)]
    return [path for path in files if part_in_name(path)] or files


def _is_coco(path: Path) -> bool:
    content = path.read_bytes()
    is_other_task = path.name.startswith(("captions_", "person_keypoints_", "labels_"))
    return b'"images"' in content and b'"annotations"' in content and not is_other_task


def _best_match(file_name: str, by_name: dict[str, list[Path]]) -> Path | None:
    """Find an image by its name, and among several of that name by the folders before it."""
    stated = PureWindowsPath(file_name.casefold()).parts
    candidates = by_name.get(stated[-1], []) if stated else []
    for depth in range(2, len(stated) + 1):
        if len(candidates) > 1:
            end = stated[-depth:]
            candidates = [p for p in candidates if Path(str(p).casefold()).parts[-depth:] == end]
    if len(candidates) > 1:
        raise InputError(f"{candidates[0]} and {candidates[1]} share a name; rename one")
    return candidates[0] if candidates else None
