"""`train`: from a recipe and folders of images to a run."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import lightning
import torch
from torch.utils.data import DataLoader

from edgegastro.aliases import PathLike, Progress, no_progress
from edgegastro.bundle import Bundle, open_bundle
from edgegastro.datasets.classes import class_samples
from edgegastro.datasets.folders import annotated_samples, lesion_free_samples
from edgegastro.datasets.split import Split, read_split
from edgegastro.errors import InputError
from edgegastro.files import as_paths
from edgegastro.manifest import Manifest
from edgegastro.networks import build_network, load_network
from edgegastro.networks.base import PictureNetwork
from edgegastro.parallel import has_bfloat16, usable_cores
from edgegastro.training.classification import Classification
from edgegastro.training.cpu_speed import keep_freed_memory, speed_up_layers
from edgegastro.training.data.batches import EpochShuffle
from edgegastro.training.data.splitting import Splitter
from edgegastro.training.distillation import Distillation
from edgegastro.training.epochs import EpochKeeper, EpochReport
from edgegastro.training.problem import Problem
from edgegastro.training.recipe import ClassificationRecipe, Recipe, SegmentationRecipe, load_recipe
from edgegastro.training.run_folder import CHECKPOINT_FILE, RunFolder, last_weights
from edgegastro.training.segmentation import Segmentation
from edgegastro.training.task import Optimisation

log = logging.getLogger(__name__)


def train(
    recipe: PathLike,
    data: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    lesion_free: PathLike | Sequence[PathLike] = (),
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

    `init` is an earlier run to start from, or its `last.ckpt` for its last weights in place of its
    best. `teacher` is one or more runs to learn from, beside the labels. `fold=(2, 5)` holds the
    second of five folds out for testing. `mpp` is the µm a pixel of histology patches.

    `progress` hears of each step, and `report` gets each epoch's row of `history.csv`. Of
    several processes, only the first returns the run.
    """
    settings = load_recipe(recipe, epochs=epochs, seed=seed)
    annotated, clear = as_paths(data), as_paths(lesion_free)
    splitter = Splitter(
        settings.seed, settings.validation_share, settings.test_share, fold, settings.keep_groups
    )
    listing = Path(split_file) if split_file else None
    problem: Problem
    if isinstance(settings, ClassificationRecipe) and not clear:
        problem = Classification(settings, splitter.split(annotated, class_samples, listing), mpp)
    elif isinstance(settings, SegmentationRecipe) and mpp is None:
        split = splitter.split(annotated, annotated_samples, listing)
        clear_split = replace(splitter, test_share=0, fold=None).split(clear, lesion_free_samples)
        problem = Segmentation(settings, split + clear_split)
    else:
        raise InputError("--lesion-free is for segmenters, and --mpp for classifiers")
    from_last = init is not None and Path(init).name == CHECKPOINT_FILE
    start = open_bundle(Path(init).parent if from_last else init) if init else None
    teachers = [open_bundle(folder) for folder in as_paths(teacher)]
    provenance = {
        "data": [folder.resolve().name for folder in annotated + clear],
        "started_from": start
        and {"name": start.manifest.name, "sha256": start.sha256, "last": from_last},
        "teachers": [{"name": one.manifest.name, "sha256": one.sha256} for one in teachers],
    }
    run = RunFolder(Path(out), settings, problem, provenance)
    resuming = run.checkpoint.exists()
    network = _first_network(settings, problem.model, start, from_last=from_last, resuming=resuming)

    distillation = Distillation(teachers, network, settings) if teachers else None

    trainer = _make_trainer(settings, devices, nodes)
    on_gpu = torch.cuda.is_available()
    sampler = EpochShuffle(
        len(problem.examples), settings.seed, trainer.global_rank, devices * nodes
    )
    if len(sampler) < 2:
        raise InputError("each process needs at least 2 training images")
    batches = DataLoader(
        problem.examples,
        min(settings.batch_size, len(sampler)),
        sampler=sampler,
        drop_last=True,
        num_workers=usable_cores() if on_gpu else 0,
        pin_memory=on_gpu,
    )
    task = Optimisation(network, problem, settings, len(batches) * settings.epochs, distillation)
    if not on_gpu:
        keep_freed_memory()
        speed_up_layers(network)
    if trainer.is_global_zero:
        run.claim()
        _warn_of_seen_images(problem.split, [start, *teachers] if start else teachers)
    trainer.callbacks.append(EpochKeeper(run, task, progress, report))  # type: ignore[attr-defined]
    trainer.fit(task, batches, ckpt_path=run.checkpoint if resuming else None, weights_only=True)
    return open_bundle(run.path) if trainer.is_global_zero else None


def _warn_of_seen_images(split: Split, earlier: Sequence[Bundle]) -> None:
    held_out = {sample.image.absolute() for sample in split.validation + split.test}
    for run in earlier:
        if seen := sum(sample.image in held_out for sample in read_split(run.folder).train):
            log.warning(
                "%s trained on %d of the images held out here, which flatters their scores",
                run.folder,
                seen,
            )


def _first_network(
    recipe: Recipe, model: Manifest, start: Bundle | None, *, from_last: bool, resuming: bool
) -> PictureNetwork:
    torch.manual_seed(recipe.seed)
    pretrained = recipe.pretrained and not (resuming or start)
    network = build_network(
        model.network, model.input_size, len(model.classes), pretrained=pretrained
    )
    if start:
        earlier = replace(start.manifest.network, options=model.network.options)
        weights = last_weights(start.folder) if from_last else load_network(start).state_dict()
        if model.classifies and start.manifest.classes != model.classes:
            weights |= network.get_submodule("classes").state_dict(prefix="classes.")
        shapes = [
            {key: value.shape for key, value in one.items()}
            for one in (weights, network.state_dict())
        ]
        if (earlier, start.manifest.input_size, shapes[0]) != (
            model.network,
            model.input_size,
            shapes[1],
        ):
            raise InputError(
                f"{start.folder} has another network or input size than this recipe; "
                f"start from its recipe, {start.folder / 'recipe.toml'}"
            )
        network.load_state_dict(weights)
    return network.to(memory_format=torch.channels_last)


def _make_trainer(recipe: Recipe, devices: int, nodes: int) -> lightning.Trainer:
    gpus = torch.cuda.device_count()
    if min(devices, nodes) < 1 or 0 < gpus < devices:
        raise InputError(
            f"cannot train on {nodes} x {devices} devices; this machine has {gpus} GPUs"
        )
    return lightning.Trainer(
        accelerator="cuda" if gpus else "cpu",
        devices=devices,
        num_nodes=nodes,
        strategy="ddp" if devices * nodes > 1 else "auto",
        use_distributed_sampler=False,
        precision=_precision(bool(gpus)),
        max_epochs=recipe.epochs,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )


def _precision(on_gpu: bool) -> Literal["16-mixed", "bf16-mixed", "32-true"]:
    if on_gpu:
        return "bf16-mixed" if torch.cuda.is_bf16_supported(False) else "16-mixed"
    return "bf16-mixed" if has_bfloat16() else "32-true"
