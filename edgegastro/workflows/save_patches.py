"""`save_patches`: training patches from the regions that QuPath annotations outline."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from edgegastro.base.aliases import PathLike, Progress, Size, no_progress
from edgegastro.base.csv_files import encode_csv
from edgegastro.base.files import check_outputs, write_atomically
from edgegastro.datasets.tables import GROUPS_FILE
from edgegastro.errors import InputError, require_extra
from edgegastro.imaging.resizing import smooth_resize
from edgegastro.imaging.stills import encode_png
from edgegastro.models.manifest import INPUT_SIDES
from edgegastro.pathology.regions import label_cells, read_regions
from edgegastro.pathology.slide_file import SlideFile
from edgegastro.workflows.cohort import Cohort, Job, run_cohort
from edgegastro.workflows.slide import MIN_TISSUE, PatchSettings, find_slides

PATCH_NAME = re.compile(r"(.+)_x\d+_y\d+")


def save_patches(
    slides: PathLike | Sequence[PathLike],
    annotations: PathLike,
    out: PathLike,
    *,
    microns: float = 112.0,
    pixels: int = 224,
    mpp: float | None = None,
    min_tissue: float = MIN_TISSUE,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Cohort:
    """Cut training patches from the regions that QuPath annotations outline on whole slides.

    Args:
        slides: Slide files, or folders, which are searched with their subfolders.
        annotations: A folder with `<stem>.geojson` for each slide, or one slide's file.
        out: Gets `<class>/<slide>_x<X>_y<Y>.png` and `groups.csv`, as `train` reads them.
        microns: The width of tissue in a patch.
        pixels: The width and height at which patches are saved.
        mpp: Micrometres a pixel, in place of what the files state.
        min_tissue: The least share of tissue in a patch that is saved.
        scheduler: The address of a Dask cluster that sees the same paths.
        overwrite: Whether to do every slide again, and replace what is in the way.
        progress: Called with the count done and the total.

    Returns:
        The summary of each slide, and the reason for each that failed.

    Raises:
        InputError: A setting is out of range, or `slides` or `annotations` cannot be used.
        OutputError: `out` holds patches of these slides that an earlier call did not write.
    """
    out = Path(out).expanduser()
    patch_settings = PatchSettings(microns, mpp, min_tissue)
    if pixels not in INPUT_SIDES:
        raise InputError(
            f"`pixels` must be from {INPUT_SIDES[0]} to {INPUT_SIDES[-1]}; got {pixels!r}"
        )
    paths = find_slides(slides, out)
    geojson = Path(annotations).absolute()
    if not (geojson.is_dir() or (geojson.is_file() and len(paths) == 1)):
        raise InputError(f"{annotations} must be a folder with <stem>.geojson for each slide")
    jobs = []
    for path in paths:
        file = _annotations_of(path, geojson) if geojson.is_dir() else geojson
        digest = hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None
        settings = {**vars(patch_settings), "pixels": pixels, "annotations_sha256": digest}
        jobs.append(
            Job(
                path,
                out,
                (),
                settings,
                partial(_cut_patches, file, patch_settings, (pixels, pixels)),
            )
        )
    fresh = {
        job.source.stem
        for job in jobs
        if not (job.summary_file.exists() or job.unfinished_marker.exists())
    }
    in_the_way = [path for path, slide in _saved_patches(out) if slide in fresh]
    table = [] if any(out.glob("*.json")) else [out / GROUPS_FILE]  # else it is ours
    check_outputs(in_the_way + table, [], overwrite=overwrite)
    cohort = run_cohort(jobs, scheduler, overwrite, progress)
    rows = [(path.relative_to(out), slide) for path, slide in _saved_patches(out)]
    if rows:
        write_atomically(out / GROUPS_FILE, encode_csv(["image", "group"], rows))
    return cohort


def _annotations_of(slide: Path, folder: Path) -> Path:
    """QuPath's scripts name the file of a.ome.tif with or without the `.ome`."""
    stems = slide.stem, re.sub(r"(?i)\.ome$", "", slide.stem), slide.name
    files = [folder / f"{stem}.geojson" for stem in stems]
    return next((file for file in files if file.is_file()), files[0])


def _saved_patches(folder: Path) -> list[tuple[Path, str]]:
    matches = ((path, PATCH_NAME.fullmatch(path.stem)) for path in sorted(folder.glob("*/*.png")))
    return [(path, match[1]) for path, match in matches if match]


def _cut_patches(
    file: Path, patch_settings: PatchSettings, size: Size, job: Job, progress: Progress
) -> dict[str, object]:
    require_extra("pathology", "shapely")
    regions = read_regions(file)
    with SlideFile(job.source, patch_settings.microns, patch_settings.mpp) as slide:
        cells = slide.survey(patch_settings.min_tissue).cells
        labels = label_cells(cells, slide.patch, regions)
        if not labels:
            raise InputError(f"no region of {file} holds a whole patch of tissue; check `mpp`")
        for path, source in _saved_patches(job.folder):
            if source == job.source.stem:  # cut under other annotations, perhaps as another class
                path.unlink()
        blocks = slide.blocks(list(labels), size)
        for done, block in enumerate(blocks, 1):
            for (row, column), patch in zip(block, slide.patches(block, size), strict=True):
                name = f"{job.source.stem}_x{column * slide.patch[0]}_y{row * slide.patch[1]}.png"
                content = encode_png(smooth_resize(patch, size))
                write_atomically(job.folder / labels[row, column] / name, content, sync=False)
            progress(done, len(blocks))
    return {"patches": len(labels), "classes": dict(Counter(labels.values()))}
