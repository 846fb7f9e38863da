//! The chat trait on an embedded model.
