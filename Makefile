PYTHON ?= python3
BIN := .venv/bin
SOURCES := $(shell find rust -type f) Cargo.toml Cargo.lock pyproject.toml
PACKAGING := .venv/packaging
# Zig links against an old glibc, so the wheel runs on any Linux since 2014 and not only on this one.
PORTABLE := $(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux2014)

.PHONY: install sdist wheel study test lint docs bench wide compare

install: .venv/installed

# An editable install, so only a change to the Rust code or the dependencies needs a new one.
.venv/installed: $(SOURCES)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[cluster,dev,docs]"
	touch $@

sdist: $(PACKAGING)/installed
	$(PACKAGING)/bin/maturin sdist --out dist

# The remapping keeps this machine's paths out of the wheel.
wheel: sdist
	rm -f dist/rgfast-*.whl
	PATH="$(abspath $(PACKAGING))/bin:$$PATH" CARGO_TARGET_DIR="$(abspath target/wheel)" \
	RUSTFLAGS="--remap-path-prefix=$${CARGO_HOME:-$$HOME/.cargo}=cargo" \
	maturin build --release --locked --strip $(PORTABLE) --out dist

$(PACKAGING)/installed:
	$(PYTHON) -m venv $(PACKAGING)
	$(PACKAGING)/bin/python -m pip install --quiet "maturin[zig]>=1.17,<2"
	touch $@

study: install
	$(BIN)/rgfast run rios-deng --out results

# Cargo comes last, as .ci/install copies its build at the start. The whole workspace reuses that build.
test: install
	$(BIN)/python -m pytest
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo test --locked --release --workspace

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	cargo fmt --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --all-targets -- -D warnings

# Ruff on the path formats the signatures.
docs: install
	PATH="$(abspath $(BIN)):$$PATH" zensical build --clean --strict

bench: .venv/peer .venv/r
	PATH="$$PATH:$(abspath .venv/r/bin)" $(BIN)/python -m benches $(JOBS)

wide: .venv/peer
	$(BIN)/python -m benches.wide $(JOBS)

compare: install
	$(if $(OTHER_PYTHON),,$(error Set OTHER_PYTHON to the interpreter of an environment with another release))
	$(BIN)/python -m benches.release $(OTHER_PYTHON) $(OPTIONS)

.venv/peer: .venv/installed
	$(BIN)/python -m pip install --quiet "mirt==1.2.*"
	touch $@

.venv/r:
	micromamba create --yes --quiet --prefix $(abspath $@) --channel conda-forge r-mirt r-lavaan r-semtools
