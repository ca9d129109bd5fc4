"""The contents of `manifest.json`, which describes a bundle or a training run."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

FORMAT_VERSION = 1

Side = Annotated[int, Meta(ge=32, le=2048, multiple_of=32)]
Probability = Annotated[float, Meta(gt=0, lt=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
FileName = Annotated[str, Meta(pattern=r"^\w[\w.-]*$")]


class Network(Struct, frozen=True, forbid_unknown_fields=True):
    """What PyTorch needs to rebuild the network."""

    architecture: str
    encoder: str


class Tolerance(Struct, frozen=True):
    """How far a back end may be from a reference."""

    max_probability: float  # at any one place
    relative_logit: float  # the mean error, over the mean size of the logits plus 1


class Variant(Struct, frozen=True):
    """One runnable form of the model."""

    file: FileName
    tolerance: Tolerance


class Reference(Struct, frozen=True):
    """A generated picture, and the logit map that PyTorch gave for it on the CPU."""

    picture: FileName
    logits: FileName
    marked: bool


class Manifest(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    name: str
    task: Literal["segmentation"]
    classes: list[str]
    input_size: tuple[Side, Side]
    preprocessing: Literal["field-of-view-rgb8"]
    threshold: Probability
    min_area: Share
    network: Network
    variants: Annotated[dict[str, Variant], Meta(min_length=1)]
    references: Annotated[list[Reference], Meta(min_length=1)]
    sha256: dict[FileName, str]
    provenance: dict[str, Any]
