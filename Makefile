PYTHON ?= python3
BIN := .venv/bin

export PATH := $(CURDIR)/build/bin:$(PATH)

.PHONY: demo test faults lint format setup torch lock proto screenshot images deploy-files deploy-check

demo: .venv/run.stamp
	$(BIN)/vedette demo $(ARGS)

test: lint
	$(BIN)/pytest -n 2 $(ARGS)

# Real processes in network namespaces, the long cases too. Needs root and iproute2.
faults: setup
	VEDETTE_FAULTS=1 $(BIN)/pytest -m "" tests/faults tests/fuzz $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

proto: setup
	$(BIN)/python -m vedette.proto proto

# The README's picture of the console. Needs chromium.
screenshot: setup
	$(BIN)/python -m vedette.bench.console_screenshot docs/console.png

# Every service's image, and `tools`. For another CPU: make images PLATFORM=linux/arm64
images:
	$(if $(PLATFORM),DOCKER_DEFAULT_PLATFORM=$(PLATFORM)) docker compose build

# compose.yaml, k3s/ and deploy/monitoring, after a change to the table of services.
deploy-files: setup
	$(BIN)/python -m vedette.deploy.checkout

# Builds and starts both images, and runs Kubernetes and Prometheus. docs/deploy.md says what it needs.
deploy-check: setup
	deploy/tools.sh all
	CI=true $(BIN)/pytest -s --timeout 7200 -o python_files='test_*.py check_*.py' tests/deploy $(ARGS)

setup: .venv/dev.stamp

# For training, and its tests. On Linux, PyPI's build brings gigabytes of CUDA: to do without, set
# PIP_EXTRA_INDEX_URL to the CPU index on PyTorch's installation page.
torch: setup
	$(BIN)/pip install --quiet torch==2.13.0

.venv/run.stamp: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --require-hashes -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

.venv/dev.stamp: .venv/run.stamp requirements-dev.txt
	$(BIN)/pip install --quiet --require-hashes -r requirements-dev.txt
	touch $@

# Needs uv. The files hold versions and hashes for every platform, and no addresses.
LOCK := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --generate-hashes --no-header
lock:
	$(LOCK) -o requirements.txt
	echo torch | $(LOCK) --excludes /dev/stdin --all-extras -c requirements.txt -o requirements-dev.txt
