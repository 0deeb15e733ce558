//! Black-box tests: release.
