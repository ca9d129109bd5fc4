"""The contents of `manifest.json`, which describes a bundle or a training run."""

from dataclasses import dataclass, field
from typing import Any, Final, Literal, get_args

from edgegastro.errors import InputError

FORMAT_VERSIONS = 1, 2
SIDES = range(32, 2049, 32)
INPUT_SIDES = range(8, 4097)  # of any model; `SIDES` are those that our own networks take
BACKGROUND: Final = "background"  # the class that is never marked
STRETCHED: Final = "field-of-view-rgb8"
LETTERBOXED: Final = "letterbox-rgb8"
PLAIN_PATCH: Final = "patch-rgb8"
MACENKO: Final = "patch-macenko-rgb8"
Sensitivity = Literal["low", "normal", "high"]
SENSITIVITIES: tuple[Sensitivity, ...] = get_args(Sensitivity)


@dataclass(frozen=True)
class Network:
    """What PyTorch needs to rebuild the network.

    Attributes:
        architecture: A key of `edgegastro.networks.ARCHITECTURES`.
        encoder: The name of a timm model.
        options: Keyword arguments of the architecture.
    """

    architecture: str
    encoder: str
    options: dict[str, int | bool] = field(default_factory=dict)


@dataclass(frozen=True)
class Detector:
    """How a detector's output is laid out and read. `edgegastro.models.boxes` has the layout.

    Attributes:
        candidates: How many boxes the network proposes.
        max_overlap: The IoU above which the weaker of two boxes is dropped. 1 keeps all.
        across_classes: Whether a box also drops the weaker ones of other classes.
        max_lesions: The most boxes that are kept.
        prototypes: The number, height and width of the maps from which masks are mixed, if any.
    """

    candidates: int
    max_overlap: float = 0.7
    across_classes: bool = False
    max_lesions: int = 300
    prototypes: tuple[int, int, int] | None = None


@dataclass(frozen=True)
class Tolerance:
    """How far a back end's output may be from a reference.

    Attributes:
        max_probability: The largest difference in probability at any one place.
        relative_logit: The mean error of the logits, over their mean size plus 1.
    """

    max_probability: float
    relative_logit: float


@dataclass(frozen=True)
class Variant:
    """One runnable form of the model.

    Attributes:
        file: Its name in the bundle's folder.
        tolerance: How far its output may be from the references.
    """

    file: str
    tolerance: Tolerance


@dataclass(frozen=True)
class Reference:
    """A generated picture, and the logits that PyTorch gave for it on the CPU.

    Attributes:
        picture: The name of the PNG file.
        logits: The name of the NumPy file.
        marked: Whether those logits mark a lesion.
    """

    picture: str
    logits: str
    marked: bool


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The description of a model.

    Attributes:
        format_version: The version of this format. `write_bundle` sets the lowest that will do.
        name: Shown on the overlay and in results.
        task: A key of `edgegastro.models.tasks.TASKS`, such as `segmentation`.
        classes: The names of what the model finds, in the order of its output. One that is named
            `background` is never marked.
        overlapping: Whether a place can have several classes, each with a sigmoid of its own.
            Otherwise several classes share a softmax.
        has_lesion_map: Whether a segmenter's first map is that of any lesion, and the classes' maps
            after it say which kind. Without one, a segmenter's softmax needs a `background` class.
        input_size: The width and height of the network's input.
        preprocessing: How a picture becomes that input. Each task lists the values that it allows.
        threshold: The probability above which a segmenter marks, at `normal` sensitivity.
        operating_points: The threshold of each sensitivity, as export measured it.
        outline_threshold: The probability at which outlines are drawn, if the threshold is higher.
        min_area: The smallest region that is a lesion, as a share of the field of view.
        patch_microns: The width of tissue in a classifier's patch.
        unknown_below: A classifier answers `unknown` where the mean of its logits is below this.
        bears_bfloat16: Whether the model passed the FP16 gates in bfloat16 too.
        network: What PyTorch needs to rebuild the network. An imported model has none.
        detector: How a detector's output is read.
        variants: The runnable files, by precision.
        references: Pictures with known answers, by which a back end is checked.
        sha256: The hash of every other file in the folder.
        provenance: How the model was trained, and what export measured.
    """

    format_version: int = 1
    name: str
    task: str
    classes: list[str]
    overlapping: bool = False
    has_lesion_map: bool = False
    input_size: tuple[int, int]
    preprocessing: str
    threshold: float = 0.5
    operating_points: dict[str, float] = field(default_factory=dict)
    outline_threshold: float = 1.0
    min_area: float = 0.0
    patch_microns: float | None = None
    unknown_below: float | None = None
    bears_bfloat16: bool = False
    network: Network | None = None
    detector: Detector | None = None
    variants: dict[str, Variant] = field(default_factory=dict)
    references: list[Reference] = field(default_factory=list)
    sha256: dict[str, str] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def lesion_classes(self) -> list[str]:
        """The classes that can be a lesion's label: all but `background`."""
        return [name for name in self.classes if name != BACKGROUND]

    @property
    def lowest_format_version(self) -> int:
        """2 for an imported model or a segmenter with classes, which version 1 cannot describe."""
        return 2 if self.network is None or self.has_lesion_map else 1

    @property
    def is_letterboxed(self) -> bool:
        """Whether the field of view keeps its shape in the input, between grey bars."""
        return self.preprocessing == LETTERBOXED

    def threshold_for(self, sensitivity: str) -> float:
        """The threshold of an operating point. `normal` is `threshold`, which every model has.

        Raises:
            InputError: The name is unknown, or the model does not state that operating point.
        """
        if sensitivity not in SENSITIVITIES:
            raise InputError(
                f"unknown sensitivity {sensitivity!r}; choose from {', '.join(SENSITIVITIES)}"
            )
        if sensitivity == "normal":
            return self.threshold
        if sensitivity not in self.operating_points:
            raise InputError(
                f"the model {self.name} states no {sensitivity} sensitivity; "
                "set `threshold`, or export the model to have it measured"
            )
        return self.operating_points[sensitivity]
