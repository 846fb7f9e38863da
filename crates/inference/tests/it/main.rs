//! The embedded provider, on made-up weights, a hub on loopback and two real models.

mod asking;
mod hub;
mod reference;
mod tiny;

mod arithmetic;
mod damage;
mod downloads;
mod embedder;
mod real_model;
mod replies;
