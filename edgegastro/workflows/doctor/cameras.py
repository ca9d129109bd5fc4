"""Checks of the V4L2 devices."""

from dataclasses import replace
from pathlib import Path

from edgegastro.errors import InputError
from edgegastro.workflows.doctor.finding import Finding

DEVICES = Path("/dev")


def check_cameras() -> list[Finding]:
    """Describe each /dev/video device, or say that there is none."""
    if paths := sorted(DEVICES.glob("video[0-9]*")):
        return list(map(_check_camera, paths))
    remedy = "plug the grabber in; in a container, pass it through with --device"
    return [Finding("Camera", "absent", "no /dev/video device", remedy)]


def _check_camera(path: Path) -> Finding:
    from edgegastro.video.v4l2.camera import describe_camera
    from edgegastro.video.v4l2.identity import NotACamera

    try:
        return Finding("Camera", "ok", describe_camera(path))
    except InputError as error:
        finding = Finding.of_error("Camera", error)
        # Most USB cameras come with a second node, for metadata.
        return replace(finding, status="absent") if isinstance(error, NotACamera) else finding
