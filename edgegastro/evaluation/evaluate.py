"""`evaluate`: a model's scores on a data set."""

from collections.abc import Sequence
from pathlib import Path

from edgegastro.aliases import PathLike, Progress, no_progress
from edgegastro.backends import open_backend
from edgegastro.bundle import DEFAULT_MODEL, open_bundle
from edgegastro.datasets.folders import lesion_free_samples, read_samples
from edgegastro.datasets.split import listed_parts
from edgegastro.errors import InputError, OutputError
from edgegastro.evaluation.scores import Scores, score_backend
from edgegastro.evaluation.worst_cases import draw_worst_cases
from edgegastro.files import as_paths, check_outputs, write_atomically
from edgegastro.records import to_json


def evaluate(
    dataset: PathLike,
    *,
    model: PathLike = DEFAULT_MODEL,
    backend: str = "auto",
    lesion_free: PathLike | Sequence[PathLike] = (),
    split_file: PathLike | None = None,
    json_file: PathLike | None = None,
    sheet: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Scores:
    """Score an annotated folder, or only the test images of `split_file`.

    On images without annotations, it counts those that get a mark. `sheet` is a PNG file for the
    worst cases.
    """
    samples = read_samples(Path(dataset))
    inputs = [path for sample in samples for path in (sample.image, sample.mask) if path]
    if split_file:
        samples = listed_parts(Path(split_file), samples)["test"]
        inputs.append(Path(split_file))
        if not samples:
            raise InputError(f"{split_file} lists no image of {dataset} as test")
    clear = [sample for folder in as_paths(lesion_free) for sample in lesion_free_samples(folder)]
    samples += clear
    if sheet and Path(sheet).suffix.lower() != ".png":
        raise OutputError(f"cannot write {sheet}: the name must end in .png")
    bundle = open_bundle(model)
    inputs += [*bundle.paths, *(sample.image for sample in clear)]
    check_outputs([Path(path) for path in (json_file, sheet) if path], inputs, overwrite=overwrite)

    with open_backend(bundle, backend) as opened:
        scores = score_backend(opened, samples, progress)
        if json_file:
            write_atomically(Path(json_file), to_json(scores))
        if sheet:
            write_atomically(Path(sheet), draw_worst_cases(opened, samples, scores))
    return scores
