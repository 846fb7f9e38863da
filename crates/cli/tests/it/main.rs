//! The `devagent` command as a user runs it: real git, sandbox and test runners, and a scripted model.

mod bad_input;
mod delivery;
mod direct;
mod driver;
mod embedded;
mod environments;
mod interruptions;
mod loops;
mod prompts;
mod runs;
mod samples;
mod verdicts;
