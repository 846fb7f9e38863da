//! The `devagent` command as a user runs it: real git, sandbox and test runners, and a scripted model.

mod bad_input;
mod checks;
mod corpus;
mod delivery;
mod direct;
mod driver;
mod embedded;
mod environments;
mod interruptions;
mod linters;
mod loops;
mod notice;
mod prompts;
mod proofs;
mod providers;
mod reports;
mod runners;
mod runs;
mod samples;
mod services;
mod slow_suites;
mod tools;
mod verdicts;
mod verify;
