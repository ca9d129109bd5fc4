import struct
import subprocess
import sys
import threading
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from edgegastro import InputError, open_video, stream_video
from edgegastro.video import container
from edgegastro.video.file_times import FrameClock
from tests.support.pictures import RED, close_to, flat, mucosa, write_video

COUNT = 12


def moving():
    return [np.roll(mucosa(size=(160, 128)), 3 * index, axis=1) for index in range(COUNT)]


def write_damaged(name, codec, damage_last):
    """Every frame is a key frame, and the last can be half noise."""
    options = {"movflags": "faststart"} if name.endswith(".mp4") else None
    with av.open(name, "w", container_options=options) as output:
        stream = output.add_stream(codec, rate=25, options={"g": "1", "qmax": "2"})
        stream.width, stream.height, stream.pix_fmt = 160, 128, "yuv420p"
        frames = [av.VideoFrame.from_ndarray(picture, "rgb24") for picture in moving()]
        packets = [packet for frame in [*frames, None] for packet in stream.encode(frame)]
        if damage_last:
            content = bytes(packets[-1])
            half = len(content) // 2
            packets[-1].update(content[:half] + (b"\0\0\3\1" * half)[: len(content) - half])
        output.mux(packets)
    return Path(name)


KINDS = [
    ("a.mp4", "libx264"),
    ("a.mkv", "libx264"),
    ("a.avi", "mpeg4"),
    ("a.ts", "libx264"),
    ("a.m2ts", "mpeg2video"),
    ("a.mpg", "mpeg1video"),
    ("a.vob", "mpeg2video"),
]


@pytest.fixture(params=[1, 2, 8])
def cores(request, monkeypatch):
    """Decoder threads report damage late."""
    monkeypatch.setattr(container, "usable_cores", lambda: request.param)


@pytest.mark.parametrize(("name", "codec"), KINDS)
def test_a_damaged_last_frame_is_counted_and_is_no_error(name, codec, cores):
    video = open_video(write_damaged(name, codec, True))
    assert len(list(video)) + video.damaged == COUNT
    # Before release 18, PyAV drops the frames that other threads had ready when one fails.
    is_exact = container.usable_cores() < 4 or int(av.__version__.split(".")[0]) >= 18
    assert 1 <= video.damaged <= (1 if is_exact else 4)


@pytest.mark.parametrize(("name", "codec"), KINDS)
def test_a_file_that_stops_inside_a_frame_is_cut_short(name, codec, cores):
    path = write_damaged(name, codec, False)
    content = path.read_bytes()
    with av.open(name) as whole:
        middle = bytes(list(whole.demux())[7])
    position = next(
        found
        for start in range(len(middle) // 2, len(middle), 16)
        if (found := content.find(middle[start : start + 24])) > len(content) // 2
    )
    block = {".ts": 188, ".m2ts": 192, ".mpg": 2048, ".vob": 2048}.get(path.suffix, 1)
    for size in position, position - position % block:
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match="cut short"):
            list(open_video(path))


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.ts", "mpeg2video"), ("a.mkv", "mpeg1video")]
)
def test_reading_ahead_changes_no_frame_and_no_count(name, codec, monkeypatch):
    with av.open(name, "w") as output:
        stream = output.add_stream(codec, rate=25, options={"g": "5", "qmax": "2"})
        stream.width, stream.height, stream.pix_fmt = 160, 128, "yuv420p"
        frames = [av.VideoFrame.from_ndarray(picture, "rgb24") for picture in moving()]
        packets = [packet for frame in [*frames, None] for packet in stream.encode(frame)]
        half, damaged_frame = packets[6].size // 2, packets[6].pts
        packets[6].update((bytes(packets[6])[:half] + b"\0\0\3\1" * half)[: packets[6].size])
        output.mux(packets)

    def read(cores):
        monkeypatch.setattr(container, "usable_cores", lambda: cores)
        video = open_video(name)
        return [(frame.time, frame.rgb().tobytes(), video.damaged) for frame in video]

    alone = read(1)
    assert alone[0][2] == 0 < alone[-1][2]
    assert damaged_frame not in [round(25 * time) for time, _, _ in alone]
    assert read(2) == alone


def test_a_file_is_decoded_ahead_on_a_thread_that_ends_with_it(monkeypatch):
    monkeypatch.setattr(container, "usable_cores", lambda: 2)
    path, before = write_video("a.mp4", moving()), set(threading.enumerate())
    with open_video(path) as video:
        next(video)
        (decoder,) = set(threading.enumerate()) - before
    assert not decoder.is_alive()


