#!/usr/bin/env bash
# Install edgegastro beside JetPack's OpenCV, NumPy and TensorRT, without replacing them.
#
#   deploy/install-jetpack.sh VENV [WHEEL_OR_CHECKOUT]
#
# PYTHON names the system's interpreter. CUDA_MAJOR is 12 on JetPack 6 and 13 on JetPack 7.
set -euo pipefail
venv=${1:?usage: install-jetpack.sh VENV [WHEEL_OR_CHECKOUT]}
package=${2:-$(cd "$(dirname "$0")/.." && pwd)}
python=${PYTHON:-python3}
if [[ -z ${CUDA_MAJOR:-} ]]; then
  # Jetson Linux 36 is JetPack 6.
  if grep -qsE '^# R(3[89]|[4-9][0-9])' /etc/nv_tegra_release; then CUDA_MAJOR=13; else CUDA_MAJOR=12; fi
fi

"$python" -m venv --system-site-packages "$venv"
"$venv/bin/pip" install --quiet --no-deps --force-reinstall "$package"
(cd "$venv" && bin/python -) >"$venv/requirements.txt" <<'PYTHON'
from importlib.metadata import requires, version
from importlib.util import find_spec

has_opencv = find_spec("cv2") is not None
for requirement in requires("edgegastro"):
    if "extra ==" not in requirement and not (has_opencv and requirement.startswith("opencv")):
        print(requirement)
# JetPack's OpenCV is compiled against the system's NumPy, so its major version must not change.
numpy = version("numpy") if find_spec("numpy") else "0.0"
recent = [int(part) for part in numpy.split(".")[:2]] >= [1, 26]
print(f"numpy=={numpy}" if recent else "numpy==1.26.*")
PYTHON
"$venv/bin/pip" install --quiet --no-warn-conflicts --requirement "$venv/requirements.txt" \
  "cuda-bindings==$CUDA_MAJOR.*" filelock
echo "Installed. Next: $venv/bin/edgegastro doctor"
