# Each target does its own set-up. docs/development.md describes them.

BUILD := build
VENV := $(BUILD)/venv
PYTHON := $(VENV)/bin/python
export PYTHONPATH := $(CURDIR)/$(BUILD)/python
export PATH := $(CURDIR)/$(BUILD)/bin:$(PATH)

# Where LLVM, MLIR and the other tools come from: debian or conda-forge.
TOOLCHAIN ?= $(shell . /etc/os-release; test $$ID-$$VERSION_ID = debian-12 && echo debian || echo conda-forge)
CONDA := $(CURDIR)/$(BUILD)/conda

.PHONY: all packages python wheel jni jar test-java demo test test-lit test-unit test-python test-models test-tflite lint lint-changed format bench fuzz clean
.PHONY: install-jars node test-tools loader-wheel test-platforms test-packages
.PHONY: test-gpu test-torch test-npu test-decoding test-emulated test-exports test-dropin sanitized test-sanitized fuzz-parsers

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

ifeq ($(TOOLCHAIN),debian)
# The list has the sanitizers' runtime, which only tests need. Installing it can upgrade libc's
# headers, and after a build that would compile everything again.
packages:
	@scripts/install-packages requirements/debian-build.txt

test-tools: packages

debian-%: requirements/debian-%.txt
	@scripts/install-packages $<
else
export PATH := $(CURDIR)/$(BUILD)/bin:$(CONDA)-test/bin:$(CONDA)/bin:$(PATH)
packages: $(CONDA).stamp

test-tools: $(CONDA)-test.stamp

# conda-forge has no emulators. Tests that find none are skipped, and say so.
debian-%: test-tools ;
endif

$(CONDA).stamp: requirements/conda-build.txt scripts/install-conda-toolchain
	@scripts/install-conda-toolchain $(CONDA)
	@touch $@

$(CONDA)-test.stamp: requirements/conda-test.txt
	micromamba create --quiet --yes --prefix $(CONDA)-test --channel conda-forge --file $<
	@touch $@

$(BUILD)/build.ninja: | packages
	cmake -S . -B $(BUILD) -G Ninja

# A stamp for each list of Python requirements and Debian packages in use.
$(PYTHON): | test-tools
	python3 -m venv $(VENV)

$(BUILD)/python-%.stamp: requirements/%.txt | $(PYTHON)
	$(PYTHON) -m pip install --quiet -r $<
	@touch $@

$(BUILD)/python-tosa.stamp: requirements/tosa.txt | $(PYTHON)
	$(PYTHON) -m pip install --quiet --no-deps -r $<
	@touch $@

node: packages
	@command -v npm >/dev/null || $(MAKE) debian-node

$(BUILD)/npm-%.stamp: requirements/npm-%.txt | node
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix $(BUILD)/npm-$* $$(cat $<)
	@touch $@

# The package, importable from build/python.
python: $(BUILD)/build.ninja $(BUILD)/python-test.stamp
	@test -d $(BUILD)/python || cmake $(BUILD) -DTENON_PYTHON=$(CURDIR)/$(PYTHON)
	@ninja -C $(BUILD)

# With conda-forge's tools a wheel needs only glibc 2.17, and with Debian's 2.36. auditwheel finds
# that out, and names it so. WHEEL_PYTHON is the interpreter to build for.
WHEEL_TOOLCHAIN ?= $(if $(shell command -v micromamba),conda-forge,$(TOOLCHAIN))
WHEEL_PYTHON ?= $(PYTHON)
WHEEL_NEEDS := $(BUILD)/python-wheel.stamp \
	$(if $(filter debian,$(WHEEL_TOOLCHAIN)),packages,$(CONDA).stamp)
WHEEL_PATH := $(if $(filter debian,$(WHEEL_TOOLCHAIN)),,$(CONDA)/bin:)$(CURDIR)/$(VENV)/bin:$(PATH)

