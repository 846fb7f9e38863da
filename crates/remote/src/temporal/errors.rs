//! The errors of Temporal's SDK and of the HTTP client, which say little without their causes.

use std::error::Error;

use protocol::Problem;
use temporalio_client::tonic::Status;

/// A fault whose message has the error and each of its causes.
pub(crate) fn fault(error: impl Into<Box<dyn Error>>) -> Problem {
    let error = error.into();
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| (*cause).source()).map(ToString::to_string) {
        // Many errors quote their cause already.
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    Problem::fault(message)
}

pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    let deepest = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    deepest.downcast_ref::<Status>().map_or_else(|| deepest.to_string(), |status| status.message().to_owned())
}
