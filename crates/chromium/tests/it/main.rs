//! The tests that need no Chromium. The end-to-end tests of `cli` drive the real program.

mod launch;
