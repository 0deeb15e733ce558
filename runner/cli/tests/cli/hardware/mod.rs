//! Black-box tests: hardware.
