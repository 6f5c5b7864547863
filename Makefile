PYTHON ?= python$(shell cat .python-version)
CONDA ?= micromamba
SITE_READY := build/conda/ready
BIN := .venv/bin
READY := .venv/ready
export PATH := $(CURDIR)/$(BIN):$(PATH)

# Without cached bytecode, every process of the tests would compile torch again.
unexport PYTHONDONTWRITEBYTECODE
WORKERS ?= 2
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal

.PHONY: demo test test-all lint lab export graph weights horizon results keep gallery docs lock

demo: $(READY)  ## dehaze the sample photos into before/after pictures
	$(BIN)/dehaze-nb run data/samples/foggy -o out/demo --compare --overwrite
	@echo "The pictures are in out/demo"

test: $(READY)  ## before a commit: the notebooks and tests that are not marked slow
	$(PYTEST) -m "not slow"

test-all: test  ## those, and then the slow ones
	$(PYTEST) -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: $(READY)
	$(BIN)/jupyter lab --config=nbs/jupyter.json

export: $(READY)  ## after editing a notebook
	$(BIN)/ruff format --quiet nbs
	$(BIN)/nbdev-clean
	$(BIN)/nbdev-export
	$(BIN)/jupyter nbconvert --log-level WARN --to markdown --stdout nbs/index.ipynb | sed 's|](\.\./|](|g' > README.md

graph: $(READY)  ## after changing Swift or the steadying of video
	$(BIN)/python -c "from dehaze_nb.runtime.onnx_graphs import write_graphs; write_graphs()"

horizon: $(READY)  ## retrain the horizon detector in place; needs `dehaze-nb data train`
	$(BIN)/python -c "import dehaze_nb.data.sources as s, dehaze_nb.horizon.network as h; h.retrain_horizon(s.data_folder())"

results: $(READY)  ## after changing a table in results/
	$(BIN)/python -c "from dehaze_nb.papers.pages import write_pages; write_pages()"

# make keep PROFILE=gpu [NAMES="mgfnet/table5 swift"]
keep: $(READY)  ## store the results of out/PROFILE in the repository, and show them in the notebooks and the manual
	$(BIN)/python -c "import sys, pathlib, dehaze_nb.papers.keeping as k; print(*k.keep(pathlib.Path('out/$(PROFILE)'), sys.argv[1:]))" $(NAMES)
	$(MAKE) results

gallery: $(READY)  ## after changing Swift: the pictures of the gallery and the README, and the gallery's clip
	$(BIN)/python docs/site/gallery.py
	$(BIN)/python docs/site/clip.py

docs: $(SITE_READY)  ## build the site into build/site/_site and check it in Chromium
	$(CONDA) run --prefix $(CURDIR)/build/conda bash docs/site/build.sh

$(SITE_READY): environment.yml requirements.lock settings.ini
	rm -rf build/conda
	$(CONDA) env create --yes --quiet --prefix $(CURDIR)/build/conda --file environment.yml
	touch $@

# PyTorch chooses these itself, and they exist only for some platforms.
LEFT_TO_TORCH := ^(cuda-|nvidia-|triton=)

lock:  ## after changing the requirements in settings.ini
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --quiet ".[dev]"
	build/lock/bin/pip freeze --all --exclude dehaze-nb --exclude pip | grep -Ev '$(LEFT_TO_TORCH)' | sed 's/+cpu$$//' > requirements.lock

# make weights [DEHAZE_DATA=DIR] [MODELS="swift agnet"] [TRAIN_FLAGS=--bf16] trains into runs/
MODELS ?= swift swift-reside agnet agnet-indoor agnet-256 agnet-indoor-256 mgfnet mgfnet-narrow aodnet dehazenet gcanet
SETS_swift := train/indoor train/outdoor train/sea --fog fog
SETS_swift-reside := train/indoor train/outdoor train/sea
SETS_agnet-indoor := train/indoor
SETS_agnet-indoor-256 := train/indoor

weights: $(MODELS:%=weights-%)

weights-%: $(READY)
	$(BIN)/dehaze-nb train $* $(or $(SETS_$*),train/outdoor train/sea) -o runs/$* $(TRAIN_FLAGS)

$(READY): requirements.lock settings.ini .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --no-compile --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	if [ -e .git ]; then git config diff.jupyternotebook.command "'$(CURDIR)/$(BIN)/git-nbdiffdriver' diff"; fi
	touch $@
