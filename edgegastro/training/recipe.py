"""A recipe: everything about a training run but its data."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from edgegastro.base.aliases import PathLike
from edgegastro.base.toml_files import read_toml
from edgegastro.errors import InputError
from edgegastro.models.manifest import SIDES, Network

BUILT_IN = Path(__file__).parent / "recipes"
BASES = {"classification": "histology", "screen": "screen"}  # of a file that names only its task
Side = Annotated[int, Meta(ge=SIDES[0], le=SIDES[-1], multiple_of=SIDES.step)]
Probability = Annotated[float, Meta(gt=0, lt=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1)]
Rate = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=100)]


class HeadWeights(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The weight in the loss of the main output, and of each branch's auxiliary output."""

    main: Annotated[float, Meta(gt=0, le=100)]
    swin: Weight
    unet: Weight


class _Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="task"):
    """The keys are described in docs/recipes.md and docs/pathology.md."""

    name: str
    input_size: tuple[Side, Side]
    seed: Annotated[int, Meta(ge=0, lt=2**31)]
    epochs: Count
    batch_size: Count
    optimiser: Literal["adam", "adamw"]
    learning_rate: Rate
    encoder_learning_rate: Rate
    weight_decay: Rate
    validation_share: Annotated[float, Meta(gt=0, le=0.5)]
    test_share: Annotated[float, Meta(ge=0, lt=0.5)]
    keep_groups: bool
    validate_every: Count
    patience: Count
    pretrained: bool
    train_from: str
    share_of_start: Annotated[float, Meta(ge=0, lt=1)]
    network: Network


class SegmentationRecipe(_Recipe, frozen=True, tag="segmentation"):
    """The settings for training a segmenter. docs/recipes.md describes each key."""

    class_name: str
    classes: Literal["merged", "exclusive", "overlapping"]
    class_map: dict[str, str]
    threshold: Probability
    outline_threshold: Annotated[float, Meta(gt=0, le=1)]
    min_area: Share
    entropy_weight: Weight
    iou_weight: Weight
    peak_weight: Weight
    class_weight: Annotated[float, Meta(gt=0, le=100)]
    teacher_weight: Weight
    feature_weight: Weight
    head_weights: HeadWeights
    augmentation: Literal["paper", "cameras"]
    lesion_free_share: Probability
    clear_crop_share: Share
    cover_share: Share
    close_up_share: Share
    fill_share: Share
    paste_share: Share


class ClassificationRecipe(_Recipe, frozen=True, tag="classification"):
    """The settings for training a classifier. docs/pathology.md describes each key."""

    class_weights: bool
    label_smoothing: Share
    augmentation: Literal["paper", "laboratories", "turns"]
    normalise_stain: bool
    min_tissue: Share
    frozen_encoder: bool
    glass_class: str


class ScreenRecipe(_Recipe, frozen=True, tag="screen"):
    """The settings for training a screen model. docs/recipes.md describes each key."""

    class_name: Literal["tissue", "writing"]
    examples_per_epoch: Count
    entropy_weight: Weight
    iou_weight: Weight
    false_spot_weight: Weight
    held_out_fonts: list[str]
    missed_spot_weight: Weight = 0.0


Recipe = SegmentationRecipe | ClassificationRecipe | ScreenRecipe


def load_recipe(
    recipe: PathLike, inherited: Mapping[str, Any] | None = None, **overrides: object
) -> Recipe:
    """Read a built-in recipe by name, or a TOML file that changes the one named by its `base`.

    Args:
        recipe: The name or the file.
        inherited: Keys from the model that the run starts from. They replace those of a built-in
            recipe for the same task and architecture, and a file's own keys replace them.
        **overrides: Keys that replace all others, unless they are None. A `class_map` is added
            to the recipe's.
    """
    given: dict[str, Any] = {key: value for key, value in overrides.items() if value is not None}
    built_in = {path.stem: path for path in BUILT_IN.glob("*.toml")}
    names = ", ".join(built_in)
    path = built_in.get(str(recipe), Path(recipe))
    if not path.is_file():
        raise InputError(f"{recipe} is neither a TOML file nor a built-in recipe ({names})")
    try:
        own: dict[str, Any] = {"base": str(recipe)} if str(recipe) in built_in else read_toml(path)
        base_name = str(own.pop("base", BASES.get(own.get("task", ""), "lite")))
        if base_name not in built_in:
            raise InputError(f"{path}: unknown base {base_name!r}; choose from {names}")
        base = read_toml(built_in[base_name])
        if inherited and _can_inherit(base, inherited):
            base |= inherited
        for table in ("network", "head_weights"):
            if isinstance(own.get(table), dict):
                own[table] = base.get(table, {}) | own[table]
        if unknown := set(own.get("network", ())) - {field.name for field in fields(Network)}:
            raise InputError(f"{path}: unknown key {min(unknown)!r} in [network]")
        if misfits := {"classes", "class_map"} & given.keys() - base.keys():
            raise InputError(f"`{min(misfits)}` is for segmenters, and {recipe} trains none")
        if "class_map" in given:
            given["class_map"] = own.get("class_map", {}) | given["class_map"]
        return msgspec.convert(base | own | given, Recipe)
    except (msgspec.DecodeError, TypeError) as error:
        raise InputError(f"recipe {recipe}: {error}") from error


def _can_inherit(base: Mapping[str, Any], inherited: Mapping[str, Any]) -> bool:
    if inherited["task"] != base["task"]:
        return False
    if base["task"] == "classification":  # its keys suit any classifier's network
        return True
    return bool(inherited["network"]["architecture"] == base["network"]["architecture"])
