//! Secrets, permissions, sandboxes and the user's files.

#[cfg(target_os = "linux")]
mod apply_faults;
mod containers;
mod delivery;
mod permissions;
mod secrets;
