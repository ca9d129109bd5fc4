from pathlib import Path

import pytest
import torch

from edgegastro import InputError, ModelError, OutputError
from edgegastro.models.manifest import Network
from edgegastro.networks import build_network, load_network
from edgegastro.training import train
from edgegastro.training.distillation import Distillation
from edgegastro.training.recipe import load_recipe
from tests.support.commands import run
from tests.support.recipes import variation


@pytest.mark.slow
def test_a_student_learns_what_only_its_teacher_knows(tiny, trained):
    recipe = variation(tiny, entropy_weight=0, iou_weight=0, seed=5)
    student = train(recipe, tiny / "set", "student", teacher=trained.folder).manifest.provenance
    assert student["validation"]["dice"] > 0.7
    assert student["teachers"][0]["sha256"] == trained.sha256


@pytest.mark.slow
def test_a_transformer_teaches_and_leaves_nothing_in_the_student(tiny, trained):
    text = Path(variation(tiny, epochs=1)).read_text()
    Path("vit.toml").write_text(
        text.replace('"mobilenetv3_small_050"', '"test_vit"\narchitecture = "vit"')
    )
    train("vit.toml", tiny / "set", "teacher")
    done = run(
        "train", "changed.toml", "--data", tiny / "set", "--teacher", "teacher", "--out", "s"
    )
    assert "Saved in" in done.stdout
    student = train("changed.toml", tiny / "set", "s", teacher="teacher")
    assert load_network(student).state_dict().keys() == load_network(trained).state_dict().keys()
    for other in ((), trained.folder, ["teacher", trained.folder]):
        with pytest.raises(OutputError, match="another `teacher`"):
            train("changed.toml", tiny / "set", "s", teacher=other)


def test_the_teacher_outlines_what_a_box_leaves_open(tiny, trained):
    recipe = load_recipe(tiny / "recipe.toml", teacher_weight=0, feature_weight=0)
    network, pictures = load_network(trained), torch.randint(256, (2, 64, 64, 3)).byte()
    loss = Distillation([trained], network, recipe).loss
    with torch.no_grad():
        outline = torch.nn.functional.interpolate(
            network(pictures.flip(1, 2)).flip(2, 3), 32, mode="bilinear"
        ).sigmoid()
    none, whole = torch.zeros_like(outline), torch.ones_like(outline)
    boxed, outlined, ignored = (
        loss(network, pictures, torch.cat(channels, 1))
        for channels in ([none, whole, none], [outline, outline, none], [none, whole, whole])
    )
    torch.testing.assert_close(boxed, outlined)
    assert boxed > 0 and ignored == 0


def test_a_student_may_be_smaller_shallower_and_narrower_than_its_teacher(tiny, trained):
    recipe = Path(variation(tiny, epochs=6, input_size=[32, 64]))
    recipe.write_text(recipe.read_text() + "\noptions = { max_depth = 1, max_expansion = 3 }")
    student = train(recipe, tiny / "set", "student", init=trained.folder, teacher=trained.folder)
    assert student.manifest.input_size == (32, 64)
    small, large = (load_network(one).state_dict() for one in (student, trained))
    assert small.keys() < large.keys()
    assert any(small[key].numel() < large[key].numel() for key in small)
    assert student.manifest.provenance["validation"]["dice"] > 0.6
    with pytest.raises(InputError, match="different input sizes"):
        train(recipe, tiny / "set", "run", teacher=[trained.folder, "student"])


def test_a_bundle_teaches_what_its_run_would(tiny, trained, exported):
    recipe = load_recipe(tiny / "recipe.toml")
    network, pictures = load_network(trained), torch.randint(256, (2, 64, 64, 3)).byte()
    losses = [
        Distillation([teacher], network, recipe).loss(network, pictures, torch.zeros(2, 3, 32, 32))
        for teacher in (trained, exported)
    ]
    torch.testing.assert_close(*losses, rtol=0.02, atol=0)


def test_a_teacher_that_does_not_fit_is_refused(tiny):
    with pytest.raises(InputError, match="another task"):
        train(tiny / "recipe.toml", tiny / "set", "run", teacher="colorectal-tissue")
    assert not Path("run").exists()


def test_vit_takes_only_a_plain_transformer():
    with pytest.raises(ModelError, match="resnet18"):
        build_network(Network("vit", "resnet18"), (64, 64))
