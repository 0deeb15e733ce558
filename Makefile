# Extra arguments for `gfxmatrix run`, as in: make run ARGS='--target gfx942'
ARGS ?=

.PHONY: run test lint vendor examples

run:
	@scripts/install-tools run
	cargo run --release --locked --bin gfxmatrix -- run $(ARGS)

test:
	@scripts/install-tools test
	cargo test --workspace --locked

lint:
	@scripts/install-tools lint
	scripts/lint

# Unpacks Debian's HIP headers, rocPRIM and rocRAND into vendor/.
vendor:
	scripts/vendor.sh

# Runs the examples that use vendor packages or make their own repository, and follows the tutorial.
examples: vendor
	@scripts/install-tools examples
	cargo build --release --locked --bin gfxmatrix
	examples/rocrand/check
	target/release/gfxmatrix run --matrix examples/rocprim
	examples/surfel-library/check
	scripts/follow-tutorial
