//! What the tests share: the driver of the program, sample projects and scripted models.

pub mod driver;
pub mod roadmaps;
pub mod samples;
pub mod scripted_roles;
pub mod terminal;
pub mod tools;
