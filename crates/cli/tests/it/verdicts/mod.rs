//! What the gate makes of a change.

mod alarms;
mod approvals;
mod claims;
mod corpus;
mod coverage;
mod excuses;
mod judge_inputs;
mod kinds;
pub mod obligations;
mod proofs;
mod proving_tests;
mod reach;
mod review;
mod verify;
