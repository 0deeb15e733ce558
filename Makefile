# Extra arguments for `gfxmatrix run`, as in: make run ARGS='--target gfx942'
ARGS ?=

.PHONY: release run test test-hip test-fleet test-report test-install lint vendor examples bench dist

release:
	@scripts/install-tools run
	cargo build --release --locked --bin gfxmatrix

run: release
	target/release/gfxmatrix run $(ARGS)

test:
	@scripts/install-tools test
	cargo test --workspace --locked

# The HIP back end, loaded and linked, on Debian's runtime and on our own.
test-hip: vendor
	@scripts/install-tools test
	scripts/test-hip

# A three-node Slurm in a network namespace. It needs root, or sudo.
test-fleet: release
	scripts/test-fleet

# Clicks through the HTML report in Chromium.
test-report: release
	scripts/test-report

lint:
	@scripts/install-tools lint
	scripts/lint
	scripts/lint-web
	scripts/lint-workflows

# Unpacks Debian's HIP headers and runtime, rocPRIM and rocRAND into vendor/.
vendor:
	scripts/vendor.sh

# Runs the examples that use vendor packages or make their own repository, and follows the tutorial.
examples: vendor release
	@scripts/install-tools examples
	examples/rocrand/check
	target/release/gfxmatrix run --matrix examples/rocprim
	target/release/gfxmatrix build --matrix examples/cuda
	examples/surfel-library/check
	scripts/follow-tutorial

# Run it on an idle machine.
bench: release
	@scripts/install-tools bench
	cargo bench --locked -p gfxmatrix-emulator --bench speed
	scripts/bench
	scripts/test-report --benchmark
