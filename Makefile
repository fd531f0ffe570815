# Each target is the script of its name in scripts/, and installs what it needs.
#
#   make run       specs/monitoring.toml on 4 ranks
#   make test      lint, then every test on each MPI library that can be had
#   make lint      rustfmt, clippy and shellcheck
#   make test-lab  the tests that need components built from source
#   make faults    the share of injected faults that the conformance suite catches
#   make bench     the runner's speed and memory against plain C
#
# To use your own MPI library: make run MPICC=/path/to/mpicc

.PHONY: run test lint test-lab faults bench
.NOTPARALLEL:

run test lint test-lab faults bench:
	@scripts/$@
