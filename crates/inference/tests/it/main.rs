//! The embedded provider, on made-up weights, a hub on loopback and one real model.

mod asking;
mod hub;
mod reference;
mod tiny;

mod arithmetic;
mod damage;
mod downloads;
mod real_model;
mod replies;
