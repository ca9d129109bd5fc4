PYTHON ?= python3
BASE := .venv
DEV := .venv-dev
PAGES := README.md CHANGELOG.md LICENSE docs examples edgegastro/assets/*/*.md \
  edgegastro/training/recipes

# pip compiles nothing here, so without this each test's subprocess would compile PyTorch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint docs peers benchmark gpu-check polyp screen colorectal-tissue

demo: $(BASE)/installed
	$(BASE)/bin/edgegastro demo --output build/demo.mp4 --overwrite

test: $(DEV)/installed
	$(DEV)/bin/pytest -m 'not slow'

test-slow: $(DEV)/installed
	$(DEV)/bin/pytest -m slow

lint: $(DEV)/installed
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/lint-imports --no-cache
	$(DEV)/bin/mypy

# Fails on a broken link or anchor, and on a docstring that does not match its signature.
docs: $(DEV)/installed
	rm -rf build/pages && mkdir -p build/pages
	cp -r --parents $(PAGES) build/pages
	$(DEV)/bin/mkdocs build

# Other makers' packages, for the tests of `import` and for the benchmarks. They come without
# their dependencies, because Ultralytics would bring a second OpenCV.
peers: $(DEV)/installed
	$(DEV)/bin/pip install --quiet --no-compile polars psutil requests
	$(DEV)/bin/pip install --quiet --no-compile --no-deps colorama onnxslim 'monai==1.6.*' \
	  'segmentation-models-pytorch<1' 'ultralytics==8.4.*' ultralytics-thop

benchmark: peers
	$(DEV)/bin/pytest benchmarks

# Uses the machine's own Python and packages, and installs nothing.
gpu-check:
	$(PYTHON) -m benchmarks.gpu_check build/gpu-check.json

# These retrain the bundled models. EDGEGASTRO_DATA names the folder of data sets.
# `polyp` makes `polyp` and `polyp-fast`. It starts from the weights of release 0.1.0, which the
# `make polyp` of that release makes from ImageNet weights.
polyp: DATA = $(EDGEGASTRO_DATA)
polyp: MADE = runs/polyp-inputs
polyp: TRAIN = $(DEV)/bin/edgegastro train --data $(DATA)/kvasir-seg --data $(DATA)/neopolyp \
  --data $(DATA)/gastric-polyps --data $(MADE)/edd2020-polyps --lesion-free $(DATA)/polypgen/clear \
  --lesion-free $(DATA)/cp-child/train/no-polyp --lesion-free $(MADE)/edd2020-barretts
polyp: EXPORT = $(DEV)/bin/edgegastro export --overwrite --precision fp16 \
  --terms "For research and education only; see the TERMS.md of polyp."
polyp: $(DEV)/installed
	$(DEV)/bin/python examples/polyp/sort_edd2020.py $(DATA)/edd2020 $(MADE)
	git archive --prefix=start/ e6bcb7b:edgegastro/assets/polyp | tar -x -C $(MADE)
	$(TRAIN) examples/polyp/1-labelled.toml --init $(MADE)/start --out runs/polyp-1
	$(DEV)/bin/python examples/polyp/label_with_model.py runs/polyp-1 $(DATA)/polypgen/unmasked \
	  $(MADE)/polypgen-labelled
	$(TRAIN) --data $(MADE)/polypgen-labelled examples/polyp/2-model-labelled.toml \
	  --init runs/polyp-1/last.ckpt --out runs/polyp-2
	$(EXPORT) runs/polyp-2 --out edgegastro/assets/polyp
	$(TRAIN) --data $(MADE)/polypgen-labelled examples/polyp/3-fast.toml --init polyp \
	  --teacher polyp --out runs/polyp-3
	$(EXPORT) runs/polyp-3 --out edgegastro/assets/polyp-fast

# `screen` makes `screen` and `screen-writing`, with the fonts in /usr/share/fonts. The bundled
# ones saw Debian's fonts-{dejavu,freefont-ttf,noto-mono,cantarell,b612,league-spartan,ipafont-gothic,vlgothic}.
screen: SETS = kvasir-seg/train neopolyp/train gastric-polyps/train cp-child/train \
  polypgen/clear/train edd2020 polypgen/unmasked polypgen/blurred
screen: $(DEV)/installed
	set -e; for model in screen screen-writing; do \
	  $(DEV)/bin/edgegastro train $$model $(SETS:%=--data $(EDGEGASTRO_DATA)/%) \
	    --photos $(EDGEGASTRO_DATA)/photos/train --out runs/$$model; \
	  $(DEV)/bin/edgegastro export runs/$$model --out edgegastro/assets/$$model --overwrite \
	    --precision fp16 --terms "For research and education only; see the README.md of screen."; \
	done

colorectal-tissue: $(DEV)/installed
	$(DEV)/bin/edgegastro train examples/colorectal-tissue.toml --data $(EDGEGASTRO_DATA)/crc-histology \
	  --photos $(EDGEGASTRO_DATA)/photos/train --mpp 0.495 --out runs/$@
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
