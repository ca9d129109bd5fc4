import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import edgegastro
from edgegastro import Classifier, InputError
from edgegastro.evaluation.classification import PatchScore, summarise
from edgegastro.imaging.synthetic import render_mucosa, render_tissue
from edgegastro.models.bundle import open_bundle
from edgegastro.networks import load_network
from edgegastro.training import train
from edgegastro.training.heads import best_temperature, unknown_limit
from edgegastro.training.unfolding import network_from_onnx
from tests.support.pictures import flat, save
from tests.support.tissue import GLASS, NUCLEI, two_sections, write_classes, write_slide

RECIPE = """
base = "histology"
frozen_encoder = true
glass_class = "glass"
epochs = 1
test_share = 0.0
"""


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    """A run on three slides, of which only the last has glass and a class of its own."""
    folder = tmp_path_factory.mktemp("frozen")
    write_classes(folder / "set", 12), write_classes(folder / "set", 4, {"rare": 0.25})
    for index in range(4):
        save(folder / f"set/glass/{index}.png", flat(np.add(GLASS, index), (48, 48)))
        save(folder / f"photos/{index}.png", render_mucosa((64, 64), [], index))
    rows = [
        f"{path.parent.name}/{path.name},{int(path.stem) % 3 if path.parent.name in NUCLEI else 2}"
        for path in folder.glob("set/*/*.png")
    ]
    (folder / "set/groups.csv").write_text("\n".join(["image,group", *rows]))
    (folder / "a.toml").write_text(RECIPE)
    options = {"init": "colorectal-tissue", "photos": folder / "photos", "mpp": 0.5}
    with pytest.MonkeyPatch.context() as quick:
        quick.setattr("edgegastro.training.heads.STEPS", 100)
        return train(folder / "a.toml", folder / "set", folder / "run", **options)


def test_a_left_out_slide_teaches_its_own_fold_nothing(frozen):
    report = json.loads((frozen.folder / "left-out.json").read_text())
    assert [(fold["slides"], fold["images"]) for fold in report["folds"]] == [
        (["0"], 8),
        (["1"], 8),
        (["2"], 16),
    ]
    assert frozen.manifest.name == "colorectal-tissue-tuned"
    recalls = {name: table["recall"] for name, table in report["per_class"].items()}
    assert recalls["rare"] == 0 and min(recalls["glass"], recalls["dense"]) > 0.9
    final = edgegastro.evaluate(frozen.folder.parent / "set", model=frozen.folder)
    assert final.per_class["rare"]["recall"] > 0.7


def test_unknown_reaches_every_output_of_a_slide(frozen):
    picture = two_sections().copy()
    picture[96:288, 288:480] = cv2.GaussianBlur(picture[96:288, 48:240], (0, 0), 3)
    slide = write_slide("a.tif", picture)
    summary = edgegastro.classify_slides(slide, "out", model=frozen.folder).summaries[slide]
    unknown = summary["classes"]["unknown"]
    assert 8 <= unknown <= 16 and summary["classes"]["dense"] >= 16
    assert Path("out/a.csv").read_text().count(",unknown,") == unknown
    assert Path("out/a.geojson").read_text().count('"name":"unknown"') == unknown
    assert f"{unknown / 32:.0%} of the tissue is unlike" in Path("out/a.html").read_text()


def test_explain_says_that_a_patch_is_unknown(frozen, monkeypatch):
    headings = []
    monkeypatch.setattr(
        "edgegastro.workflows.explain.draw_sheet", lambda text, _: headings.append(text) or b""
    )
    edgegastro.explain(frozen.folder.parent / "photos/0.png", frozen.folder, "out")
    assert "the patch is unknown" in headings[0]


def test_a_frozen_encoder_refuses_several_processes():
    Path("a.toml").write_text(RECIPE)
    with pytest.raises(InputError, match="one process"):
        train("a.toml", "absent", "run", devices=2)


def test_a_frozen_encoder_stays_as_it_was(frozen):
    picture = torch.from_numpy(render_tissue((128, 128), 0.3)[None])
    before, after = network_from_onnx(open_bundle("colorectal-tissue")), load_network(frozen)
    assert torch.allclose(before.encoder(picture), after.encoder(picture), atol=0.02)


@pytest.mark.slow
def test_the_bundled_classifier_can_be_fine_tuned_whole():
    train("histology", write_classes("set", 6), "run", init="colorectal-tissue", epochs=1)
    with Classifier("run") as tuned:
        assert tuned.bundle.manifest.network.architecture == "texture"
        assert tuned(flat((0, 200, 0))).label in tuned.classes == ["dense", "sparse"]


def test_a_frozen_encoder_needs_the_texture_network(histology):
    Path("a.toml").write_text("frozen_encoder = true" + (histology / "plain.toml").read_text())
    with pytest.raises(InputError, match="texture"):
        train("a.toml", histology / "set", "run")


def test_the_temperature_undoes_overconfidence():
    torch.manual_seed(0)
    logits = 2 * torch.randn(5000, 4)
    labels = torch.multinomial(logits.softmax(1), 1)[:, 0]
    temperature = best_temperature(3 * logits, labels)

    def error(scaled):
        pairs = zip(labels, scaled.softmax(1).tolist(), strict=True)
        return summarise(list("abcd"), [PatchScore("", "abcd"[c], p) for c, p in pairs])

    assert temperature == pytest.approx(3, rel=0.06)
    assert error(3 * logits / temperature).calibration_error < 0.02
    assert error(3 * logits).calibration_error > 0.15


@pytest.mark.parametrize("centre", [-3, 2, 9])
def test_the_limit_spares_real_patches(centre):
    torch.manual_seed(0)
    familiarity = centre + 2 * torch.randn(1000)
    limit = unknown_limit(familiarity)
    assert limit <= 0 and (familiarity < limit).float().mean() <= 0.01
