"""Augmentations that move a picture and its mask together. Masks are uint8, 0 to 255."""

import cv2
import numpy as np
from numpy.random import Generator

from edgegastro.aliases import Array, Size


def random_camera(picture: Array, mask: Array, size: Size, rng: Generator) -> tuple[Array, Array]:
    """Flip, turn, zoom and shift, giving both at `size`."""
    angle = 90 * rng.integers(4) + (rng.uniform(-45, 45) if rng.random() < 0.5 else 0)
    zoom = np.exp(rng.uniform(np.log(0.6), np.log(1.5))) if rng.random() < 0.75 else 1
    stretch = np.exp(rng.uniform(-0.15, 0.15, 2)) * (rng.choice([-1, 1]), 1)
    source = np.array(picture.shape[1::-1])
    turn = cv2.getRotationMatrix2D((0, 0), float(angle), float(zoom))[:, :2]
    linear = np.diag(size) @ turn @ np.diag(stretch / source)
    centre = (np.array(size) - 1) / 2 + rng.normal(0, 0.02 + 0.2 * abs(zoom - 1), 2) * size
    matrix = np.column_stack([linear, centre - linear @ ((source - 1) / 2)])
    border = cv2.BORDER_REFLECT if rng.random() < 0.4 else cv2.BORDER_CONSTANT
    return (
        cv2.warpAffine(picture, matrix, size, borderMode=border),
        cv2.warpAffine(mask, matrix, size, borderMode=border),
    )


def random_aperture(picture: Array, mask: Array, rng: Generator) -> tuple[Array, Array]:
    """Black out the corners, as a round or an octagonal field of view does."""
    rows, columns = mask.shape
    y = np.abs(np.linspace(-1, 1, rows, dtype=np.float32))[:, None]
    x = np.abs(np.linspace(-1, 1, columns, dtype=np.float32))
    if rng.random() < 0.5:
        inside = x + y < rng.uniform(1.45, 1.85)
    else:
        inside = x * x + y * y < rng.uniform(1.0, 1.7)
    return cv2.copyTo(picture, inside.view(np.uint8)), mask * inside


def lesion_free_crop(picture: Array, mask: Array, rng: Generator) -> Array | None:
    """A large window that misses the lesions: folds and lumen from the same camera."""
    rows, columns = mask.shape
    lesion_area = cv2.integral(cv2.dilate(mask, np.ones((9, 9), np.uint8)) // 128)
    for share in np.linspace(0.8, 0.35, 60):
        height, width = (int(side * share * rng.uniform(0.8, 1.2)) for side in mask.shape)
        y0, x0 = rng.integers(rows - height + 1), rng.integers(columns - width + 1)
        y1, x1 = y0 + height, x0 + width
        covered = (
            lesion_area[y1, x1] - lesion_area[y0, x1] - lesion_area[y1, x0] + lesion_area[y0, x0]
        )
        if not covered and picture[y0:y1:4, x0:x1:4, 0].mean() > 50:
            return picture[y0:y1, x0:x1]
    return None


def paste_lesion(
    picture: Array, mask: Array, donor: Array, donor_mask: Array, rng: Generator
) -> tuple[Array, Array]:
    """Blend a donor's lesion and its surroundings in, so that the camera does not tell the label.

    One time in four the patch comes from beside the lesion, so that a seam does not tell it either.
    """
    x, y, width, height = cv2.boundingRect(donor_mask)
    if not width:
        return picture, mask
    size = mask.shape[1], mask.shape[0]
    zoom = min(1.2, rng.uniform(0.12, 0.55) * min(size) / max(width, height))
    centre = x + width / 2, y + height / 2
    matrix: Array = cv2.getRotationMatrix2D(centre, rng.uniform(0, 360), zoom)
    matrix[:, 2] += rng.uniform(0.25, 0.75, 2) * size - centre
    lesion = cv2.warpAffine(donor_mask, matrix, size)
    reach = max(1, int(0.18 * zoom * max(width, height))) | 1
    weight = cv2.blur(cv2.dilate(lesion, np.ones((2 * reach,) * 2, np.uint8)), (reach, reach))
    if rng.random() < 0.25 and (clear := lesion_free_crop(donor, donor_mask, rng)) is not None:
        patch, lesion = cv2.resize(clear, size), np.zeros_like(lesion)
    else:
        patch = cv2.warpAffine(donor, matrix, size, borderMode=cv2.BORDER_REFLECT)
    here, there = (np.array(cv2.mean(image, weight)[:3]) + 8 for image in (picture, patch))
    if here.max() < 60:  # nobody could see a lesion in the dark
        return picture, mask
    patch = cv2.transform(patch, np.diag(here / there))
    share = weight.astype(np.float32) / 255
    kept = (mask * (1 - share)).astype(np.uint8)
    return cv2.blendLinear(patch, picture, share, 1 - share), np.maximum(kept, lesion)