# Takes the project's folder and the wheel's.
define build-wheel
	rm -rf $(BUILD)/untagged
	PATH="$(WHEEL_PATH)" $(WHEEL_PYTHON) -m pip wheel --quiet --no-deps --wheel-dir $(BUILD)/untagged $(1)
	rm -f $(2)/*.whl
	PATH="$(WHEEL_PATH)" auditwheel repair --wheel-dir $(2) $(BUILD)/untagged/*.whl
endef

wheel: $(WHEEL_NEEDS)
	$(call build-wheel,.,$(BUILD)/dist)

loader-wheel: $(WHEEL_NEEDS)
	$(call build-wheel,./packaging/loader,$(BUILD)/dist-loader)

MAVEN := mvn --batch-mode --quiet

jni: $(BUILD)/build.ninja | test-tools
	@command -v javac >/dev/null && command -v mvn >/dev/null || $(MAKE) debian-java
	@test -d $(BUILD)/jni || cmake $(BUILD) -DTENON_JAVAC=$$(command -v javac)
	@ninja -C $(BUILD)

jar: jni
	@ninja -C $(BUILD) tenon-for-jar
	@$(MAKE) --silent $(BUILD)/dist/tenon.jar

$(BUILD)/dist/tenon.jar: java/pom.xml $(wildcard java/src/main/java/tenon/* $(BUILD)/jni/tenon/*/*)
	$(MAVEN) -f java package -DskipTests
	mkdir -p $(@D) && cp $(BUILD)/java/tenon-loader.jar $(BUILD)/java/tenon.jar $(@D)

# Into the local Maven repository, with sources and Javadoc.
install-jars: jar
	$(MAVEN) -f java -Pdocumented install -DskipTests

demo: all
	@examples/demo.sh $(BUILD)/demo

test: test-unit test-lit test-java test-python

test-unit: all
	@ninja -C $(BUILD) tenon-unit-tests
	$(BUILD)/bin/tenon-unit-tests --gtest_brief=1

test-lit: all $(BUILD)/python-test.stamp
	$(VENV)/bin/lit -sv test/lit

test-java: jni
	$(MAVEN) -f java test

test-python: python jar debian-test node $(BUILD)/python-tosa.stamp
	$(PYTHON) -m pytest -n auto

# Downloads and exports about 3 GB of models, so `test` leaves it out.
test-models: python $(BUILD)/python-bench.stamp
	$(PYTHON) -m pytest test/models

test-exports: python $(BUILD)/python-bench.stamp test-dropin
	$(PYTHON) -m pytest test/exports

# optimum needs an older transformers than the other suites, so this has its own environment.
$(BUILD)/dropin.stamp: requirements/dropin.txt
	python3 -m venv $(BUILD)/dropin
	$(BUILD)/dropin/bin/pip install --quiet -r $<
	@touch $@

test-dropin: python $(BUILD)/dropin.stamp
	$(BUILD)/dropin/bin/python -m pytest test/dropin

test-emulated: python debian-test debian-emulation
	$(PYTHON) -m pytest test/emulated

# Larger models on each target, all of ONNX's test cases for some, and the browser.
test-platforms: python debian-test debian-browser $(BUILD)/python-bench.stamp $(BUILD)/npm-lint.stamp
	$(PYTHON) -m pytest -n auto test/platforms

test-packages: wheel loader-wheel install-jars $(BUILD)/python-test.stamp
	PYTHONPATH= $(PYTHON) -m pytest test/packages

$(BUILD)/npu.stamp: requirements/npu.txt
	python3 -m venv $(BUILD)/npu
	$(BUILD)/npu/bin/pip install --quiet -r $<
	@touch $@

test-npu: python $(BUILD)/python-bench.stamp $(BUILD)/python-tosa.stamp $(BUILD)/npu.stamp
	$(PYTHON) -m pytest test/npu

test-torch: python $(BUILD)/python-bench.stamp
	$(PYTHON) -m pytest test/pytorch

$(CONDA)-gpu.stamp: requirements/conda-gpu.txt
	micromamba create --quiet --yes --prefix $(CONDA)-gpu --channel conda-forge --file $<
	@touch $@

# conda-forge's software device has cooperative matrices, and its validators know them. With
# shorter vectors it has subgroups of 4 threads in place of 8.
NEWER_VULKAN := PATH="$(CONDA)-gpu/bin:$(PATH)" LD_LIBRARY_PATH=$(CONDA)-gpu/lib \
	VK_ICD_FILENAMES=$(CONDA)-gpu/share/vulkan/icd.d/lvp_icd.$(shell uname -m).json \
	VK_LAYER_PATH=$(CONDA)-gpu/share/vulkan/explicit_layer.d

