//! Research on real files, real installers and servers of the tests' own.

mod documents;
mod fetch;
mod fixture;
mod guard;
mod html;
mod libraries;
mod pdf;
mod properties;
mod search;
mod texts;
