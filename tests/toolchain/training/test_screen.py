from pathlib import Path

import cv2
import numpy as np
import pytest

import edgegastro
from edgegastro.errors import InputError, ModelError
from edgegastro.training import train
from edgegastro.training.recipe import load_recipe
from edgegastro.training.screens import lettering
from edgegastro.training.screens import task as screen_task
from edgegastro.training.screens.stills import TISSUE, label_still
from edgegastro.training.screens.written_patches import WRITING
from edgegastro_export import export
from tests.support.pictures import room, save, screen, write_dataset


@pytest.fixture
def folders(monkeypatch):
    monkeypatch.setattr(lettering, "LINES", 20)
    monkeypatch.setattr(screen_task, "VALIDATION_EXAMPLES", 8)
    for seed in range(12):
        save(f"photos/{seed}.png", room((96, 80), seed))
    return write_dataset("tissue", 24), Path("photos")


def test_a_real_screen_is_labelled_without_its_position_guide():
    picture = screen()
    picture[220:, 60:260] = 40, 180, 140
    label = label_still(picture).label
    assert (label[10:80, 100:220] == TISSUE).all()
    assert not label[92:, 28:100].any() and not label[:, :70].any()


@pytest.mark.parametrize("recipe", ["screen", "screen-writing"])
def test_examples_vary_and_depend_on_their_key_alone(folders, recipe):
    samples = screen_task.tissue_samples(folders[0]) + screen_task.photo_samples(folders[1])
    composer = screen_task.make_composer(load_recipe(recipe), samples, 20)
    examples = screen_task.ComposedExamples(composer, 0, 200)
    drawn = [examples[0, index] for index in range(200)]
    assert all((sure <= possible).all() for _, (sure, possible) in drawn)
    assert 0.3 < np.mean([sure.any() for _, (sure, _) in drawn]) < 0.8
    assert np.array_equal(examples[0, 7][0], drawn[7][0])
    assert not np.array_equal(examples[1, 7][0], drawn[7][0])


def test_most_of_what_is_labelled_as_writing_is_short(folders):
    samples = screen_task.tissue_samples(folders[0])
    composer = screen_task.make_composer(load_recipe("screen-writing"), samples, 20)
    labels = (composer.compose(np.random.default_rng(seed))[1] for seed in range(100))
    widths, heights = np.vstack(
        [cv2.connectedComponentsWithStats(np.uint8(one == WRITING))[2][1:, 2:4] for one in labels]
    ).T
    assert np.mean(widths < 3 * heights) > 0.5
    assert (widths < heights).any()  # a narrow "47" is writing too


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["screen", "screen-writing"])
def test_it_trains_and_exports_as_any_model(folders, recipe):
    Path("short.toml").write_text(
        f'base = "{recipe}"\npretrained = false\nexamples_per_epoch = 192\nbatch_size = 8\n'
    )
    losses = []
    run = train(
        "short.toml", folders[0], "run", photos=folders[1], epochs=3,
        report=lambda row: losses.append(row["loss"]),
    )  # fmt: skip
    assert losses[-1] < losses[0]
    bundle = export(run.folder, "bundle", precisions=["fp16"])
    assert bundle.manifest.task == "screen" and "fp16" in bundle.manifest.variants
    with pytest.raises(ModelError, match="screen"):
        edgegastro.Stream("bundle")


def test_photographs_are_needed_and_are_for_screen_models_alone(folders):
    with pytest.raises(InputError, match="name `photos`"):
        train("screen", folders[0], "run")
    with pytest.raises(InputError, match="`photos` is for"):
        train("lite", folders[0], "run", photos=folders[1])
