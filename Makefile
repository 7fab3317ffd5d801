PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CLI := $(BIN)/grnn-cli
# Add `matlab` to run the tests that need mat-io: it takes Python 3.14 and a C compiler.
EXTRAS ?= dev
READY := $(VENV)/ready
DEV_READY := $(VENV)/ready-$(EXTRAS)
PEERS := .venv-bench/ready
CONCRETE := sample_data/concrete.csv

.PHONY: demo test lint docs experiments regression baseline bench bench-accuracy bench-forecast bench-analysis clean
.DELETE_ON_ERROR:

demo: $(READY) | out
	$(CLI) grnn fit-predict $(CONCRETE)
	$(CLI) compare $(CONCRETE)
	$(CLI) forecast sample_data/airline.csv --horizon 12
	$(CLI) ga-bp train $(CONCRETE) --save out/mixes.model
	$(CLI) explain out/mixes.model $(CONCRETE)
	$(CLI) optimize out/mixes.model $(CONCRETE) --fix age=28 --where "compressive_strength >= 45" \
	  --minimize "cost=0.11*cement + 0.06*blast_furnace_slag + 0.04*fly_ash + 2*superplasticizer"
	$(CLI) export out/mixes.model out/mixes.xlsx

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(DEV_READY): $(READY)
	$(BIN)/pip install --quiet --editable ".[$(EXTRAS)]"
	touch $@

test: lint
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadgroup

lint: $(DEV_READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/python -m tests.reference > docs/reference.md

# A worked experiment. Each result is made again only when its data or settings change.
SETTINGS := sample_data/experiment.toml
RESULTS := $(foreach name,concrete penguins iris,out/$(name).json)

experiments: $(RESULTS) out/concrete.predictions.csv

out/%.json: sample_data/%.csv $(SETTINGS) $(READY) | out
	$(CLI) compare $< --config $(SETTINGS) --result $@ --format markdown > out/$*.md

out/%.model: sample_data/%.csv $(SETTINGS) $(READY) | out
	$(CLI) grnn fit-predict $< --config $(SETTINGS) --save $@ > /dev/null

.PRECIOUS: out/%.model
out/%.predictions.csv: out/%.model sample_data/%.csv
	$(CLI) predict $^ --interval 0.9 --output $@ > /dev/null

out:
	mkdir -p $@

# Training magnifies rounding, which differs between processors; the tolerance allows for that.
REGRESSION := $(CLI) compare $(CONCRETE) --config $(SETTINGS) --quiet
BASELINE := sample_data/concrete.baseline.json

regression: $(READY) | out
	$(REGRESSION) --result out/regression.json > /dev/null
	$(CLI) check out/regression.json --baseline $(BASELINE) --tolerance 10% --max rmse=5

baseline: $(READY)
	$(REGRESSION) --result $(BASELINE)

# The peers get an environment of their own, since they are large and pin other versions.
# CatBoost has no build for Python 3.15.
$(PEERS): benchmarks/peers.txt
	python3.14 -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $< --editable .
	touch $@

bench: $(DEV_READY) $(PEERS)
	$(BIN)/python -m benchmarks.speed $(ONLY)

bench-accuracy: $(DEV_READY) $(PEERS)
	$(BIN)/python -m benchmarks.accuracy $(ONLY)

bench-forecast: $(DEV_READY) $(PEERS)
	$(BIN)/python -m benchmarks.forecasting $(ONLY)

bench-analysis: $(DEV_READY) $(PEERS)
	$(BIN)/python -m benchmarks.optimization
	$(BIN)/python -m benchmarks.explanation

clean:
	rm -rf out
