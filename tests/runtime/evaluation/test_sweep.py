from dataclasses import replace

import cv2
import numpy as np
import pytest

from edgegastro.datasets.truth import Truth
from edgegastro.evaluation.curve import CURVE_THRESHOLDS
from edgegastro.evaluation.ignored import without_ignored_marks
from edgegastro.evaluation.sweep import sweep_thresholds
from edgegastro.imaging.field_of_view import FieldOfView
from edgegastro.models.detection import LogitMap
from edgegastro.models.manifest import STRETCHED, Detector, Manifest

SIDE, THRESHOLDS = 128, CURVE_THRESHOLDS[2::4]
MODEL = Manifest(
    name="m", task="", classes=["a", "b"], input_size=(64, 64), preprocessing=STRETCHED
)


def smooth_maps(count, rng):
    coarse = rng.normal(0, 4, (count, 4, 4)).astype(np.float32)
    return np.stack([cv2.resize(one, (64, 64), interpolation=cv2.INTER_CUBIC) for one in coarse])


def swept_and_read_one_by_one(output, manifest, ignored_rows=0):
    lesion, ignore = np.zeros((2, SIDE, SIDE), bool)
    lesion[40:100, 20:90], ignore[:ignored_rows] = True, True
    truth = Truth({"a": lesion}, {}, ignore)
    logit_map = LogitMap([output], FieldOfView.whole((SIDE, SIDE)), SIDE, SIDE, manifest)
    expected = []
    for threshold in THRESHOLDS:
        result = without_ignored_marks(logit_map.result_at(threshold), truth)
        mask = result.mask & ~ignore
        expected.append((bool(result.lesions), mask.sum(), (mask & lesion).sum()))
    overlaps = sweep_thresholds(logit_map, truth, THRESHOLDS, exact=[0.5])
    assert len(set(expected)) > 2 and overlaps[0.5] == expected[THRESHOLDS.index(0.5)]
    return np.array([overlaps[threshold] for threshold in THRESHOLDS]), np.array(expected)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("prototypes", [0, 2])
def test_a_detector_s_sweep_equals_reading_it_at_each_threshold(seed, prototypes):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 0.7, (2, 30))
    table = [corners, corners + 0.3, rng.normal(-1, 4, (2 + prototypes, 30))]
    output = np.concatenate([*map(np.ravel, table), smooth_maps(2, rng)[:prototypes].ravel()])
    detector = Detector(30, 0.4, max_lesions=12, prototypes=(2, 64, 64) if prototypes else None)
    manifest = replace(MODEL, detector=detector)
    swept, expected = swept_and_read_one_by_one(output.astype(np.float32), manifest, 30)
    assert (swept == expected).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "fields",
    [
        {"classes": ["a", "background", "b"]},
        {"classes": ["background", "a", "b"], "overlapping": True},
        {"has_lesion_map": True},
        {"has_lesion_map": True, "overlapping": True},
    ],
)
def test_merged_classes_cover_the_pixels_of_the_separate_ones(seed, fields):
    maps = smooth_maps(3, np.random.default_rng(seed))
    swept, expected = swept_and_read_one_by_one(maps, replace(MODEL, **fields))
    assert (swept[:, 0] == expected[:, 0]).all()
    assert swept == pytest.approx(expected, rel=0.01, abs=5)
