//! Runs cells on real GPUs.
