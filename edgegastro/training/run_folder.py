"""What a run keeps on disk. With its manifest, it opens like a bundle."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch

from edgegastro.base.csv_files import encode_csv
from edgegastro.base.files import write_atomically
from edgegastro.base.json_files import to_json
from edgegastro.datasets.split import SPLIT_FILE, Split, read_split
from edgegastro.errors import OutputError
from edgegastro.models.bundle import TORCH_VARIANT, write_bundle
from edgegastro.models.manifest import Variant
from edgegastro.models.references import TOLERANCES, make_references
from edgegastro.networks import build_network, run_network
from edgegastro.training.curves import draw_curves
from edgegastro.training.recipe import Recipe, load_recipe
from edgegastro.training.task import TrainingTask

WEIGHTS_FILE = "weights.safetensors"
CHECKPOINT_FILE = "last.ckpt"


class RunFolder:
    """The files of one training run: its recipe, split, history, checkpoint and best model."""

    def __init__(
        self, path: Path, recipe: Recipe, task: TrainingTask, provenance: dict[str, Any]
    ) -> None:
        split = task.split
        self.path, self.recipe, self.split = path, recipe, split
        self.checkpoint = path / CHECKPOINT_FILE
        self.manifest = replace(
            task.model,
            variants={TORCH_VARIANT: Variant(WEIGHTS_FILE, TOLERANCES["fp32"])},
            provenance={
                "recipe": msgspec.to_builtins(recipe),
                **provenance,
                "training_images": len(split.train),
                "validation_images": len(split.validation),
            },
        )

    def claim(self) -> None:
        """Start the run, or make sure that what is there is this same run."""
        recipe_file = self.path / "recipe.toml"
        if recipe_file.is_file():
            earlier = read_split(self.path)
            same_data = not earlier.train or _names(earlier) == _names(self.split)
            # The name changes no weight, so a run may be resumed under another one.
            if load_recipe(recipe_file, name=self.recipe.name) != self.recipe or not same_data:
                raise OutputError(
                    f"{self.path} holds a run with another recipe or other data; "
                    "repeat its command to resume it, or choose another `out`"
                )
        elif self.path.exists() and (self.path.is_file() or any(self.path.iterdir())):
            raise OutputError(f"{self.path} exists and is not a run; choose another `out`")
        write_atomically(recipe_file, msgspec.toml.encode(self.recipe))
        write_atomically(self.path / SPLIT_FILE, to_json(self.split))
        if self.split.test:
            rows = [
                (one.image.absolute(), part)
                for part, some in vars(self.split).items()
                for one in some
            ]
            write_atomically(self.path / "split.csv", encode_csv(["image", "split"], rows))

    def save_model(self, weights: dict[str, Any], validation: dict[str, Any]) -> None:
        """Write these weights as the run's model, with fresh references and their scores."""
        network = build_network(
            self.recipe.network, self.recipe.input_size, len(self.manifest.classes)
        ).eval()
        network.load_state_dict(weights)
        references, files = make_references(lambda p: run_network(network, p), self.manifest)
        files[WEIGHTS_FILE] = safetensors.torch.save(network.state_dict())
        provenance = self.manifest.provenance | {"validation": validation}
        manifest = replace(self.manifest, references=references, provenance=provenance)
        write_bundle(self.path, manifest, files)

    def save_history(self, rows: list[dict[str, Any]]) -> None:
        """Write `history.csv`, and `curves.png` if the last epoch was validated."""
        columns = list(dict.fromkeys(key for row in rows for key in row))
        table = encode_csv(columns, ([row.get(key) for key in columns] for row in rows))
        write_atomically(self.path / "history.csv", table)
        if "merit" in rows[-1]:
            write_atomically(self.path / "curves.png", draw_curves(rows))


def last_weights(run: Path) -> dict[str, Any]:
    """Read the averaged weights of a run's latest epoch from its checkpoint."""
    state = torch.load(run / CHECKPOINT_FILE, "cpu", weights_only=True)["state_dict"]
    prefix = "averaged."
    return {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}


def _names(split: Split) -> list[list[str]]:
    """List the images without their folders, so that a run resumes after its data has moved."""
    return [
        [f"{one.label} {one.image.name}" for one in side]
        for side in (split.train, split.validation)
    ]
