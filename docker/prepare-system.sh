#!/usr/bin/env bash
# What both images need from the system: X11 libraries for the window, and a user who is not root.
set -euo pipefail
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
  libx11-6 libxext6 libgl1 "$@"
rm -rf /var/lib/apt/lists/*

id edgegastro &>/dev/null || useradd --uid 10001 --create-home --groups video edgegastro
install -d -o edgegastro -g edgegastro /var/cache/edgegastro /data
