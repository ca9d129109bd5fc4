PYTHON ?= python3
BASE := .venv
DEV := .venv-dev

.PHONY: demo test lint benchmark gpu-check polyp colorectal-tissue

demo: $(BASE)/installed
	$(BASE)/bin/edgegastro demo --output build/demo.mp4 --overwrite

test: $(DEV)/installed
	$(DEV)/bin/pytest

lint: $(DEV)/installed
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy

benchmark: $(DEV)/installed
	$(DEV)/bin/pytest benchmarks

# Uses the machine's own Python and packages, and installs nothing.
gpu-check:
	$(PYTHON) -m benchmarks.gpu_check build/gpu-check.json

# These retrain the bundled models. EDGEGASTRO_DATA names the folder of data sets.
polyp: DATA = --data $(EDGEGASTRO_DATA)/kvasir-seg --data $(EDGEGASTRO_DATA)/gastric-polyps \
  --lesion-free $(EDGEGASTRO_DATA)/cp-child/train/no-polyp
polyp: $(DEV)/installed
	$(DEV)/bin/edgegastro train lite $(DATA) --out runs/polyp
	$(DEV)/bin/edgegastro train examples/anneal.toml $(DATA) --init runs/polyp/last.ckpt --out runs/polyp-annealed
	$(DEV)/bin/edgegastro train examples/finish.toml $(DATA) --init runs/polyp-annealed/last.ckpt --out runs/polyp-finished
	$(DEV)/bin/edgegastro export runs/polyp-finished --out edgegastro/assets/polyp --overwrite \
	  --name polyp --precision fp16 --terms "For research and education only; see TERMS.md."

colorectal-tissue: DATA = $(EDGEGASTRO_DATA)/crc-histology
colorectal-tissue: $(DEV)/installed
	$(DEV)/bin/edgegastro train examples/colorectal-tissue.toml --data $(DATA) \
	  --split $(DATA)/slide-split.csv --mpp 0.495 --out runs/$@
	$(DEV)/bin/edgegastro export runs/$@ --out edgegastro/assets/$@ --overwrite --precision fp16 \
	  --terms "For research only. Trained on data of Kather et al., 2016, under CC BY 4.0."

$(BASE)/installed: pyproject.toml
	$(PYTHON) -m venv $(BASE)
	$(BASE)/bin/pip install --quiet --editable .
	touch $@

$(DEV)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install --quiet --no-compile --editable '.[dev]'
	touch $@
