//! Tests that proved earlier steps bind every later tree.
