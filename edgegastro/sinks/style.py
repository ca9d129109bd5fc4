"""`Style`: the colours, lines and words of the overlay, the window and the service's picture."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, cast

from PIL import ImageColor

from edgegastro.base.aliases import PathLike, Rgb, Size
from edgegastro.base.toml_files import read_toml
from edgegastro.errors import InputError
from edgegastro.sinks.lettering import check_font

OUTLINE = (0, 255, 96)  # green is the colour that mucosa never has
AMBER = (255, 196, 0)
# These differ in lightness as well as in hue, so that they stay apart from each other and from
# mucosa for eyes that lack any one kind of cone.
CLASS_COLOURS = ((0, 200, 255), (240, 225, 0), (30, 50, 230), (255, 255, 255), (0, 70, 70))
MARKS = ("outline", "box")
LINE_WIDTH, MAX_LINE_WIDTH, REFERENCE_LINES = 3.0, 30.0, 1080
MAX_TEXT = 80  # characters
WORDS = {
    "active": "Looking",
    "frozen": "Frozen picture",
    "not_looking": "NOT LOOKING",
    "starting": "Starting",
    "paused": "Paused",
    "no_signal": "No signal",
    "unusable": "Unusable picture",
    "no_tissue": "No tissue",
    "dark": "Too dark",
    "washed_out": "Washed out",
    "against_wall": "Against the wall",
    "fault": "Fault",
    "research_use_only": "research use only",
    "low_sensitivity": "Low sensitivity",
    "high_sensitivity": "High sensitivity",
    "one_sensitivity": "This model has one sensitivity",
    "threshold": "Threshold {}",
    "marks_hidden": "Marks hidden",
    "recording": "Recording",
    "output_failed": "No {}",
    "still_taken": "Still taken",
    "case": "Case {}",
    "no_case": "No case: not recording",
    "case_ended": "Case ended",
    "landmark": "Marked: {}",
    "replay": "Replay {}",
    "replay_paused": "Replay paused {}",
    "lesion": "Lesion {}",
    "no_more_lesions": "No further lesion",
    "no_seeking": "No seeking while saving",
    "not_possible": "Not possible now",
}


@dataclass(frozen=True)
class Style:
    """How marks and labels look, and what they say.

    A colour is three numbers from 0 to 255 (red, green, blue), or text such as "#00ff60".

    Attributes:
        marks: Whether a lesion gets its outline or its box.
        corners: Bracket the field of view while the model looks, in colour if it marks anything.
        note: One more line in the label.
        banner: While the model is not looking, frame the picture and say so in large letters. It
            is for pictures that go to a screen. `Window` always does this.
        colour: The marks of a model that has one class.
        class_colours: Colours by class name. The first five classes that are left out get colours
            that colour-blind eyes can tell apart; later ones repeat those.
        alert_colour: The colour of "not looking" and of warnings.
        line_width: In pixels on a picture of 1080 lines. It grows and shrinks with the picture.
        words: Your own wording or language, by the keys that docs/screen.md lists.
        names: What to show in place of the name of a class, a classifier, its label or a landmark.
        font: A TrueType or OpenType file. The default has Latin, Greek and Cyrillic letters.

    Raises:
        InputError: A value cannot be used.

    Example:
        >>> style = Style(colour="#00e5ff", line_width=4, words={"not_looking": "KEINE ANALYSE"})
    """

    marks: Literal["outline", "box"] = "outline"
    corners: bool = False
    note: str = ""
    _: KW_ONLY
    banner: bool = False
    colour: Rgb | str = OUTLINE
    class_colours: Mapping[str, Rgb | str] = field(default_factory=dict, hash=False)
    alert_colour: Rgb | str = AMBER
    line_width: float = LINE_WIDTH
    words: Mapping[str, str] = field(default_factory=dict, hash=False)
    names: Mapping[str, str] = field(default_factory=dict, hash=False)
    font: PathLike | None = None

    def __post_init__(self) -> None:
        if self.marks not in MARKS:
            raise InputError(f"unknown style {self.marks!r}; choose from {', '.join(MARKS)}")
        for name, kind in (("note", str), ("corners", bool), ("banner", bool)):
            if isinstance(getattr(self, name), str) is not (kind is str):
                wanted = "text" if kind is str else "true or false"
                raise InputError(f"the style's {name} must be {wanted}")
        if not (isinstance(self.line_width, Real) and 0 < self.line_width <= MAX_LINE_WIDTH):
            raise InputError(
                f"the style's line_width must be above 0 and at most {MAX_LINE_WIDTH:g}; "
                f"got {self.line_width!r}"
            )
        # The tables are copied, since what is drawn from a style is kept for later frames.
        checked = {
            "colour": _rgb(self.colour),
            "alert_colour": _rgb(self.alert_colour),
            "class_colours": {
                name: _rgb(colour) for name, colour in _table(self.class_colours).items()
            },
            "words": _texts(self.words),
            "names": _texts(self.names),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if unknown := sorted(self.words.keys() - WORDS.keys()):
            raise InputError(f"there are no words {unknown[0]!r}; choose from {', '.join(WORDS)}")
        if self.font is not None:
            check_font(self.font)

    @classmethod
    def read(cls, path: PathLike) -> "Style":
        """Read a style from a TOML file, whose keys are the attributes' names.

        Args:
            path: The file. A `font` in it is looked for beside it.

        Raises:
            InputError: The file cannot be read, or a key or value in it cannot be used.
        """
        path, known = Path(path).expanduser(), [one.name for one in fields(cls)]
        values = read_toml(path)
        if unknown := sorted(values.keys() - set(known)):
            raise InputError(f"{path} cannot set {unknown[0]!r}; choose from {', '.join(known)}")
        if "font" in values:
            values["font"] = path.parent / Path(str(values["font"])).expanduser()
        return cls(**values)

    def colour_of(self, label: str | None, classes: Sequence[str] = ()) -> Rgb:
        """Give the colour of a lesion, as red, green and blue.

        Args:
            label: The lesion's class.
            classes: All the classes of its model, as in `Result.classes`.
        """
        if label is not None and label in self.class_colours:
            return cast(Rgb, self.class_colours[label])
        if len(classes) > 1 and label in classes:
            return CLASS_COLOURS[classes.index(label) % len(CLASS_COLOURS)]
        return cast(Rgb, self.colour)

    @property
    def alert_rgb(self) -> Rgb:
        """`alert_colour` as red, green and blue."""
        return cast(Rgb, self.alert_colour)

    def say(self, key: str, value: object = "") -> str:
        """Give the words for a key, with `value` in place of their `{}`."""
        return self.words.get(key, WORDS[key]).replace("{}", str(value))

    def name_of(self, name: str) -> str:
        """Give what is shown for the name of a class, a classifier, its label or a landmark."""
        return self.names.get(name) or name[:1].upper() + name[1:].replace("_", " ")

    def line_width_at(self, size: Size) -> float:
        """Give the width of a mark, in pixels, on a picture of this size."""
        return max(1.0, self.line_width * min(size) / REFERENCE_LINES)


def hex_colour(colour: Rgb) -> str:
    """Write a colour for CSS."""
    return "#{:02x}{:02x}{:02x}".format(*colour)


def _rgb(colour: Any) -> Rgb:
    try:
        parts: Any = ImageColor.getrgb(colour) if isinstance(colour, str) else colour
        red, green, blue = parts
    except (TypeError, ValueError):
        red = green = blue = -1
    if not all(isinstance(part, Integral) and 0 <= int(part) <= 255 for part in (red, green, blue)):
        raise InputError(
            f'{colour!r:.40} is no colour; give it like "#00ff60", or as 3 numbers from 0 to 255'
        )
    return int(red), int(green), int(blue)


def _table(values: object) -> Mapping[str, Any]:
    if not isinstance(values, Mapping):
        raise InputError(f"a style needs a table of names and values here; got {values!r:.40}")
    return values


def _texts(values: object) -> dict[str, str]:
    texts = dict(_table(values))
    for key, text in texts.items():
        if not (isinstance(text, str) and text.strip() and len(text) <= MAX_TEXT):
            raise InputError(f"the words for {key!r} must be text of 1 to {MAX_TEXT} characters")
    return texts


PLAIN = Style()
