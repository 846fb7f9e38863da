//! Choosing, reaching and paying for a model.

mod embedded;
mod gateways;
mod money;
mod providers;
