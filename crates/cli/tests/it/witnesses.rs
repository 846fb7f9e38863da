//! A proving test depends on behaviour.
