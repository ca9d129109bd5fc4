from pathlib import Path

import pytest

from edgegastro import InputError
from edgegastro.datasets.tables import read_column

IMAGES = [Path("images/1.jpg"), Path("images/b c.png"), Path("images/3.jpg")]


def groups(content):
    Path("groups.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_column(Path("groups.csv"), ["group", "patient"], IMAGES)


@pytest.mark.parametrize(
    "content",
    [
        "image,group\n1.jpg,x\nb c.png,y\n3.jpg,x\n",
        "\ufeffImage;Patient\r\n1.jpg;x\r\nb c.png;y\r\n3.jpg;X \r\n;\r\n",
        'Cases of 2026,,\n\n"note","group","file"\n"a, b","x","1"\n,y,B C\n,x,3.tif\nTotal,,\n',
        "sep=\t\npath\tgroup\nC:\\set\\1.jpg\tx\nimages/b c.png\ty\n3.JPG\tx\nother.jpg\tz",
        "image,group\r1.jpg,Müller\rb c.png,Möller\r3.jpg,Müller".encode("cp1252"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(content):
    first, second, third = groups(content)
    assert first == third != second


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1.jpg,x\nb c.png,y\n3.jpg,x", "no header row"),
        ("image,group\n1.jpg,x".encode("utf-16"), "CSV UTF-8"),
        (
            "image,group\n1.jpg,x\nb c.png,\n3.jpg,x",
            "no group for 1 images, the first being b c.png",
        ),
        ("image,group\n1.jpg,x\n1.jpg,y", "line 3: 1.jpg is listed again"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        groups(content)
