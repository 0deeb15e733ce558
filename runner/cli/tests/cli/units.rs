//! Black-box tests of required and forbidden instructions.