def test_a_hosts_thread_reads_on_after_its_main_thread_has_ended():
    program = f"""
import threading
from edgegastro.video import container, opening
container.usable_cores = lambda: 2
video = opening.open_video({str(write_video("a.mp4", moving()))!r})
next(video)
threading.Thread(target=lambda: (threading.main_thread().join(), print(len(list(video))))).start()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == f"{COUNT - 1}\n"


def test_a_bare_stream_with_a_damaged_last_frame_is_whole_if_it_has_its_end_code():
    path = write_damaged("a.m1v", "mpeg1video", True)
    with pytest.raises(InputError, match="cut short"):
        list(open_video(path))
    path.write_bytes(path.read_bytes() + b"\0\0\1\xb7")
    summary = stream_video(path)
    assert (summary.frames, summary.damaged_frames) == (COUNT - 1, 1)


@pytest.mark.parametrize("starts", [(0, 90_000), (90_000, 0), (0, 400, 200_000)])
def test_joined_recordings_play_on_without_their_clocks_leaps(starts):
    parts = [write_video("a.ts", [flat()] * 5, ticks=range(s, s + 5)).read_bytes() for s in starts]
    Path("joined.ts").write_bytes(b"".join(parts))
    times = [frame.time for frame in open_video("joined.ts")]
    assert times == pytest.approx(np.arange(5 * len(starts)) / 25, abs=0.002)


def test_one_timeline_keeps_a_pause_but_not_a_leap():
    path = write_video("a.mkv", [flat()] * 6, ticks=[0, 1, 2, 1502, 1503, 300_000], codec="ffv1")
    times = [frame.time for frame in open_video(path)]
    assert times == pytest.approx([0, 0.04, 0.08, 60.08, 60.12, 60.16])


@pytest.mark.parametrize("seed", range(20))
def test_times_strictly_increase_whatever_the_stamps(seed):
    rng = np.random.default_rng(seed)
    stamps = rng.choice([0, 1e-7, 0.04, 0.04, -0.04, 3, 1e5, -1e5], 200).cumsum()
    clock = FrameClock(1 / rng.uniform(0.5, 1000), 10)
    times = [clock.time_of(None if rng.random() < 0.1 else stamp) for stamp in stamps]
    assert times[0] == 0 and 0 < np.diff(times).min() <= np.diff(times).max() <= 10


def test_an_audio_stream_that_starts_midway():
    first = write_video("a.ts", [flat(size=(64, 48))] * 300, codec="mpeg2video")
    with av.open(str(first)) as source, av.open("b.ts", "w") as output:
        video = output.add_stream_from_template(source.streams.video[0])
        audio = output.add_stream("mp2", rate=48_000)
        for packet in source.demux():
            if packet.size:
                packet.stream, packet.pts, packet.dts = (
                    video,
                    packet.pts + 1_080_000,
                    packet.dts + 1_080_000,
                )
                output.mux(packet)
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 96_000), np.int16), "s16", "stereo")
        sound.sample_rate, sound.pts, sound.time_base = 48_000, 20 * 48_000, Fraction(1, 48_000)
        output.mux(audio.encode(sound))
    # FFmpeg looks for streams at both ends of a file.
    plain, padding = first.read_bytes(), b"\x47\x1f\xff\x10".ljust(188, b"\xff") * 2000
    Path("late.ts").write_bytes(b"".join([plain, Path("b.ts").read_bytes(), padding, plain]))
    with av.open("late.ts") as joined:
        assert not joined.streams.audio
    assert len(list(open_video("late.ts"))) == 900


@pytest.mark.parametrize(
    ("name", "still_size", "default"),
    [("a.mkv", (320, 240), 1), ("a.mkv", (64, 48), None), ("a.mp4", (320, 240), 0)],
)
def test_a_thumbnail_track_is_passed_over(name, still_size, default):
    with av.open(name, "w") as output:
        streams = [output.add_stream("libx264", rate=25) for _ in range(2)]
        for stream, size in zip(streams, [still_size, (96, 64)], strict=True):
            stream.width, stream.height = size
        if default is not None:
            streams[default].disposition = av.stream.Disposition.default.value
        for stream, count in zip(streams, [1, 5], strict=True):
            for _ in range(count):
                picture = flat(size=(stream.width, stream.height))
                output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            output.mux(stream.encode(None))
    assert [frame.size for frame in open_video(name)] == [(96, 64)] * 5


@pytest.mark.parametrize(
    ("matrix", "upright"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((-1, 0, 0, -1), lambda picture: np.rot90(picture, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((0, 1, -1, 0), lambda picture: np.rot90(picture, 3)),
        ((0, 1, 1, 0), lambda picture: picture.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda picture: np.rot90(picture, 2).swapaxes(0, 1)),
    ],
)
def test_every_turn_and_mirror(matrix, upright):
    picture = moving()[0]
    content = write_video("a.mov", [picture] * 2, codec="png", pixels="rgb24").read_bytes()
    a, b, c, d = (65536 * entry for entry in matrix)
    start, tag = content.index(b"tkhd") + 44, struct.pack(">9i", a, b, 0, c, d, 0, 0, 0, 1 << 30)
    Path("b.mov").write_bytes(content[:start] + tag + content[start + 36 :])
    shown = [frame.rgb() for frame in open_video("b.mov")]
    assert np.array_equal(shown, [upright(picture)] * 2)


def hlg(light):
    return np.sqrt(3 * (light * 0.203) ** (1 / 1.2)).clip(max=0.5) + (
        0.17883277 * np.log((12 * (light * 0.203) ** (1 / 1.2)).clip(1) - 0.28466892) + 0.05991073
    )


def pq(light):
    power = (light * 0.0203) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


@pytest.mark.parametrize(
    ("transfer", "curve"),
    [("arib-std-b67", hlg), ("smpte2084", pq), ("bt2020-10", lambda light: light ** (1 / 2.4))],
)
def test_hdr_red_is_red_for_the_model_and_in_the_saved_video(transfer, curve):
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    signal = curve(to_bt2020 @ np.divide(RED, 255) ** 2.4)
    options = {"x264-params": f"colorprim=bt2020:transfer={transfer}"}
    pictures = [flat((255 * signal).round())] * 2
    path = write_video("a.mp4", pictures, pixels="yuv420p10le", options=options)
    stream_video(path, output="saved.mp4", keep_border=True)
    for frame in (*open_video(path), *open_video("saved.mp4")):
        assert close_to(frame.rgb()[:200], RED, 10)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_skipping_starts_at_a_key_frame_and_keeps_the_times(name):
    path = write_video(name, [flat(size=(32, 32))] * 20, options={"g": "5"})
    video = open_video(path)
    video.skip_towards(0.5)
    assert [frame.time for frame in video] == pytest.approx(np.arange(10, 20) / 25)
