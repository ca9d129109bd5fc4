"""A model on disk: a manifest, and the files whose hashes it lists."""

import hashlib
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgegastro.base.aliases import PathLike
from edgegastro.base.files import write_atomically
from edgegastro.base.json_files import from_json, to_json
from edgegastro.errors import ModelError
from edgegastro.models.manifest import FORMAT_VERSIONS, Manifest
from edgegastro.models.manifest_checks import invalid_keys
from edgegastro.models.tasks import TASKS, task_of

DEFAULT_MODEL = "polyp"
MANIFEST_FILE = "manifest.json"
ASSETS = Path(__file__).parents[1] / "assets"
IMPORT_COMMAND = "edgegastro import MODEL --out BUNDLE"
TORCH_VARIANT = "torch"
ONNX_PRECISIONS = ("fp32", "fp16", "int8")
PLUGIN_VARIANT = "fp16-plugin"  # FP16 with plugin nodes, which only TensorRT runs


def precision_of(variant: str) -> str:
    """Give the precision of a variant, such as `fp16` for the FP16 file with plugin nodes."""
    return "fp16" if variant == PLUGIN_VARIANT else variant


@dataclass
class _Versioned:
    format_version: int


@dataclass(frozen=True)
class Bundle:
    """An exported bundle, or a training run, which holds PyTorch weights in place of ONNX.

    Attributes:
        folder: Where its files are.
        manifest: Its description.
    """

    folder: Path
    manifest: Manifest

    @property
    def is_run(self) -> bool:
        """Whether it is a training run."""
        return TORCH_VARIANT in self.manifest.variants

    @property
    def sha256(self) -> str:
        """The manifest's hash. It identifies the whole model, as the manifest hashes every file."""
        return hashlib.sha256((self.folder / MANIFEST_FILE).read_bytes()).hexdigest()

    @property
    def paths(self) -> list[Path]:
        """The paths of all its files."""
        return [self.folder / name for name in (MANIFEST_FILE, *self.manifest.sha256)]

    def read(self, name: str) -> bytes:
        """Read one of its files, and check the content against its hash.

        Raises:
            ModelError: The file is missing or has changed.
        """
        path = self.folder / name
        try:
            content = path.read_bytes()
        except OSError as error:
            raise ModelError(
                f"cannot read {path}: {error.strerror}; copy the model again"
            ) from error
        if hashlib.sha256(content).hexdigest() != self.manifest.sha256.get(name):
            raise ModelError(
                f"{path} does not match its hash in the manifest; copy the model again"
            )
        return content

    def read_variant(self, variant: str) -> bytes:
        """Read and check the file of a variant, such as `fp16`."""
        return self.read(self.manifest.variants[variant].file)

    def variant_hash(self, variant: str) -> str:
        """Give the SHA-256 of a variant's file."""
        return self.manifest.sha256[self.manifest.variants[variant].file]

    def first_precision(self, *preferred: str) -> str:
        """Give the first of these ONNX precisions that the bundle has.

        Raises:
            ModelError: It has none of them.
        """
        for precision in preferred:
            if precision in self.manifest.variants:
                return precision
        raise ModelError(
            f"{self.folder} has no {' or '.join(preferred)} ONNX file; "
            "make one with: edgegastro export RUN --out BUNDLE"
        )


def open_bundle(model: "PathLike | Bundle" = DEFAULT_MODEL, task: str | None = None) -> Bundle:
    """Open a model, and check every file against its hash.

    Args:
        model: A bundled model's name, the folder of a bundle or a run, or an open bundle.
        task: The task that the model must have, if it matters. A detector counts as a segmenter.

    Returns:
        The bundle.

    Raises:
        ModelError: The model is missing, damaged, of a later format, or for another task.
    """
    bundle = model if isinstance(model, Bundle) else _open(model)
    if task and not isinstance(task_of(bundle.manifest), type(TASKS[task])):
        commands = task_of(bundle.manifest).commands
        raise ModelError(
            f"{bundle.manifest.name} is a model for {bundle.manifest.task}; use it with {commands}"
        )
    return bundle


def _open(model: PathLike) -> Bundle:
    bundled = sorted(path.parent.name for path in ASSETS.glob(f"*/{MANIFEST_FILE}"))
    folder = ASSETS / model if model in bundled else Path(model).expanduser()
    path = folder / MANIFEST_FILE
    if folder.suffix.lower() == ".onnx" and folder.is_file():
        if (folder.parent / MANIFEST_FILE).is_file():
            raise ModelError(f"{model} is one file of a bundle; name its folder, {folder.parent}")
        command = IMPORT_COMMAND.replace("MODEL", shlex.quote(str(model)))
        raise ModelError(f"{model} is a bare ONNX file; make a bundle of it with: {command}")
    if not path.is_file():
        raise ModelError(
            f"{model} is neither a folder with a {MANIFEST_FILE} "
            f"nor a bundled model ({', '.join(bundled)})"
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
        version = from_json(text, _Versioned).format_version
        if version not in FORMAT_VERSIONS:
            raise ModelError(
                f"{path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSIONS[-1]}; upgrade edgegastro"
            )
        manifest = from_json(text, Manifest)
        if invalid := invalid_keys(manifest):
            raise ValueError(f"impossible {', '.join(invalid)}")
    except (OSError, ValueError) as error:
        raise ModelError(f"{path} is damaged ({error}); copy the model again") from error
    bundle = Bundle(folder, manifest)
    variant_files = [variant.file for variant in manifest.variants.values()]
    logit_files = [reference.logits for reference in manifest.references]
    for name in {*manifest.sha256, *variant_files, *logit_files}:
        bundle.read(name)
    _check_output_shape(bundle)
    return bundle


def _check_output_shape(bundle: Bundle) -> None:
    """Every back end must reproduce the references, so their shape is that of the output."""
    manifest = bundle.manifest
    wanted = task_of(manifest).output_shape(manifest)
    for reference in manifest.references:
        try:
            shape = np.load(bundle.folder / reference.logits, mmap_mode="r").shape
        except (ValueError, EOFError) as error:
            raise ModelError(
                f"{bundle.folder / reference.logits} is no NumPy file; copy the model again"
            ) from error
        fits = all(side in (None, got) for side, got in zip(wanted, shape, strict=False))
        if len(shape) != len(wanted) or not fits:
            needed = " x ".join(str(side or "any") for side in wanted)
            raise ModelError(
                f"{bundle.folder} gives an output of {' x '.join(map(str, shape))}, but its "
                f"manifest's {manifest.task} of {', '.join(manifest.classes)} needs {needed}; "
                "export or import the model again"
            )


def write_bundle(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> Bundle:
    """Write a model's files, and then its manifest with their hashes.

    Args:
        folder: Where to write.
        manifest: The description, whose `sha256` and `format_version` are filled in here.
        files: The content of each file, by name.

    Returns:
        The bundle as written.

    Raises:
        OutputError: A file cannot be written.
    """
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    manifest = replace(manifest, sha256=hashes, format_version=manifest.lowest_format_version)
    for name, content in files.items():
        write_atomically(folder / name, content)
    write_atomically(folder / MANIFEST_FILE, to_json(manifest))
    return Bundle(folder, manifest)
