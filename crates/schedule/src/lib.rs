//! What happens next in a run, as a pure function of its events.
