"""Patches in a folder for each class."""

from pathlib import Path

from edgegastro.datasets.places import PARTS, subfolders, with_suffix
from edgegastro.datasets.sample import Sample
from edgegastro.datasets.tables import with_required_groups
from edgegastro.errors import InputError, first_few
from edgegastro.imaging.stills import SUFFIXES, images_under, visible_entries


def class_samples(folder: Path) -> list[Sample]:
    """List the patches in a folder that has a subfolder for each class.

    A lone wrapping folder, and GasHisSDB's folders by patch size, are looked through.

    Returns:
        The patches, with their slides as groups if a `groups.csv` gives them.

    Raises:
        InputError: An image is in no class, or the folder is already split into parts.
    """
    samples = [
        Sample(image, label=place.name)
        for place in _class_folders(folder)
        for image in images_under(place)
    ]
    # The table of a part such as train/ may stand beside it, and cover the other parts too.
    table_folders = [folder, folder.resolve().parent] if _is_part(folder) else [folder]
    return with_required_groups(samples, table_folders)


def _is_part(folder: Path) -> bool:
    return folder.name.lower() in PARTS


def _class_folders(folder: Path) -> list[Path]:
    inner = subfolders(folder)
    if loose := [path.name for path in _own_images(folder)]:
        raise InputError(
            f"{folder} needs a folder for each class; these images are in none: {first_few(loose)}"
        )
    if not inner:
        raise InputError(f"{folder} needs a folder of images for each class")
    if parts := [path.name for path in inner if _is_part(path)]:
        raise InputError(f"{folder} is split already; name one of its parts ({first_few(parts)})")
    are_sizes = all(path.name.isdigit() and int(path.name) >= 32 for path in inner)
    if (are_sizes or len(inner) == 1) and not any(map(_own_images, inner)):
        return [place for path in inner for place in _class_folders(path)]
    return inner


def _own_images(folder: Path) -> list[Path]:
    return with_suffix(visible_entries(folder), *SUFFIXES)
