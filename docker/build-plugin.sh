#!/usr/bin/env bash
# Build the C++ plugin and install it: build-plugin.sh PREFIX [APT_PACKAGE...]
set -euo pipefail
prefix=${1:?usage: build-plugin.sh PREFIX [APT_PACKAGE...]}
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends cmake g++ make "${@:2}"
build=$(mktemp -d)
PATH=$PATH:/usr/local/cuda/bin cmake -S "$(dirname "$0")/../cpp_plugins" -B "$build" \
  -DTENSORRT_ROOT="${TENSORRT_ROOT:-/usr}"
cmake --build "$build"
cmake --install "$build" --prefix "$prefix"
