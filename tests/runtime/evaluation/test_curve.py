import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgegastro
from edgegastro.datasets.sample import Sample
from edgegastro.evaluation.curve import CURVE_THRESHOLDS
from edgegastro.evaluation.folders import folder_means
from edgegastro.evaluation.operating_points import choose_operating_points
from edgegastro.evaluation.runner import ModelRunner
from edgegastro.evaluation.segmentation import score_segmenter
from edgegastro.models.activations import logit
from edgegastro.models.bundle import open_bundle
from tests.support.commands import run
from tests.support.pictures import save, write_dataset

SIDE = 100


class PlantedSet:
    """Images for which a stand-in network gives a square of chosen place and confidence."""

    def __init__(self):
        self.samples, self.maps, self.inferences = [], [], 0

    def add(self, folder, peak, lesion_side=0, count=1, mark_at=10):
        for _ in range(count):
            name = f"{len(self.samples)}.png"
            image, mask = Path(folder, "images", name), None
            save(image, np.full((SIDE, SIDE, 3), (200, 90, 80), np.uint8))
            if lesion_side:
                truth, mask = np.zeros((SIDE, SIDE), bool), Path(folder, "masks", name)
                truth[10 : 10 + lesion_side, 10 : 10 + lesion_side] = True
                save(mask, truth)
            logits = np.full((SIDE, SIDE), -12, np.float32)
            span = slice(mark_at, mark_at + (lesion_side or 20))
            logits[span, span] = peak
            self.samples.append(Sample(image, mask))
            self.maps.append(logits)
        return self

    def score(self, **options):
        maps = iter(self.maps)

        def infer_frame(frame, view):
            self.inferences += 1
            return next(maps)

        manifest = replace(open_bundle().manifest, threshold=0.5, min_area=0, operating_points={})
        return score_segmenter(ModelRunner(manifest, None, infer_frame), self.samples, **options)


def chosen_logits(planted):
    points = choose_operating_points(planted.score(with_curve=True))
    return {name: round(logit(point.threshold), 1) for name, point in points.items()}


def test_a_mark_elsewhere_is_a_miss_and_sizes_are_scored_apart():
    planted = PlantedSet().add("a", 12, 10, mark_at=60).add("a", 12, 30).add("a", 12, 50)
    scores = planted.add("a", -3, 50).score()
    assert [row.missed for row in scores.per_image] == [True, False, False, True]
    assert (scores.lesion_images_missed, scores.lesion_images_marked) == (0.5, 0.75)
    sizes = {
        name: (size.images, size.lesion_images_missed) for name, size in scores.by_size.items()
    }
    assert sizes == {"small": (1, 1), "medium": (1, 0), "large": (2, 0.5)}
    assert scores.by_size["large"].dice == pytest.approx(0.5, abs=0.03)


def test_the_curve_takes_one_inference_an_image_and_equals_scoring_at_each_threshold():
    planted = PlantedSet().add("a", 3.2, 30).add("a", -2.2, 40).add("a", 5.2, 30, mark_at=30)
    curve = planted.add("clear", 1.2).add("clear", -4.2).score(with_curve=True).curve
    assert planted.inferences == 5
    assert [point.threshold for point in curve] == CURVE_THRESHOLDS
    for point in curve[::4]:
        scores = planted.score(threshold=point.threshold)
        assert vars(point) == pytest.approx({key: getattr(scores, key) for key in vars(point)})


def test_high_is_held_by_the_worst_folder_and_low_by_the_lesions():
    planted = PlantedSet().add("set", 12, 60, count=4).add("set", 3.2, 60)
    planted.add("easy", -11, count=30).add("hard", -11, count=17)
    planted.add("hard", 1.2, count=2).add("hard", -2.8)
    assert chosen_logits(planted) == {"low": 3, "normal": 0, "high": -2.5}


def test_high_is_never_above_normal():
    planted = PlantedSet().add("set", 12, 60).add("clear", 2.2, count=3)
    assert chosen_logits(planted)["high"] == 0


def test_high_stays_near_normal_where_false_marks_cannot_be_counted():
    assert chosen_logits(PlantedSet().add("set", 12, 60))["high"] == -2


def test_tiny_folders_are_pooled():
    big = [("big/x.png", 1.0)] * 27
    assert folder_means([*big, *[("tiny/x.png", 0.0)] * 3]) == [0.9]
    tiny = [(f"tiny{index}/x.png", index % 2) for index in range(20)]
    assert sorted(folder_means(big + tiny)) == [0.5, 1]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), min_size=1, max_size=90))
def test_the_overall_mean_lies_between_the_best_and_the_worst_folder(images):
    means = folder_means((f"{folder}/x.png", value) for folder, value in images)
    assert min(means) - 1e-9 <= np.mean([value for _, value in images]) <= max(means) + 1e-9


def test_the_command_prints_saves_and_draws_the_curve():
    write_dataset("set", 2, side=128)
    options = "--backend", "onnxruntime", "--threshold", 0.31, "--json", "a.json"
    printed = run("evaluate", "set", *options, "--curve", "curve.png").stdout
    assert all(text in printed for text in ("lesion missed", "over 20%", "normal", "0.31"))
    saved = json.loads(Path("a.json").read_text())
    assert (saved["threshold"], len(saved["curve"])) == (0.31, 29)
    assert edgegastro.read_image("curve.png").std() > 10


def test_an_output_under_a_tilde_goes_to_the_home_folder(monkeypatch):
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    write_dataset("set", 1)
    edgegastro.predict("set/images", "~/masks", model="polyp-fast")
    edgegastro.evaluate("set", model="polyp-fast", json_file="~/scores.json")
    assert Path("home/masks/0.png").is_file() and Path("home/scores.json").is_file()
    assert not Path("~").exists()
