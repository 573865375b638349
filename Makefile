# Entry points. CMake does the building; scripts/setup installs what a target needs, and says so.
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
CTEST_FLAGS ?=
PYTEST_FLAGS ?=
BENCH_SIZE ?= full
BENCH_FLAGS ?=
FUZZ_SECONDS ?= 10
DEMO_FOLDER ?= /usr/include
# Holds the Python environment and the programs that tests run. Several builds may share it.
TOOLS ?= $(BUILD)/tools

export CMAKE_GENERATOR ?= $(if $(shell command -v ninja),Ninja,Unix Makefiles)
export FLOEBERG_BUILD := $(abspath $(BUILD))
export FLOEBERG_JARS := $(abspath $(TOOLS))/jars
export PATH := $(abspath $(TOOLS))/bin:$(abspath $(TOOLS))/venv/bin:$(PATH)
export AWS_EC2_METADATA_DISABLED := true

# $(call configure,FOLDER,FLAGS) and $(call compile,FOLDER,FLAGS)
configure = cmake -S . -B $(1) --log-level=WARNING $(2) $(CMAKE_FLAGS)
compile = $(call configure,$(1),$(2)) && cmake --build $(1) --parallel $(JOBS)
SETUP = scripts/setup --tools $(TOOLS)
PRODUCT_ONLY = -DFLOEBERG_TESTS=OFF -DFLOEBERG_BENCH=OFF
SANITIZE_MEMORY = -DFLOEBERG_SANITIZE=address,undefined
COUNT_LINES = -DCMAKE_BUILD_TYPE=Coverage -DCMAKE_C_FLAGS='-Og --coverage -fprofile-update=atomic'
MAKEFLAGS += --no-print-directory

.PHONY: all install deb demo test test-programs test-engines test-large coverage bench lint fuzz clean
.NOTPARALLEL:

# The command, the libraries and, where Python's headers are found, $(BUILD)/python/floeberg. Installs nothing.
all:
	@scripts/setup --check build
	$(call compile,$(BUILD),$(PRODUCT_ONLY))

# The command, libraries, headers and manual, under $(DESTDIR)$(PREFIX).
install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

deb: all
	@$(SETUP) deb
	cd $(BUILD) && cpack

demo:
	@$(SETUP) demo
	$(call compile,$(BUILD),$(PRODUCT_ONLY))
	python3 examples/demo.py $(BUILD)/floeberg $(DEMO_FOLDER)

test-programs:
	@$(SETUP) test
	$(call compile,$(BUILD),-DFLOEBERG_TESTS=ON)

test: test-programs
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error $(CTEST_FLAGS)
	python3 -m pytest -q -rfEs -n $(JOBS) $(PYTEST_FLAGS)

# Spark, DuckDB and PyIceberg. The first run downloads 1.3 GB.
test-engines: test-programs
	@$(SETUP) engines
	python3 -m pytest -q -rfEs -m "engines and not large" $(PYTEST_FLAGS)

# Files of several gigabytes, stores of a million files, and the wheel. Needs 20 GB of temporary space.
test-large: test-programs
	@$(SETUP) engines
	python3 -m pytest -q -rfEs -m large $(PYTEST_FLAGS)

# The share of the lines of src/ that `make test` runs. Such a build is not for installing.
coverage:
	@$(SETUP) coverage
	[ ! -d $(BUILD)/coverage ] || find $(BUILD)/coverage -name '*.gcda' -delete
	CC=gcc $(MAKE) test BUILD=$(BUILD)/coverage TOOLS=$(TOOLS) CMAKE_FLAGS="$(COUNT_LINES) $(CMAKE_FLAGS)" \
		PYTEST_FLAGS="--ignore=tests/packages $(PYTEST_FLAGS)"
	@scripts/coverage $(BUILD)/coverage $(JOBS)

# floeberg beside its peers. BENCH_SIZE is full, quick or tiny; `BENCH_FLAGS=--help` lists the other choices.
bench:
	@$(SETUP) bench
	$(call compile,$(BUILD),-DFLOEBERG_BENCH=ON)
	@PYTHONPATH=$(BUILD)/python:tests $(TOOLS)/peers/bin/python bench/run.py --size $(BENCH_SIZE) $(BENCH_FLAGS)

lint:
	@$(SETUP) lint
	CC=clang $(call configure,$(BUILD)/lint,-DFLOEBERG_TESTS=ON -DFLOEBERG_BENCH=ON -DFLOEBERG_FUZZ=ON)
	$(call compile,$(BUILD),-DFLOEBERG_PYTHON=ON) --target floeberg floeberg_python
	@scripts/lint $(BUILD)/lint $(JOBS) $(BUILD)

fuzz:
	@$(SETUP) fuzz
	export CC=clang && $(call compile,$(BUILD)/fuzz,-DFLOEBERG_FUZZ=ON $(SANITIZE_MEMORY))
	@scripts/fuzz $(BUILD)/fuzz $(FUZZ_SECONDS) $(JOBS)

clean:
	rm -rf $(BUILD)
