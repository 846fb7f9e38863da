//! Reads source code: syntax, functions and text search.
