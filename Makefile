# Extra arguments for `gfxmatrix run`, as in: make run ARGS='--target gfx942'
ARGS ?=
# With GFXMATRIX=PATH, that program serves in place of one that is built here.
PROGRAM := $(or $(GFXMATRIX),target/release/gfxmatrix)
.PHONY: release run test schemas reference test-hip test-vectors test-fleet test-report test-install lint vendor examples corpus corpus-slice bench dist

release:
	@scripts/install-tools run
	$(if $(GFXMATRIX),,cargo build --release --locked --bin gfxmatrix)

# It shares its build with `make test`. Naming an example gives the dependencies the features that they have there.
run:
	@scripts/install-tools run
	$(if $(GFXMATRIX),,cargo build --workspace --locked --bin gfxmatrix --example with_own_driver)
	"$(or $(GFXMATRIX),target/debug/gfxmatrix)" run $(ARGS)

# With GFXMATRIX_SAMPLES, it also runs the ignored tests. They need that folder, Debian's ROCm, mounts or ptrace.
# Many tests wait for a timeout, so more run at once than there are cores.
test: export RUST_TEST_THREADS ?= $(shell echo $$((2 * $$(nproc))))
test: $(if $(GFXMATRIX_SAMPLES),vendor)
	@scripts/install-tools test
	cargo test --workspace --locked $(if $(GFXMATRIX_SAMPLES),-- --include-ignored --skip hip_7::)

schemas:
	for name in matrix suite results; do cargo run -q --bin gfxmatrix schema $$name >schemas/$$name.schema.json; done

# The command reference, from the program's help text.
reference:
	cargo build -q --bin gfxmatrix
	target/debug/gfxmatrix man --markdown >docs/commands.md

# The HIP back end, loaded and linked, on Debian's runtime and on our own. Also the drop-in runtime against
# the library and the headers of HIP 7.2.4, while Debian has them.
test-hip: vendor
	@scripts/install-tools test
	if [ -d vendor/debian-experimental/hip-runtime ] && [ -d vendor/debian-experimental/hip ]; \
	then cargo test --workspace --locked --test cli -- --ignored hip_7::; \
	else echo 'skipped: Debian no longer has HIP 7.2.4'; fi
	scripts/test-hip

# Single instructions, against results that were captured on AMD GPUs.
test-vectors: release
ifdef GFXMATRIX_SAMPLES
	@scripts/install-tools test
	for end in interpreter eager; do \
	    GFXMATRIX_BACK_END=$$end "$(GFXMATRIX_SAMPLES)/vectors/run" "$(PROGRAM)" "$(GFXMATRIX_SAMPLES)"/vectors/*.jsonl || exit; \
	done
else
	@echo 'skipped: GFXMATRIX_SAMPLES names no folder'
endif

# A three-node Slurm in a network namespace. It needs root, or sudo.
test-fleet: release
	scripts/test-fleet

# Clicks through the HTML report in Chromium.
test-report: release
	scripts/test-report

# The archive and the wheel for other machines, in target/dist/.
dist:
	@scripts/install-tools dist
	scripts/dist

# Tries those and `cargo install --git` as a new user.
test-install: dist
	scripts/test-install

lint:
	@scripts/install-tools lint
	scripts/lint
	fuzz/run lint
	scripts/lint-web
	scripts/lint-workflows

# Unpacks Debian's HIP headers and runtime, rocPRIM and rocRAND into vendor/.
vendor:
	scripts/vendor.sh

# Runs the examples that use vendor packages or make their own repository, and follows the tutorial and the guides.
examples: vendor release
	@scripts/install-tools examples
	examples/rocrand/check
	"$(PROGRAM)" run --matrix examples/rocprim
	"$(PROGRAM)" build --matrix examples/cuda
	examples/surfel-library/check
	scripts/follow-guides

# Vendor libraries, Triton, Mojo and Composable Kernel, unmodified. docs/real-libraries.md has the results.
corpus: vendor release
	@scripts/install-tools corpus
	scripts/vendor.sh rocblas hipblaslt ggml rocsparse
	scripts/vendor-pypi.sh
	examples/rocblas/check
	"$(PROGRAM)" run --matrix examples/hipblaslt
	"$(PROGRAM)" run --matrix examples/ggml
	"$(PROGRAM)" run --matrix examples/rocsparse
	"$(PROGRAM)" run --matrix examples/triton
	"$(PROGRAM)" run --matrix examples/mojo
	"$(PROGRAM)" run --matrix examples/composable-kernel

# The part of the corpus that each commit must pass.
corpus-slice: vendor release
	@scripts/install-tools corpus
	scripts/vendor-pypi.sh triton composable-kernel
	"$(PROGRAM)" run --matrix examples/triton --target gfx950 --target gfx1201 \
	    --case matmul-fp8 --case ping-pong --case cooperative-add --case attention
	"$(PROGRAM)" run --matrix examples/composable-kernel --target gfx942

# Run it on an idle machine.
bench: release
	@scripts/install-tools bench
	cargo bench --locked -p gfxmatrix-emulator --bench speed
	scripts/bench
	scripts/test-report --benchmark
