//! Black-box tests: fleet.
