from collections import Counter
from pathlib import Path

import pytest

from edgegastro import InputError
from edgegastro.datasets.classes import class_samples
from tests.support.tissue import write_classes

GASTRIC = {"Abnormal": 0.6, "Normal": 0.1}


def labels(folder):
    return Counter(sample.label for sample in class_samples(Path(folder)))


def test_gashissdb_is_read_whole_or_by_size():
    for side in (80, 120, 160):
        write_classes(f"download/GasHisSDB/{side}", 2, GASTRIC, side)
    assert labels("download") == labels("download/GasHisSDB") == {"Abnormal": 6, "Normal": 6}
    assert labels("download/GasHisSDB/160") == {"Abnormal": 2, "Normal": 2}


def test_classes_may_be_numbers_and_hold_tiffs_in_folders_of_their_own():
    write_classes("set", 2, {"0": 0.1, "1/slide-a": 0.5, "1/slide-b": 0.5}, suffix=".tif")
    Path("set/0/._0.tif").write_text("left by macOS")
    assert labels("set") == {"0": 2, "1": 4}


def test_a_table_tells_images_of_one_name_apart_by_their_class():
    write_classes("set", 1)
    Path("set/groups.csv").write_text(
        "Image;Slide\r\nC:\\set\\Dense\\0.png;a\r\nsparse/0.jpg;b\r\n"
    )
    assert [sample.group for sample in class_samples(Path("set"))] == ["a", "b"]
    Path("set/groups.csv").write_text("image,group\ndense/0.png,a\n")
    with pytest.raises(InputError, match=r"sparse/0\.png"):
        class_samples(Path("set"))


def test_other_layouts_are_named():
    write_classes("set/train", 1), write_classes("set/test", 1)
    with pytest.raises(InputError, match="split already"):
        labels("set")
    with pytest.raises(InputError, match="a folder for each class"):
        labels("set/train/dense")
