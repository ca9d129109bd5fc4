"""`convert` to DICOM, checked by dicom3tools and stored in an Orthanc that the test starts."""

import io
import json
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import closing, suppress
from pathlib import Path

import av
import numpy as np
import pydicom
import pytest
from pydicom import uid

from edgegastro import InputError, open_video, read_results, stream_video
from edgegastro.workflows.convert.conversion import convert
from edgegastro.workflows.convert.study_fields import StudyFields
from tests.support.cases import CASE_FRAMES, CASE_IDS
from tests.support.pictures import PANEL_WIDTH, mucosa, screen, write_video

highdicom = pytest.importorskip("highdicom")
PATIENT = StudyFields(
    patient_id="P-7", patient_name="Ångström^Zoë", birth_date="1970-02-01", sex="f"
)


def program(name):
    return (
        shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"needs {name}")
    )


def read_study(folder):
    return {path.stem: pydicom.dcmread(path) for path in sorted(Path(folder).iterdir())}


def check_valid(folder):
    for path in Path(folder).iterdir():
        done = subprocess.run([program("dciodvfy"), path], capture_output=True, errors="replace")
        assert "Error" not in done.stderr and done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def study(day, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    convert(day / "day.jsonl", out, to="dicom", video=day / "source.mp4", case=2, study=PATIENT)
    return out


def test_one_study_has_the_given_patient_and_says_research_use(study):
    objects = read_study(study)
    assert [one.SOPClassUID for one in objects.values()] == [
        uid.SegmentationStorage,
        uid.VLEndoscopicImageStorage,
        uid.ComprehensiveSRStorage,
        uid.VideoEndoscopicImageStorage,
    ]
    assert len({one.StudyInstanceUID for one in objects.values()}) == 1
    for one in objects.values():
        given = one.PatientID, one.PatientName, one.PatientBirthDate, one.PatientSex
        assert given == ("P-7", "Ångström^Zoë", "19700201", "F") and not one.StudyDate
        assert "research use only" in one.SeriesDescription
    assert not any(CASE_IDS[1].encode() in path.read_bytes() for path in study.iterdir())


def test_pictures_are_blanked_and_the_report_leads_to_the_outline(study, day):
    still = pydicom.dcmread(study / "lesion-0001.dcm")
    with open_video(study / "video-1.dcm") as video:
        pictures = [frame.rgb() for frame in video]
    assert len(pictures) == CASE_FRAMES == pydicom.dcmread(study / "video-1.dcm").NumberOfFrames
    for picture in [still.pixel_array, *pictures]:
        assert picture[:, : PANEL_WIDTH - 20].max() < 8 and picture[300, 400, 0] > 150
    outline = highdicom.seg.segread(study / "lesion-0001-outline.dcm")
    mask = outline.get_pixels_by_source_instance([still.SOPInstanceUID])[0, ..., 0]
    marks = list(read_results(day / "day.jsonl"))[CASE_FRAMES:]
    assert mask.any() and any(np.array_equal(mask, result.mask) for result in marks)
    (group,) = highdicom.sr.srread(
        study / "report.dcm"
    ).content.get_volumetric_roi_measurement_groups()
    assert group.referenced_segment.referenced_sop_instance_uid == outline.SOPInstanceUID
    assert group.tracking_uid == outline.SegmentSequence[0].TrackingUID


def test_dciodvfy_finds_no_error(study):
    check_valid(study)


def test_a_case_without_lesions_in_an_awkward_video_is_valid_in_parts(monkeypatch):
    pictures = [screen(np.roll(mucosa(False), n, axis=1))[:359, :639] for n in range(4)]
    write_video("a.mkv", pictures, codec="ffv1", pixels="yuv444p", aspect=4)
    stream_video("a.mkv", results="a.jsonl", backend="onnxruntime", threshold=0.999)
    monkeypatch.setattr("edgegastro.workflows.convert.dicom_video.MAX_BYTES", -1)
    convert("a.jsonl", "out", to="dicom", video="a.mkv")
    objects = read_study("out")
    assert list(objects) == ["report", "video-1", "video-2", "video-3", "video-4"]
    (mp4,) = pydicom.encaps.generate_frames(objects["video-2"].PixelData, number_of_frames=1)
    with av.open(io.BytesIO(mp4)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.profile, codec.width) == ("High", 1920) and objects["video-2"].Columns == 1920
    check_valid("out")


@pytest.mark.filterwarnings("error:.*person name")
def test_a_worklist_item_gives_the_fields_and_may_not_be_contradicted(day):
    item, step = pydicom.Dataset(), pydicom.Dataset()
    item.SpecificCharacterSet, item.PatientName, item.PatientID = "ISO_IR 100", "José Ñu", "W1"
    item.StudyInstanceUID, item.AccessionNumber = "1.2.826.0.1.3680043.8.498.1", "A1"
    step.ScheduledProcedureStepStartDate = "20270104"
    item.ScheduledProcedureStepSequence = [step]
    item.save_as("item.wl", implicit_vr=True)
    case = min((day / "cases").iterdir())
    with pytest.raises(InputError, match="`patient_id` differs"):
        convert(case, "out", to="dicom", worklist="item.wl", study=PATIENT)
    with pytest.raises(InputError, match="several cases"):
        convert(day / "cases", "out", to="dicom", worklist="item.wl")
    convert(case, "out", to="dicom", worklist="item.wl")
    for one in read_study("out").values():
        assert (one.PatientName, one.AccessionNumber, one.StudyDate) == (
            "José Ñu",
            "A1",
            "20270104",
        )
        assert one.StudyInstanceUID == item.StudyInstanceUID


@pytest.fixture
def orthanc():
    """Start an Orthanc that answers only this machine, and give a function that asks it."""
    with closing(socket.socket()) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    name = f"test-{uid.generate_uid()}"
    settings = {
        "Name": name,
        "HttpPort": port,
        "DicomServerEnabled": False,
        "RemoteAccessAllowed": False,
    }
    Path("orthanc.json").write_text(json.dumps(settings))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, body=None):
        with opener.open(f"http://127.0.0.1:{port}/{path}", body, timeout=60) as reply:
            return reply.read()

    with subprocess.Popen(
        [program("Orthanc"), "orthanc.json"], stderr=subprocess.DEVNULL
    ) as server:
        try:
            for _ in range(600):
                assert server.poll() is None, "Orthanc did not start"
                with suppress(OSError):
                    assert json.loads(ask("system"))["Name"] == name
                    break
                time.sleep(0.1)
            yield ask
        finally:
            server.kill()


def test_orthanc_stores_the_study_and_gives_it_back(study, orthanc):
    stored = {}
    for path in study.iterdir():
        stored[path.stem] = json.loads(orthanc("instances", path.read_bytes()))["ID"]
        assert orthanc(f"instances/{stored[path.stem]}/file") == path.read_bytes()
    (found,) = json.loads(orthanc("studies?expand"))
    assert found["PatientMainDicomTags"]["PatientName"] == "Ångström^Zoë"
    assert len(found["Series"]) == 4
    assert orthanc(f"instances/{stored['lesion-0001']}/preview").startswith(b"\x89PNG")
    assert b"research use only" in orthanc(f"instances/{stored['report']}/tags")


def test_a_video_that_is_thinned_states_the_rate_that_is_left():
    frames = [screen(np.roll(mucosa(False), n, axis=1)) for n in range(8)]
    stream_video(frames, frame_rate=100, results="a.jsonl", clean_output="a.mp4")
    convert("a.jsonl", "out", to="dicom", video="a.mp4", study=PATIENT)
    video = pydicom.dcmread("out/video-1.dcm")
    assert (video.NumberOfFrames, video.CineRate, video.FrameTime) == (4, 50, 20)
