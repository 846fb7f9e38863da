//! The life of a run: relays, steering, crashes and stored state.

mod crashes;
mod detached;
mod flags;
mod interruptions;
mod lifecycle;
mod old_ledgers;
mod relay;
mod steering;
mod traces;
