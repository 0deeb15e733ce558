//! Black-box tests: html.