test-gpu: python debian-test debian-gpu $(BUILD)/python-bench.stamp $(CONDA)-gpu.stamp
	$(PYTHON) -m pytest -n auto test/gpu
	$(NEWER_VULKAN) $(PYTHON) -m pytest -n auto test/python/gpu/test_gpu_kernels.py
	LP_NATIVE_VECTOR_WIDTH=128 $(PYTHON) -m pytest -n auto test/python/gpu/test_gpu_kernels.py

test-tflite: all
	python3 -m venv $(BUILD)/tflite
	$(BUILD)/tflite/bin/pip install --quiet -r requirements/tflite.txt
	$(BUILD)/tflite/bin/python test/models/tflite_networks.py

lint: python jar debian-lint $(BUILD)/npm-lint.stamp
	@$(PYTHON) scripts/lint.py

lint-changed: python jar debian-lint $(BUILD)/npm-lint.stamp
	@$(PYTHON) scripts/lint.py --since $(or $(SINCE),main)

format: debian-lint $(BUILD)/npm-lint.stamp $(BUILD)/python-test.stamp
	@$(PYTHON) scripts/lint.py --format

# The exporters of decoders have their own environment, as optimum has above.
$(BUILD)/exporters.stamp: requirements/exporters.txt
	python3 -m venv $(BUILD)/exporters
	$(BUILD)/exporters/bin/pip install --quiet -r $<
	@touch $@

test-decoding: python $(BUILD)/python-bench.stamp $(BUILD)/exporters.stamp
	$(PYTHON) -m pytest test/decoding

$(BUILD)/lleaves.stamp: requirements/lleaves.txt $(BUILD)/python-test.stamp
	$(VENV)/bin/pip install --quiet --upgrade --no-deps --target $(BUILD)/lleaves -r $<
	@touch $@

bench: python jar $(BUILD)/python-bench.stamp \
	$(if $(filter web,$(or $(SUITES),web)),$(BUILD)/npm-bench.stamp) \
	$(if $(filter trees,$(or $(SUITES),trees)),$(BUILD)/lleaves.stamp) \
	$(if $(filter decoding,$(or $(SUITES),decoding)),$(BUILD)/exporters.stamp)
	@$(PYTHON) -m bench $(SUITES)

fuzz: python $(BUILD)/python-tosa.stamp
	$(PYTHON) -m fuzz --seconds $(or $(SECONDS),60) $(GENERATORS)

# MLIR itself is not instrumented, so its allocators must not poison memory. LLVM sets a signal
# stack of its own, which ASan would try to unmap.
SANITIZED := $(BUILD)/sanitized
SANITIZER_OPTIONS := ASAN_OPTIONS=allow_user_poisoning=0:use_sigaltstack=0:allocator_may_return_null=1:detect_leaks=0:exitcode=99 \
	UBSAN_OPTIONS=exitcode=99

sanitized: packages
	cmake -S . -B $(SANITIZED) -G Ninja -DTENON_SANITIZE=address,undefined,fuzzer-no-link
	ninja -C $(SANITIZED) all tenon-unit-tests tenon-fuzz-parser

test-sanitized: sanitized python $(BUILD)/python-tosa.stamp
	$(SANITIZER_OPTIONS) $(SANITIZED)/bin/tenon-unit-tests --gtest_brief=1
	$(SANITIZER_OPTIONS) TENON_BUILD=$(CURDIR)/$(SANITIZED) $(VENV)/bin/lit -sv test/lit
	$(SANITIZER_OPTIONS) TENON_COMPILER=$(CURDIR)/$(SANITIZED)/bin/tenon $(PYTHON) -m pytest -n auto $(TESTS)

fuzz-parsers: sanitized python
	$(SANITIZER_OPTIONS) $(PYTHON) -m fuzz.parsers $(SANITIZED) $(or $(SECONDS),60)

clean:
	rm -rf $(BUILD) build-wheel*
