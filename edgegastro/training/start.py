"""Where a run starts: from pretrained or random weights, or from an earlier model."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor

from edgegastro.base.aliases import PathLike
from edgegastro.errors import InputError, ModelError
from edgegastro.imaging.resizing import smooth_resize
from edgegastro.models.bundle import Bundle, open_bundle
from edgegastro.networks import build_network, load_network
from edgegastro.networks.base import PictureNetwork
from edgegastro.training.pruning import prune_like
from edgegastro.training.recipe import Recipe
from edgegastro.training.run_folder import CHECKPOINT_FILE, last_weights
from edgegastro.training.task import TrainingTask
from edgegastro.training.unfolding import network_from_onnx, restore_batch_norms

BATCH_NORM_PICTURES = 48
PRUNING_PICTURES = 384
BATCH_SIZE = 16
# A finished model needs only small steps, and the loss and limits that it was tuned with.
FINE_TUNING_RATES = {"learning_rate": 3e-4, "encoder_learning_rate": 1.5e-4}
INHERITED_KEYS = (
    "class_name",
    "min_area",
    "outline_threshold",
    "peak_weight",
    "threshold",
    "train_from",
)


def open_earlier_model(path: Path) -> Bundle:
    """Open the folder of a run or a bundle or, if there is none, the bundled model of that name.

    Raises:
        ModelError: It cannot be opened, or was imported.
    """
    bundle = open_bundle(path if path.exists() else str(path))  # only a string can be a name
    if bundle.manifest.network is None:
        raise ModelError(
            f"{bundle.manifest.name} was imported, and has no PyTorch network to train or to "
            "teach with; choose a model that was trained here"
        )
    return bundle


@dataclass(frozen=True)
class StartingModel:
    """The earlier model that a run starts from.

    Attributes:
        bundle: A training run, or an exported segmenter or `texture` classifier.
        from_last: Whether to take a run's last weights in place of its best.
    """

    bundle: Bundle
    from_last: bool

    @classmethod
    def open(cls, model: PathLike) -> "StartingModel":
        """Open a bundled model's name, a bundle, a run, or a run's `last.ckpt`.

        Raises:
            ModelError: It cannot be opened, or is a bundle whose weights cannot be read back.
        """
        path = Path(model)
        from_last = path.name == CHECKPOINT_FILE
        bundle = open_earlier_model(path.parent if from_last else path)
        network = bundle.manifest.network
        is_texture = network and network.architecture == "texture"
        if not (bundle.is_run or bundle.manifest.task == "segmentation" or is_texture):
            raise ModelError(
                f"{bundle.manifest.name} is an exported model for {bundle.manifest.task}, whose "
                "weights cannot be read back; give `init` its training run"
            )
        return cls(bundle, from_last)

    def check_task(self, recipe: Recipe) -> None:
        """Refuse a recipe for another task, before any data is read."""
        task = self.bundle.manifest.task
        if recipe.__struct_config__.tag != task:
            raise InputError(
                f"{self.bundle.manifest.name} is a model for {task}, and the recipe is not; "
                "choose another `init` or another recipe"
            )

    def recipe_defaults(self) -> dict[str, Any]:
        """Give the recipe keys that this model settles, unless the user's recipe file sets them."""
        manifest = self.bundle.manifest
        defaults = {
            "task": manifest.task,
            # Results and the overlay must not pass it off as the earlier model.
            "name": f"{manifest.name.removesuffix('-tuned')}-tuned",
            "network": msgspec.to_builtins(manifest.network),
            "input_size": manifest.input_size,
        }
        if manifest.has_lesion_map:
            defaults["classes"] = "overlapping" if manifest.overlapping else "exclusive"
        if self.bundle.is_run:
            return defaults
        recipe = manifest.provenance.get("recipe", {})
        inherited = {key: recipe[key] for key in INHERITED_KEYS if key in recipe}
        return defaults | inherited | FINE_TUNING_RATES

    def provenance(self) -> dict[str, Any]:
        """Describe this model for the manifest of the run that starts from it."""
        name, sha256 = self.bundle.manifest.name, self.bundle.sha256
        return {"name": name, "sha256": sha256, "last": self.from_last}

    def weights(self, task: TrainingTask, like: PictureNetwork) -> dict[str, Tensor]:
        """Load the weights, pruned where the blocks of `like` have fewer hidden channels.

        A bundle has no batch statistics, so they are measured on the data.
        """
        if self.bundle.is_run:
            network = load_network(self.bundle)
            if self.from_last:
                network.load_state_dict(last_weights(self.bundle.folder))
        else:
            network = network_from_onnx(self.bundle)
            restore_batch_norms(network, torch.cat([*_batches(task, BATCH_NORM_PICTURES)]))
        prune_like(network, like, _batches(task, PRUNING_PICTURES))
        return network.state_dict()


def _batches(task: TrainingTask, count: int) -> Iterator[Tensor]:
    """Yield augmented pictures at the model's input size, which may differ from a teacher's."""
    keys = list(enumerate(np.linspace(0, len(task.examples) - 1, count).astype(int).tolist()))
    for first in range(0, count, BATCH_SIZE):
        pictures = [task.examples[key][0] for key in keys[first : first + BATCH_SIZE]]
        resized = [smooth_resize(picture, task.model.input_size) for picture in pictures]
        yield torch.from_numpy(np.stack(resized))


def initial_network(
    recipe: Recipe, task: TrainingTask, start: StartingModel | None, *, resuming: bool
) -> PictureNetwork:
    """Build the network as it is before the first step. It may be a part of `start`.

    Raises:
        InputError: `start` has another architecture, encoder or input size than the recipe.
    """
    model = task.model
    torch.manual_seed(recipe.seed)
    pretrained = recipe.pretrained and not (resuming or start)
    network = build_network(
        model.network, model.input_size, len(model.classes), pretrained=pretrained
    )
    if start:
        earlier = start.bundle.manifest
        assert earlier.network  # `open_earlier_model` refuses an imported model
        weights = start.weights(task, network)
        wanted = network.state_dict()
        weights |= task.fresh_weights(network, earlier)
        kinds = {(one.architecture, one.encoder) for one in (earlier.network, recipe.network)}
        fits = all(key in weights and weights[key].shape == wanted[key].shape for key in wanted)
        if len(kinds) > 1 or not fits:
            raise InputError(
                f"{start.bundle.folder} has another network or input size than this recipe; "
                f"use a recipe for {earlier.network.architecture} that sets neither"
            )
        network.load_state_dict({key: weights[key] for key in wanted})
    return network.to(memory_format=torch.channels_last)
