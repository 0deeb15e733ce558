//! Finds the revision of a library that changed one cell.
