"""`train`: from a recipe and folders of images to a run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import lightning
import torch
from torch.utils.data import DataLoader

from edgegastro.aliases import PathLike, Progress, no_progress
from edgegastro.bundle import Bundle, open_bundle
from edgegastro.errors import InputError
from edgegastro.files import as_paths
from edgegastro.networks import build_network, load_network
from edgegastro.networks.base import SegmentationNetwork
from edgegastro.parallel import usable_cores
from edgegastro.training.cpu_speed import keep_freed_memory, speed_up_depthwise
from edgegastro.training.data.batches import EpochShuffle, Examples, check_readable
from edgegastro.training.data.splitting import make_split
from edgegastro.training.epochs import EpochKeeper, EpochReport
from edgegastro.training.recipe import Recipe, load_recipe
from edgegastro.training.run_folder import CHECKPOINT_FILE, RunFolder, last_weights
from edgegastro.training.task import SegmentationTask


def train(
    recipe: PathLike,
    data: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    lesion_free: PathLike | Sequence[PathLike] = (),
    split_file: PathLike | None = None,
    init: PathLike | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    devices: int = 1,
    nodes: int = 1,
    progress: Progress = no_progress,
    report: EpochReport | None = None,
) -> Bundle | None:
    """Train a model into the folder `out`, or resume the same run there.

    `init` is an earlier run to start from, or its `last.ckpt` for its last weights in place of its
    best. `progress` hears of each step, and `report` gets each epoch's row of `history.csv`. Of
    several processes, only the first returns the run.
    """
    settings = load_recipe(recipe, epochs=epochs, seed=seed)
    annotated, clear = as_paths(data), as_paths(lesion_free)
    listing = Path(split_file) if split_file else None
    split = make_split(annotated, clear, settings.validation_share, settings.seed, listing)
    examples = Examples(split.train, settings)
    check_readable([*split.validation, *split.train], examples.working_size)
    from_last = init is not None and Path(init).name == CHECKPOINT_FILE
    start = open_bundle(Path(init).parent if from_last else init) if init else None
    provenance = {
        "data": [folder.resolve().name for folder in annotated + clear],
        "started_from": start
        and {"name": start.manifest.name, "sha256": start.sha256, "last": from_last},
    }
    run = RunFolder(Path(out), settings, split, provenance)
    resuming = run.checkpoint.exists()
    network = _first_network(settings, start, resuming=resuming)
    if start and from_last:
        network.load_state_dict(last_weights(start.folder))

    trainer = _make_trainer(settings, devices, nodes)
    on_gpu = torch.cuda.is_available()
    sampler = EpochShuffle(len(examples), settings.seed, trainer.global_rank, devices * nodes)
    if len(sampler) < 2:
        raise InputError("each process needs at least 2 training images")
    batches = DataLoader(
        examples,
        min(settings.batch_size, len(sampler)),
        sampler=sampler,
        drop_last=True,
        num_workers=usable_cores() if on_gpu else 0,
        pin_memory=on_gpu,
    )
    task = SegmentationTask(network, settings, len(batches) * settings.epochs)
    if not on_gpu:
        keep_freed_memory()
        speed_up_depthwise(network)
    if trainer.is_global_zero:
        run.claim()
    trainer.callbacks.append(EpochKeeper(run, task, progress, report))  # type: ignore[attr-defined]
    trainer.fit(task, batches, ckpt_path=run.checkpoint if resuming else None, weights_only=True)
    return open_bundle(run.path) if trainer.is_global_zero else None


def _first_network(recipe: Recipe, start: Bundle | None, *, resuming: bool) -> SegmentationNetwork:
    torch.manual_seed(recipe.seed)
    if start is None:
        pretrained = recipe.pretrained and not resuming
        network = build_network(recipe.network, recipe.input_size, pretrained=pretrained)
    elif (start.manifest.network, start.manifest.input_size) == (recipe.network, recipe.input_size):
        network = load_network(start).train()
    else:
        raise InputError(
            f"{start.folder} has another network or input size than this recipe; "
            f"start from its recipe, {start.folder / 'recipe.toml'}"
        )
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
    return "bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else "32-true"
