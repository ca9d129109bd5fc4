"""`train`: from a recipe and folders of images to a run."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from edgegastro.base.aliases import PathLike, Progress, no_progress
from edgegastro.base.files import as_paths
from edgegastro.base.parallel import usable_cores
from edgegastro.datasets.classes import class_samples
from edgegastro.datasets.folders import annotated_samples, lesion_free_samples
from edgegastro.datasets.sample import check_class_map
from edgegastro.datasets.split import Split, count_trained_on
from edgegastro.errors import InputError
from edgegastro.models.bundle import Bundle, open_bundle
from edgegastro.training.classification import Classification
from edgegastro.training.cpu_speed import keep_freed_memory, speed_up_layers
from edgegastro.training.data.batches import EpochShuffle
from edgegastro.training.data.splitting import Splitter
from edgegastro.training.distillation import Distillation, picture_size
from edgegastro.training.epochs import EpochCheckpointer, EpochReport
from edgegastro.training.frozen_encoder import train_frozen
from edgegastro.training.module import TrainingModule
from edgegastro.training.processes import make_trainer
from edgegastro.training.recipe import (
    ClassificationRecipe,
    ScreenRecipe,
    SegmentationRecipe,
    load_recipe,
)
from edgegastro.training.run_folder import RunFolder
from edgegastro.training.screens.task import ScreenMapping, photo_samples, tissue_samples
from edgegastro.training.segmentation import Segmentation
from edgegastro.training.start import StartingModel, initial_network, open_earlier_model
from edgegastro.training.stopping import StopOnSignal
from edgegastro.training.task import TrainingTask

log = logging.getLogger(__name__)


def train(
    recipe: PathLike,
    data: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    lesion_free: PathLike | Sequence[PathLike] = (),
    photos: PathLike | Sequence[PathLike] = (),
    classes: str | None = None,
    class_map: Mapping[str, str] | None = None,
    split_file: PathLike | None = None,
    fold: tuple[int, int] | None = None,
    mpp: float | None = None,
    init: PathLike | None = None,
    teacher: PathLike | Sequence[PathLike] = (),
    epochs: int | None = None,
    seed: int | None = None,
    devices: int = 1,
    nodes: int = 1,
    progress: Progress = no_progress,
    report: EpochReport | None = None,
) -> Bundle | None:
    """Train a model into the folder `out`, or resume the same run there.

    Args:
        recipe: A built-in recipe's name, or a TOML file.
        data: One or more folders of annotated images, or of class folders.
        out: The run's folder.
        lesion_free: One or more folders of images without a lesion.
        photos: For a screen model or a classifier with a frozen encoder, one or more folders of
            pictures that are not tissue.
        classes: In place of the recipe's. A segmenter learns the data's classes as one if they are
            `"merged"`, gives each lesion one if `"exclusive"`, and any number if `"overlapping"`.
        class_map: A new name for some of the data's classes or mask values, beside the recipe's.
            One name merges them, `"background"` drops one, and `"ignore"` leaves its regions out.
        split_file: A CSV file that lists each image as train, val or test.
        fold: Such as `(2, 5)`, to hold the second of five folds out for testing.
        mpp: The µm a pixel of histology patches.
        init: A bundled model's name, a bundle or a run to start from; or a run's `last.ckpt`, for
            its last weights in place of its best. The network and input size are taken from it.
        teacher: One or more runs or `lite` bundles to learn from, beside the labels.
        epochs: In place of the recipe's.
        seed: In place of the recipe's.
        devices: GPUs, or CPU processes, on each machine.
        nodes: Machines.
        progress: Called with the steps done and their total.
        report: Called with each epoch's row of `history.csv`.

    Returns:
        The run. Of several processes, all but the first get None.

    Raises:
        InputError: If the recipe or the data cannot be used.
        ModelError: If `init` or a teacher cannot be loaded, or the loss stops being finite.
        OutputError: If `out` holds something other than this run.
        SystemExit: On SIGTERM or SIGINT, with 128 plus its number, once `out` holds a model.

    Example:
        >>> run = train("lite", "our-annotations", "runs/ours", init="polyp", epochs=10)
    """
    start = StartingModel.open(init) if init else None
    teachers = [open_earlier_model(path) for path in as_paths(teacher)]
    settings = load_recipe(
        recipe,
        start.recipe_defaults() if start else None,
        epochs=epochs,
        seed=seed,
        classes=classes,
        class_map=dict(class_map or {}) or None,
    )
    if start:
        start.check_task(settings)
    annotated, clear = as_paths(data), as_paths(lesion_free)
    splitter = Splitter(
        settings.seed, settings.validation_share, settings.test_share, fold, settings.keep_groups
    )
    listing = Path(split_file) if split_file else None
    task: TrainingTask
    is_frozen = isinstance(settings, ClassificationRecipe) and settings.frozen_encoder
    if is_frozen and (devices, nodes) != (1, 1):
        raise InputError("frozen_encoder trains in one process; leave out `devices` and `nodes`")
    if photos and not (is_frozen or isinstance(settings, ScreenRecipe)):
        raise InputError(
            "`photos` is for the recipes screen and screen-writing, and those with frozen_encoder"
        )
    if isinstance(settings, ScreenRecipe) and not clear and mpp is None:
        split = splitter.split(annotated, tissue_samples, listing)
        task = ScreenMapping(settings, split + splitter.split(as_paths(photos), photo_samples))
    elif isinstance(settings, ClassificationRecipe) and not clear:
        task = Classification(settings, splitter.split(annotated, class_samples, listing), mpp)
    elif isinstance(settings, SegmentationRecipe) and mpp is None:
        read = partial(annotated_samples, class_map=settings.class_map)
        split = splitter.split(annotated, read, listing)
        check_class_map([*split.train, *split.validation, *split.test], settings.class_map)
        clear_split = replace(splitter, test_share=0, fold=None).split(clear, lesion_free_samples)
        task = Segmentation(settings, split + clear_split, picture_size(settings, teachers))
    else:
        raise InputError("`lesion_free` is for segmenters, and `mpp` for classifiers")
    provenance = {
        "data": [folder.resolve().name for folder in annotated + clear],
        "started_from": start and start.provenance(),
        "teachers": [{"name": one.manifest.name, "sha256": one.sha256} for one in teachers],
    }
    run = RunFolder(Path(out).expanduser(), settings, task, provenance)
    resuming = run.checkpoint.exists()
    network = initial_network(settings, task, start, resuming=resuming)

    distillation = Distillation(teachers, network, settings) if teachers else None
    if is_frozen and isinstance(task, Classification):
        return train_frozen(task, network, as_paths(photos), run, progress)

    trainer = make_trainer(settings.epochs, devices, nodes)
    on_gpu = torch.cuda.is_available()
    sampler = EpochShuffle(len(task.examples), settings.seed, trainer.global_rank, devices * nodes)
    if len(sampler) < 2:
        raise InputError("each process needs at least 2 training images")
    batches = DataLoader(
        task.examples,
        min(settings.batch_size, len(sampler)),
        sampler=sampler,
        drop_last=True,
        num_workers=usable_cores() if on_gpu else 0,
        pin_memory=on_gpu,
    )
    steps = len(batches) * settings.epochs
    module = TrainingModule(network, task, settings, steps, distillation, fine_tuning=bool(start))
    if not on_gpu:
        keep_freed_memory()
        speed_up_layers(network)
    if trainer.is_global_zero:
        run.claim()
        _warn_of_seen_images(task.split, [start.bundle, *teachers] if start else teachers)
    checkpointer = EpochCheckpointer(run, module, progress, report)
    trainer.callbacks += [checkpointer, StopOnSignal(checkpointer)]  # type: ignore[attr-defined]
    trainer.fit(module, batches, ckpt_path=run.checkpoint if resuming else None, weights_only=True)
    return open_bundle(run.path) if trainer.is_global_zero else None


def _warn_of_seen_images(split: Split, earlier: Sequence[Bundle]) -> None:
    for run in earlier:
        if seen := count_trained_on(run.folder, split.validation + split.test):
            log.warning(
                "%s trained on %d of the images held out here, which flatters their scores",
                run.folder,
                seen,
            )
