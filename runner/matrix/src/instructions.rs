//! Instructions that a kernel must, or must not, hold.
