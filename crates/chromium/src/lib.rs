//! Drives a headless Chromium, and lets a person watch it and take it over.
//!
//! A page was written by others, so its text is data for a prompt and never an instruction.

mod browser;
mod error;
mod launch;
pub mod window;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use browser::{Chromium, Frame, HEIGHT, PageText, WIDTH, file_address, render};
pub use error::Error;
pub use launch::{FIND_SCRIPT, launch_script};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
