"""Run a camera, file or URL through a sink of your own: python whole_video.py SOURCE"""

import sys

import edgegastro

known = set()


def announce(result, frame):
    for lesion in result.lesions:
        if lesion.id not in known:
            known.add(lesion.id)
            print(f"lesion {lesion.id} appears at {result.time:.2f} s, in {lesion.box}")


with edgegastro.open_video(sys.argv[1]) as video, edgegastro.Stream(wait=not video.live) as stream:
    summary = stream.run(video, [announce])
print(f"{summary.frames} frames on {summary.backend}")
