//! A suite's rules on the instructions of its kernels.
