//! A problem, as an HTTP answer.

use axum::Json;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use protocol::text::headline;
use protocol::{Problem, ProblemKind};
use serde_json::json;

use crate::uploads::too_large;

pub struct Failure {
    pub status: StatusCode,
    pub problem: Problem,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn new(status: StatusCode, problem: Problem) -> Self {
        Self { status, problem }
    }

    pub fn missing(kind: &str, name: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, Problem::usage(format!("there is no {kind} called {}", headline(name, 100))))
    }

    pub fn as_text(&self) -> Response {
        let Problem { message, remedy, .. } = &self.problem;
        (self.status, format!("{message}\n{}\n", remedy.as_deref().unwrap_or_default())).into_response()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Problem { message, remedy, .. } = self.problem;
        (self.status, Json(json!({"type": "error", "message": message, "remedy": remedy}))).into_response()
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        let status = match problem.kind {
            ProblemKind::Usage => StatusCode::BAD_REQUEST,
            ProblemKind::Refused | ProblemKind::Waiting => StatusCode::CONFLICT,
            ProblemKind::Fault => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, problem }
    }
}

impl From<ledger::LedgerError> for Failure {
    fn from(error: ledger::LedgerError) -> Self {
        Problem::from(error).into()
    }
}

fn unreadable(why: &str) -> Problem {
    Problem::usage(headline(why, 400)).with_remedy("/api/openapi.json says what each route takes.")
}

impl From<JsonRejection> for Failure {
    fn from(rejection: JsonRejection) -> Self {
        match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => Self::new(status, too_large()),
            _ => unreadable(&rejection.body_text()).into(),
        }
    }
}

impl From<QueryRejection> for Failure {
    fn from(rejection: QueryRejection) -> Self {
        unreadable(&rejection.body_text()).into()
    }
}
