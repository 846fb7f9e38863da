//! Why Chromium could not do what was asked.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Browser(String),
    /// A page that was to be rendered could not be fetched or read.
    #[error(transparent)]
    Page(#[from] research::Error),
}
