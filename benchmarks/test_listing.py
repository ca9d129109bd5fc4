"""How long it takes to list annotated sets."""

import time

import pytest

from edgegastro.datasets.folders import read_samples


@pytest.mark.parametrize(
    "name", ["cvc-clinicdb", "neopolyp/val", "kvasir-seg/val", "gastric-polyps/train"]
)
def test_listing_a_set(data, name):
    start = time.process_time()
    samples = read_samples(data / name)
    print(f"{name}: {(time.process_time() - start) / len(samples) * 1000:.1f} ms an image")
    assert samples
