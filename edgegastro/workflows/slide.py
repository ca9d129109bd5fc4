"""`classify_slides`: a map of classes for each whole slide."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np

from edgegastro.base.aliases import Array, PathLike, Progress, no_progress
from edgegastro.base.files import write_atomically
from edgegastro.base.json_files import from_json
from edgegastro.base.parallel import map_in_order
from edgegastro.errors import InputError, ModelError
from edgegastro.imaging.stain import Stain
from edgegastro.models.bundle import Bundle, open_bundle
from edgegastro.models.manifest import MACENKO
from edgegastro.models.patches import check_mpp
from edgegastro.models.stains import pick_stain_patches
from edgegastro.pathology.classifier import Classifier
from edgegastro.pathology.dicom_series import one_file_a_slide
from edgegastro.pathology.maps import SlideMap
from edgegastro.pathology.slide_file import Cell, SlideFile
from edgegastro.workflows.cohort import Cohort, Job, find_inputs, run_cohort
from edgegastro.workflows.slide_page import slide_page

SLIDE_SUFFIXES = {".bif", ".btf", ".dcm", ".mrxs", ".ndpi", ".scn", ".svs", ".tif", ".tiff", ".vms"}
OUTPUT_SUFFIXES = (".csv", ".geojson", ".png", ".html")
MIN_TISSUE = 0.5


@dataclass(frozen=True)
class PatchSettings:
    """How slides are cut into patches."""

    microns: float
    mpp: float | None
    min_tissue: float

    def __post_init__(self) -> None:
        check_mpp(self.mpp)
        if not 0 < self.microns <= 2000:
            raise InputError(f"a patch must be above 0 and up to 2000 µm wide; got {self.microns}")
        if not 0 <= self.min_tissue <= 1:
            raise InputError(f"`min_tissue` is a share from 0 to 1; got {self.min_tissue}")


def patch_microns(bundle: Bundle) -> float:
    """Give the width of tissue in a classifier's patch.

    Raises:
        ModelError: The model does not state it.
    """
    if bundle.manifest.patch_microns is None:
        remedy = "repeat its `edgegastro train` command with --mpp"
        if bundle.manifest.network is None:
            remedy = "import it again with `patch_microns`"
        raise ModelError(f"{bundle.folder} does not say how wide its patches are; {remedy}")
    return bundle.manifest.patch_microns


def find_slides(slides: PathLike | Sequence[PathLike], out: Path) -> dict[Path, Path]:
    """List the slides as `find_inputs` does, with one file for each DICOM series."""
    found = find_inputs(slides, SLIDE_SUFFIXES, out)
    return {path: found[path] for path in one_file_a_slide(found)}


def classify_slides(
    slides: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    model: PathLike,
    backend: str = "auto",
    mpp: float | None = None,
    min_tissue: float = MIN_TISSUE,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Cohort:
    """Map the tissue classes of whole slides. Slides that `out` already holds are not done again.

    Args:
        slides: Slide files, or folders, which are searched with their subfolders.
        out: Gets `<stem>` as .html, .csv, .geojson, .png and .json for each slide, in like
            subfolders.
        model: A bundled classifier's name, a bundle or a training run.
        backend: What runs the model.
        mpp: Micrometres a pixel, in place of what the files state.
        min_tissue: The least share of tissue in a patch that is classified.
        scheduler: The address of a Dask cluster that sees the same paths.
        overwrite: Whether to do every slide again, and replace what is in the way.
        progress: Called with the count done and the total.

    Returns:
        The summary of each slide, and the reason for each that failed. One without tissue fails.

    Raises:
        InputError: A setting is out of range, a folder has no slide, or two slides share a name.
        ModelError: The model is no classifier, or does not say how wide its patches are.
    """
    out = Path(out).expanduser()
    bundle = open_bundle(model, "classification")
    patch_settings = PatchSettings(patch_microns(bundle), mpp, min_tissue)
    settings = {
        "model": bundle.manifest.name,
        "model_sha256": bundle.sha256,
        **vars(patch_settings),
    }
    with ExitStack() as stack:
        get_classifier: Callable[[], Classifier] = (
            partial(_worker_classifier, bundle.folder.absolute(), bundle.sha256, backend)
            if scheduler
            else cache(lambda: stack.enter_context(Classifier(bundle, backend)))
        )
        work = partial(_map_slide, get_classifier, patch_settings)
        jobs = [
            Job(path, out / subfolder, OUTPUT_SUFFIXES, settings, work)
            for path, subfolder in find_slides(slides, out).items()
        ]
        if not overwrite:
            jobs = [_without_page_if_finished(job) for job in jobs]
        return run_cohort(jobs, scheduler, overwrite, progress)


def _without_page_if_finished(job: Job) -> Job:
    """A slide that was finished by a release without the page is not done again to get one."""
    with suppress(OSError, ValueError):
        summary = from_json(job.summary_file.read_bytes(), dict)
        if summary.get("patches") and "glass" not in summary and not job.unfinished_marker.exists():
            old = replace(job, suffixes=OUTPUT_SUFFIXES[:-1])
            return old if all(path.is_file() for path in old.outputs) else job
    return job


@lru_cache(maxsize=1)
def _worker_classifier(model: Path, sha256: str, backend: str) -> Classifier:
    """Keep a cluster worker's model open between slides. `sha256` tells a changed model apart."""
    return Classifier(model, backend)


def _map_slide(
    get_classifier: Callable[[], Classifier],
    patch_settings: PatchSettings,
    job: Job,
    progress: Progress,
) -> dict[str, object]:
    with SlideFile(job.source, patch_settings.microns, patch_settings.mpp) as slide:
        classifier = get_classifier()
        survey = slide.survey(patch_settings.min_tissue)
        found = _classify_cells(slide, survey.cells, classifier, progress)
        page = slide_page(slide, survey, found)
    contents = found.csv(), found.geojson(), found.heat_map(survey.overview), page
    for path, content in zip(job.outputs, contents, strict=False):
        write_atomically(path, content)
    return {
        "size": slide.size,
        "mpp": slide.mpp,
        "patch_pixels": slide.patch,
        "patches": len(survey.cells),
        "tissue_mm2": round(len(survey.cells) * slide.patch_mm2, 4),
        "ink_mm2": round(survey.inked * slide.patch_mm2, 4),
        "glass": survey.glass,
        "classes": found.counts,
    }


def _classify_cells(
    slide: SlideFile, cells: list[Cell], classifier: Classifier, progress: Progress
) -> SlideMap:
    model, stain = classifier.bundle.manifest, None
    size = model.input_size
    if model.preprocessing == MACENKO:
        stain = Stain([next(slide.patches([cell], size)) for cell in pick_stain_patches(cells)])

    def classify_block(block: list[Cell]) -> list[Array]:
        return classifier.logits(slide.patches(block, size), stain)

    blocks, done = slide.blocks(cells, size), 0
    rows = {cell: index for index, cell in enumerate(cells)}
    logits = np.empty((len(cells), len(model.classes)), np.float32)
    for block, found in zip(
        blocks, map_in_order(classify_block, blocks, classifier.backend.worker_count), strict=True
    ):
        logits[[rows[cell] for cell in block]] = found
        done += len(block)
        progress(done, len(cells))
    return SlideMap(model, slide.patch, slide.grid, cells, logits)
