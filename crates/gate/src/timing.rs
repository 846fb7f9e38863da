//! When each check ran, for tracing.

use std::time::SystemTime;

use protocol::Oid;

#[derive(Debug)]
pub struct Timing {
    pub check: String,
    pub tree: Option<Oid>,
    pub start: SystemTime,
    pub end: SystemTime,
    /// `None` if a limit ended it.
    pub status: Option<i32>,
}
