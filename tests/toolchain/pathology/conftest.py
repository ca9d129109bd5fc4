import pytest

from tests.support.tissue import write_classes

RECIPE = """
base = "histology"
input_size = [64, 64]
pretrained = false
epochs = 14
validate_every = 7
batch_size = 8
learning_rate = 2e-3
encoder_learning_rate = 2e-3
normalise_stain = {}
[network]
encoder = "test_resnet"
options = {{ width = 32, depth = 1, heads = 2 }}
"""


@pytest.fixture(scope="session")
def histology(tmp_path_factory):
    """A folder with set/, plain.toml and stain.toml."""
    folder = tmp_path_factory.mktemp("histology")
    write_classes(folder / "set", 40)
    for name, value in (("plain", "false"), ("stain", "true")):
        (folder / f"{name}.toml").write_text(RECIPE.format(value))
    return folder


@pytest.fixture(scope="session")
def classifier_run(histology):
    from edgegastro.training import train

    return train(histology / "stain.toml", histology / "set", histology / "run", mpp=0.5)


@pytest.fixture(scope="session")
def classifier(classifier_run, histology):
    from edgegastro_export import export

    return export(classifier_run.folder, histology / "bundle", precisions=["fp16", "int8"]).folder
