"""`report`: a timeline of states and lesions, and each lesion's best picture."""

import base64
from dataclasses import replace
from pathlib import Path

import cv2

from edgegastro.aliases import PathLike, Progress, no_progress
from edgegastro.files import check_outputs, write_atomically
from edgegastro.live.overlay import draw_overlay
from edgegastro.live.results import State, StreamResult
from edgegastro.live.stored import StoredResults
from edgegastro.pages import Html, page, table, tag
from edgegastro.reporting.procedure import Finding, Procedure, Span
from edgegastro.video.frame import Frame
from edgegastro.video.opening import open_video

STATES = {
    State.ACTIVE: ("#3d8bd4", "The model was looking"),
    State.STARTING: ("#c3cad3", "The model was not ready"),
    State.PAUSED: ("#7d8896", "Paused by the operator"),
    State.FROZEN: ("#9b7fd4", "The picture was frozen"),
    State.UNUSABLE: ("#f0b429", "Dark, washed out, or against the wall"),
    State.NO_SIGNAL: ("#2b323c", "No picture came"),
    State.FAULT: ("#dc4437", "The model failed or was late"),
}
LESION = "#16a05d"
WIDTH, LEFT, PICTURE_WIDTH = 1000, 60, 480


def report(
    results: PathLike,
    out: PathLike,
    *,
    video: PathLike | None = None,
    keep_border: bool = False,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Procedure:
    """Write one HTML page. Pictures from `video` show only the view, unless `keep_border`."""
    stored = StoredResults(Path(results))
    check_outputs(
        [Path(out)], [stored.path, *([Path(video)] if video else [])], overwrite=overwrite
    )
    procedure = Procedure(stored)
    pictures = _pictures(stored, procedure, video, keep_border, progress) if video else {}
    facts = [
        ("Length", f"{_clock(procedure.seconds)}, {procedure.frames} frames"),
        ("Tracked lesions", len(procedure.findings)),
        ("Model", f"{stored.header.get('model')} on {stored.header.get('backend')}"),
    ]
    cut_off = "The results stop short, as after a kill or a power cut."
    states = [
        (Html(tag("i", style=f"background: {colour}") + state.value), meaning, _clock(seconds))
        for state, (colour, meaning) in STATES.items()
        if (seconds := procedure.seconds_in(state))
    ]
    cards = (_card(id, finding, pictures.get(id)) for id, finding in procedure.findings.items())
    caution = "A lesion that leaves the view and returns may be counted again."
    nothing = "Nothing was marked. That means nothing was found only while the state is active."
    content = page(
        "Procedure report",
        "" if stored.summary else tag("p", cut_off, class_="warning"),
        table([], facts),
        tag("h2", "Timeline"),
        _timeline(procedure),
        table(["State", "Meaning", "Time"], states),
        tag("h2", "Lesions"),
        tag("p", caution if procedure.findings else nothing, class_="quiet"),
        tag("div", *cards, class_="cards"),
    )
    write_atomically(Path(out), content)
    return procedure


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def _timeline(procedure: Procedure) -> Html:
    scale = (WIDTH - LEFT) / (procedure.seconds or 1)

    def bar(span: Span, y: int, colour: str, name: str) -> Html:
        x, width = LEFT + scale * span.start, max(1, scale * (span.end - span.start))
        tip = tag("title", f"{name}, {_clock(span.start)} to {_clock(span.end)}")
        return tag("rect", tip, x=f"{x:.1f}", y=y, width=f"{width:.1f}", height=26, fill=colour)

    parts = [tag("text", "State", x=0, y=18), tag("text", "Lesions", x=0, y=52)]
    parts.append(tag("rect", x=LEFT, y=34, width=WIDTH - LEFT, height=26, fill="#f1f3f6"))
    # Brief breaks come last, or the long spans beside them would hide them.
    for span in sorted(procedure.states, key=lambda span: span.state is not State.ACTIVE):
        parts.append(bar(span, 0, STATES[span.state][0], span.state.value))
    for id, finding in procedure.findings.items():
        bars = (bar(span, 34, LESION, f"lesion {id}") for span in finding.spans)
        parts.append(tag("a", *bars, href=f"#lesion-{id}"))
    for tick, anchor in enumerate(["start", "middle", "middle", "middle", "end"]):
        x = LEFT + (WIDTH - LEFT) * tick / 4
        parts.append(
            tag("text", _clock(procedure.seconds * tick / 4), x=x, y=78, text_anchor=anchor)
        )
    return tag("svg", *parts, viewBox=f"0 0 {WIDTH} 92")


def _card(id: int, finding: Finding, picture: str | None) -> Html:
    caption = tag(
        "figcaption",
        tag("b", f"Lesion {id}"),
        f" from {_clock(finding.spans[0].start)}",
        tag(
            "div",
            f"marked for {finding.seconds:.1f} s, score {finding.best.score:.2f}",
            class_="quiet",
        ),
    )
    image = tag("img", src=picture, alt=f"Lesion {id}") if picture else ""
    return tag("figure", image, caption, id=f"lesion-{id}")


def _pictures(
    stored: StoredResults,
    procedure: Procedure,
    video: PathLike,
    keep_border: bool,
    progress: Progress,
) -> dict[int, str]:
    """Of each lesion's best frame, or of the next one with it where the recording lacks that."""
    wanted, pictures = dict(procedure.findings), {}
    with open_video(video) as source:
        for result, frame in stored.with_frames(source):
            for lesion in result.lesions:
                id = lesion.id or 0
                if id in wanted and result.frame >= wanted[id].best_frame:
                    pictures[id] = _picture(replace(result, lesions=[lesion]), frame, keep_border)
                    del wanted[id]
            if not wanted:
                break
            progress(result.frame + 1, procedure.frames)
    return pictures


def _picture(result: StreamResult, frame: Frame, keep_border: bool) -> str:
    rgb = draw_overlay(frame, result, keep_border=keep_border).rgb()
    if result.view and not keep_border:
        x0, y0, x1, y1 = result.view.box
        rgb = rgb[y0:y1, x0:x1]
    size = PICTURE_WIDTH, max(1, round(PICTURE_WIDTH * len(rgb) / len(rgb[0]) / frame.pixel_aspect))
    small = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR))[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
