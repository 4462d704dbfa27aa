VERSION := $(shell cat .python-version)
ifeq ($(OS),Windows_NT)
PYTHON ?= py -$(VERSION)
BIN := .venv/Scripts
else
PYTHON ?= python$(VERSION)
BIN := .venv/bin
endif

.PHONY: demo test lint install pins

demo: .venv/base
	"$(BIN)/fer-zoo" demo

test: .venv/dev
	"$(BIN)/pytest"

lint: .venv/dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/lint-imports"
	"$(BIN)/mypy"

install: .venv/dev

pins: .venv/dev
	"$(BIN)/uv" pip compile --quiet --upgrade pyproject.toml --group space --no-emit-package spaces --no-annotate \
	    --python-version 3.12.12 --python-platform x86_64-manylinux_2_28 --only-binary :all: \
	    --custom-compile-command "make pins" --output-file fer_zoo/publish/requirements.txt

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

# An empty file of each name records what is installed.
.venv/dev: EXTRAS := [dev]
.venv/base .venv/dev: pyproject.toml .venv/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --editable ".$(EXTRAS)"
	"$(BIN)/python" -c "import pathlib; pathlib.Path('$@').touch()"
