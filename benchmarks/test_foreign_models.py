"""`import`, `predict` and `evaluate` with an imported model, small and at ten times the size."""

import resource
import time

import pytest

import edgegastro
from benchmarks.foreign_models import write_dataset, write_segmenter
from benchmarks.timing import megabytes_while
from edgegastro_export import import_model
from tests.support.commands import COMMAND


@pytest.fixture
def measure(note):
    """Notes the CPU time of a call in this process, and the time and memory of its command."""

    def children_seconds():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def run(title, call, *arguments):
        start = time.process_time()
        result = call()
        in_python, start = time.process_time() - start, children_seconds()
        peak = max(megabytes_while([*COMMAND, *map(str, arguments)]))
        note(
            f"{arguments[0]}, {title}: {in_python:.2f} s in Python; "
            f"{children_seconds() - start:.2f} s and {peak:.0f} MB as a command"
        )
        return result

    return run


@pytest.mark.parametrize("extra_megabytes", [0, 90])
def test_import(measure, tmp_path, extra_megabytes):
    model = write_segmenter(tmp_path / "model.onnx", 3, extra_megabytes)
    title = f"{model.stat().st_size / 1e6:.0f} MB"
    arguments = "import", model, "--out", tmp_path / "b"
    measure(title, lambda: import_model(model, tmp_path / "a"), *arguments)


@pytest.mark.parametrize(
    ("images", "pixels", "classes"), [(4, 1, 3), (40, 1, 3), (4, 10, 3), (4, 1, 30)]
)
def test_predict_and_evaluate(measure, data, tmp_path, images, pixels, classes):
    folder, model = write_dataset(data, tmp_path / "set", images, pixels**0.5), tmp_path / "bundle"
    import_model(write_segmenter(tmp_path / "model.onnx", classes), model)
    title = f"{images} images of {pixels / 4} megapixels, {classes} classes"
    measure(
        title,
        lambda: edgegastro.predict(folder / "images", tmp_path / "a", model=model),
        *("predict", folder / "images", "--model", model, "--out", tmp_path / "b"),
    )
    arguments = "evaluate", folder, "--model", model
    scores = measure(title, lambda: edgegastro.evaluate(folder, model=model), *arguments)
    assert scores.classes.found
