import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import edgegastro
from edgegastro.models.bundle import open_bundle
from edgegastro.models.references import reference_logits, reference_picture
from edgegastro.training import train
from edgegastro.training.losses import segmentation_loss
from edgegastro.training.recipe import load_recipe
from edgegastro.training.unfolding import network_from_onnx, restore_batch_norms
from tests.support.commands import run

pytestmark = pytest.mark.slow


def test_a_bundle_s_network_computes_the_same_in_training_as_in_inference():
    bundle = open_bundle("polyp")
    references = bundle.manifest.references
    pictures = torch.tensor(np.stack([reference_picture(bundle, one) for one in references]))
    expected = np.stack([reference_logits(bundle, one) for one in references])
    network = network_from_onnx(bundle)
    restore_batch_norms(network, pictures)
    for training in (False, True):
        with torch.no_grad():
            logits = network.train(training)(pictures)[:, 0].numpy()
        assert np.abs(logits - expected).mean() < 0.1


def test_weights_that_cannot_be_read_back_are_refused(stored_by_0_1_0):
    with pytest.raises(edgegastro.ModelError, match="use its training run"):
        network_from_onnx(open_bundle("classifier"))


@pytest.mark.parametrize("recipe", ["lite", "histology"])
@pytest.mark.parametrize("kind", [str, Path])
def test_a_hybrid_s_bundle_is_refused_before_any_data_is_read(recipe, kind, stored_by_0_1_0):
    with pytest.raises(edgegastro.ModelError, match="give `init` its training run"):
        train(recipe, "absent", "run", init=kind("classifier"))


def test_a_segmenter_cannot_start_a_classifier():
    with pytest.raises(edgegastro.InputError, match="model for segmentation"):
        train("histology", "absent", "run", init=Path("polyp"))


def test_a_built_in_recipe_takes_its_network_from_the_bundle(tiny, exported):
    run(
        "train",
        "lite",
        "--init",
        exported.folder,
        "--data",
        tiny / "set",
        "--epochs",
        1,
        "--out",
        "r",
    )
    tuned = open_bundle("r").manifest
    assert (tuned.network, tuned.input_size) == (exported.manifest.network, (64, 64))
    assert tuned.name == f"{exported.manifest.name}-tuned"
    assert tuned.provenance["validation"]["dice"] > 0.78


def test_one_epoch_on_twenty_images_does_not_undo_the_bundled_model(data):
    for kind in ("images", "masks"):
        Path("ours", kind).mkdir(parents=True)
        for path in sorted((data / "neopolyp/val" / kind).iterdir())[:20]:
            shutil.copy(path, Path("ours", kind))
    train("lite", "ours", "tuned", init="polyp", epochs=1)
    before, after = (
        edgegastro.evaluate(data / "kvasir-seg/val", model=model) for model in ("polyp", "tuned")
    )
    assert after.dice > before.dice - 0.01


def test_the_peak_loss_counts_a_small_miss_and_a_small_false_mark():
    recipe = load_recipe("lite", entropy_weight=0, iou_weight=0, peak_weight=1)
    masks, right = torch.zeros(1, 3, 64, 64), torch.full((1, 1, 32, 32), -7.0)
    masks[:, :2, 8:16, 8:16], right[..., 4:8, 4:8] = 1, 6
    missed, false_mark, loose = torch.full_like(right, -7), right.clone(), right.clone()
    false_mark[..., 20:23, 20:23] = loose[..., 2:10, 2:10] = 6
    losses = [
        segmentation_loss({"main": x}, masks, recipe) for x in (right, loose, missed, false_mark)
    ]
    assert losses[0] == losses[1] < 0.1 and min(losses[2:]) > 5
