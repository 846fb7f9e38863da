//! Finds checks, runs them and compares the results.
