//! What can be tested without Chromium. The end-to-end tests of `cli` drive the real program.

mod launch;
