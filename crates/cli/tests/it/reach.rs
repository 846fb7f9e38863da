//! What ran of each changed file.
