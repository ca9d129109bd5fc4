"""Find the lesions in a still: python one_picture.py IMAGE"""

import sys

import edgegastro

with edgegastro.Segmenter() as segment:
    result = segment(edgegastro.read_image(sys.argv[1]))

for lesion in result.lesions:
    print(f"box {lesion.box}, score {lesion.score:.2f}, {len(lesion.outline)} outline points")
print(f"{result.mask.mean():.1%} of the picture is marked")
