# Each target is the script of its name in scripts/, and installs what it needs.
#
#   make run           specs/monitoring.toml on 4 ranks
#   make test          lint, then every test on each MPI library that can be had
#   make lint          rustfmt, clippy and shellcheck
#   make test-lab      the tests that need components built from source
#   make test-install  `cargo install`, from git and from the packaged crates
#   make conformance   the shipped suites at 1 to 4 ranks on each library
#   make faults        the share of injected faults that the conformance suite catches
#   make bench         the runner's speed and memory against plain C
#   make fuzz          the parsers' property tests, at length
#   make valgrind      the executor under valgrind
#
# To use your own MPI library: make run MPICC=/path/to/mpicc

TARGETS = run test lint test-lab test-install conformance faults bench fuzz valgrind

.PHONY: $(TARGETS)
.NOTPARALLEL:

$(TARGETS):
	@scripts/$@
