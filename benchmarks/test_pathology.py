"""Stain and slides beside the usual tools, and what colour alone scores."""

import itertools
import time
from functools import partial

import cv2
import numpy as np
import pytest
import tifffile
import torchstain
from sklearn.ensemble import RandomForestClassifier

import edgegastro
from benchmarks.timing import PEERS, megabytes_while, milliseconds_each, printed_by
from edgegastro.datasets.classes import class_samples
from edgegastro.training.data.splitting import Splitter
from tests.support.commands import COMMAND

MODEL, TILE, MPP = "colorectal-tissue", 512, 0.495


@pytest.fixture(scope="module")
def patches(data):
    paths = sorted(data.glob("crc-histology/*/00?.jpg"))
    return [edgegastro.read_image(path) for path in paths if path.parent.name != "empty"]


def generate_slide(path, patches, side, tissue_side):
    """A JPEG pyramid of glass, with a square of real patches in its corner."""
    mosaic = np.vstack([np.hstack(patches[-16:][row::4]) for row in range(4)])[:TILE, :TILE]
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for scale in (1, 4, 16):
            small = np.tile(
                cv2.resize(mosaic, (TILE // scale,) * 2, interpolation=cv2.INTER_AREA),
                (scale, scale, 1),
            )
            glass, tissue = (
                cv2.imencode(".jpg", tile[..., ::-1])[1].tobytes()
                for tile in (np.full_like(small, 243), small)
            )
            corners = itertools.product(range(0, side // scale, TILE), repeat=2)
            tiff.write(
                (tissue if max(corner) * scale < tissue_side else glass for corner in corners),
                shape=(side // scale, side // scale, 3),
                dtype="u1",
                tile=(TILE, TILE),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(2, 2),
                subfiletype=int(scale > 1),
                resolution=(1e4 / MPP / scale,) * 2,
                resolutionunit=3,
            )
    return path


def test_stain(side_by_side, patches, note):
    patches = [cv2.resize(patch, (224, 224)) for patch in patches]
    theirs = torchstain.normalizers.MacenkoNormalizer(backend="numpy")
    ways = {
        "torchstain": lambda patch: theirs.normalize(patch, stains=False)[0],
        "Stain": lambda patch: edgegastro.Stain([patch]).normalise(patch),
    }
    gaps = [cv2.absdiff(*(way(patch) for way in ways.values())).mean() for patch in patches]
    note(f"mean difference from torchstain: {np.mean(gaps):.2f} levels")
    timed = {
        name: partial(milliseconds_each, lambda way=way: len([*map(way, patches)]))
        for name, way in ways.items()
    }
    side_by_side(timed, [("torchstain", "Stain")])


def test_slide_side_by_side(side_by_side, patches, tmp_path):
    slide = generate_slide(tmp_path / "a.tif", patches, 8192, 8192)

    def ours():
        cohort = edgegastro.classify_slides(slide, tmp_path, model=MODEL, overwrite=True)
        return cohort.summaries[slide]["patches"]

    contenders = {
        "slide": partial(milliseconds_each, ours),
        "usual script": partial(printed_by, PEERS, "slide", MODEL, slide),
    }
    side_by_side(contenders, [("usual script", "slide")])


@pytest.mark.parametrize("tissue_side", [8192, 16384, 50_000])
def test_a_huge_slide(benchmark, patches, tmp_path, note, tissue_side):
    slide = generate_slide(tmp_path / "a.tif", patches, 50_000, tissue_side)
    command, start = (
        [*COMMAND, "slide", slide, "--model", MODEL, "--out", tmp_path],
        time.monotonic(),
    )
    peak = max(benchmark.pedantic(megabytes_while, [command], rounds=1))
    count = len((tmp_path / "a.csv").read_text().splitlines()) - 1
    note(f"50,000 pixels square, {count} patches: {time.monotonic() - start:.1f} s, {peak:.0f} MB")


@pytest.mark.parametrize("split_file", [None, "slide-split.csv"])
def test_what_a_colour_histogram_scores(benchmark, data, note, split_file):
    folder = data / "crc-histology"
    splitter = Splitter(0, 0.15, 0.15, keep_groups=False)
    split = splitter.split([folder], class_samples, split_file and folder / split_file)

    def table(samples):
        pictures = ([edgegastro.read_image(sample.image)] for sample in samples)
        counts = [
            cv2.calcHist(one, [0, 1, 2], None, [8] * 3, [0, 256] * 3).ravel() for one in pictures
        ]
        return counts, [sample.label for sample in samples]

    forest = benchmark.pedantic(
        RandomForestClassifier(random_state=0).fit, table(split.train), rounds=1
    )
    accuracy = forest.score(*table(split.test))
    note(f"colour histogram on {split_file or 'the random split'}: {accuracy:.1%}")
