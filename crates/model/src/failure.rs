//! Works out what a failed request means, in any provider's spelling, and what a person can do about it.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::endpoint::Endpoint;
use crate::{ModelError, retry_after};

const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "credit balance is too low",
    "spend_limit_exceeded",
    "spend_limit_reached",
    "usage_not_included",
    "billing_error",
];
const RATE_LIMIT: &[&str] = &["rate limit", "rate_limit", "too many requests", "slow_down"];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "exceeds the context window",
    "maximum context length",
    "prompt is too long",
    "exceed context limit",
    "exceeds the available context size",
    "greater than the context length",
    "context length of only",
    "cannot truncate prompt with n_keep",
    "context size has been exceeded",
    "reached context length of",
    "input length exceeds the context length",
    // Ollama, once it has dropped the task to make room.
    "no user query found in messages",
    "maximum prompt length is",
    "reduce the length of the messages",
    "input is too long",
    "request_too_large",
];
const NO_TOOLS: &[&str] = &[
    "does not support tools",
    "does not support tool use",
    "does not support tool calling",
    "does not support function calling",
    "requires --jinja",
    "--enable-auto-tool-choice",
    "that support tool use",
    "tools is not supported",
    "tools are not supported",
    "tool use is not supported",
    "tool calling is not supported",
    "function calling is not supported",
    "function calling is not enabled",
    "unsupported param: tools",
    "unsupported parameter: 'tools'",
];
/// The server takes no pictures for this model, or not the one that was sent. A content filter's words are not here.
const NO_IMAGES: &[&str] = &[
    "support image",
    "support vision",
    "support multimodal",
    "image input is not supported",
    "image inputs are not supported",
    "images are not supported",
    "image_url is only supported",
    "image_url is not supported",
    "vision is not supported",
    "vision is not enabled",
    "vision add-on is not loaded",
    "required for image input",
    "not a multimodal model",
    "at most 0 image",
    // These servers know only messages of plain text.
    "unknown variant `image_url`",
    "content must be a string",
    "unsupported image",
    "invalid image",
    "invalid_image",
    "image_parse_error",
    "could not process image",
    "failed to load image",
    "image exceeds",
    "image dimensions exceed",
];
const BAD_KEY: &[&str] =
    &["invalid_api_key", "api key not valid", "valid api key", "authentication_error", "permission_error"];
const NO_MODEL: &[&str] = &["model_not_found", "not a valid model", "model not exist", "not_found_error"];
const BAD_REQUEST: &[&str] = &["invalid_request_error", "invalid_prompt", "cyber_policy", "bio_policy"];
const CHECK_MODEL: &str = "check --model and --base-url, or choose another model";
const REFUSED_FIELD: &[&str] = &[
    "unsupported",
    "not support",
    "unknown",
    "unrecognized",
    "unexpected",
    "extra_forbidden",
    "not permitted",
    "not allowed",
    "deprecated",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Unreachable,
    /// The reply stopped short, went silent, or could not be read.
    Broken,
    /// Rate limits, overload and the server's own faults.
    Busy,
    Unauthorized,
    NoCredit,
    NotFound,
    /// Something other than a model's API answered.
    WrongAddress,
    Overflow,
    NoTools,
    NoImages,
    Rejected,
}

/// One failed attempt. Its text comes from outside, so only `Endpoint::quote` may show it.
pub struct Failure {
    pub kind: Kind,
    pub retry: bool,
    /// How long the server asked us to wait.
    pub wait: Option<Duration>,
    status: Option<u16>,
    message: String,
    /// The message with the error's codes, in lower case.
    wording: String,
}

/// Why one try of a call brought no reply.
pub enum TryError {
    /// The server or the connection failed, so another try may help.
    Failed(Failure),
    /// The meter ended the call, as when the budget is spent.
    Stopped(ModelError),
}

impl From<Failure> for TryError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<ModelError> for TryError {
    fn from(error: ModelError) -> Self {
        Self::Stopped(error)
    }
}

impl Failure {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        let retry = matches!(kind, Kind::Unreachable | Kind::Broken | Kind::Busy);
        Self { kind, retry, wait: None, status: None, message: message.into(), wording: String::new() }
    }

    /// An error as a server worded it. One that came under HTTP 200 has no `status`.
    pub fn reported(status: Option<u16>, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or(Value::Null);
        let error = error_in(&json).unwrap_or(&json);
        let message = message_of(error).unwrap_or_else(|| without_markup(body).to_owned());
        let codes = ["/code", "/type", "/param", "/metadata/error_type", "/details/error_code"]
            .map(|pointer| error.pointer(pointer).and_then(Value::as_str).unwrap_or_default());
        let wording = format!("{message} {}", codes.join(" ")).to_lowercase();
        let status = status.or_else(|| status_of(error));
        let failure = Self::new(classify(status, &wording), message);
        Self { status, wait: retry_after::in_message(&wording), wording, ..failure }
    }

    /// Whether the server turned the request down for having this field.
    pub fn refuses(&self, field: &str) -> bool {
        matches!(self.kind, Kind::Rejected | Kind::Busy)
            && REFUSED_FIELD.iter().any(|phrase| self.wording.contains(phrase))
            && self.wording.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == field)
    }

    /// Whether the model may have worked on the request. A refusal costs nothing, but a gateway that gave up waiting,
    /// or a server that broke down, may bill for a reply that nobody got.
    pub fn may_be_billed(&self) -> bool {
        match self.status {
            Some(501 | 503 | 529) => false,
            Some(408 | 500..) => self.kind == Kind::Busy,
            Some(_) => false,
            None => matches!(self.kind, Kind::Broken | Kind::Busy),
        }
    }

    /// llama.cpp answers every route so, until its model is in memory.
    pub fn is_loading(&self) -> bool {
        self.status == Some(503) && self.wording.contains("loading model")
    }

    pub fn cause(&self, endpoint: &Endpoint) -> String {
        let server = format!("the model server at {}", endpoint.shown());
        let mut cause = match self.kind {
            Kind::Unreachable => format!("cannot reach {server}"),
            Kind::Broken => format!("{server} gave no whole reply"),
            Kind::Busy => format!("{server} could not answer"),
            Kind::Unauthorized => format!("{server} refused access"),
            Kind::NoCredit => format!("{server} says that the account is out of credit"),
            Kind::NotFound => format!("{server} has no such model or path"),
            Kind::WrongAddress => format!("{} does not answer as a model server", endpoint.shown()),
            Kind::Overflow | Kind::NoTools | Kind::NoImages | Kind::Rejected => format!("{server} refused the request"),
        };
        cause.extend(self.status.map(|status| format!(" (HTTP {status})")));
        match endpoint.quote(&self.message) {
            quote if quote.is_empty() => cause,
            quote => format!("{cause}: {quote}"),
        }
    }

    /// Lets a response's headers overrule what its status and body said about retrying.
    pub fn with_headers(mut self, headers: &HeaderMap) -> Self {
        let should_retry = headers.get("x-should-retry").and_then(|value| value.to_str().ok()?.parse().ok());
        self.retry = should_retry.unwrap_or(self.retry);
        self.wait = retry_after::in_headers(headers).or(self.wait);
        self
    }

    pub fn into_error(self, endpoint: &Endpoint) -> ModelError {
        let key = endpoint.provider.key_variable();
        let remedy = match self.kind {
            Kind::Overflow => return ModelError::Overflow(endpoint.quote(&self.message)),
            Kind::NoTools => return ModelError::NoTools(endpoint.quote(&self.message)),
            Kind::NoImages => {
                let remedy = CHECK_MODEL.to_owned();
                return ModelError::NoImages { cause: self.cause(endpoint), remedy };
            }
            Kind::Unreachable => "start the server, or correct --base-url".to_owned(),
            Kind::Broken | Kind::Busy => {
                let when = self.wait.filter(|wait| wait.as_secs() > 0);
                let when = when.map_or("later".to_owned(), |wait| format!("in {} s", wait.as_secs()));
                format!("try again {when}, or choose another model with --model")
            }
            Kind::Unauthorized => format!("set {key} to a key that may use this model"),
            Kind::NoCredit => format!("add credit to the account, or set {key} to another key"),
            Kind::NotFound => "check the name in --model, and --base-url, which usually ends in /v1".to_owned(),
            Kind::WrongAddress => "set --base-url to the server's API, which usually ends in /v1".to_owned(),
            Kind::Rejected => CHECK_MODEL.to_owned(),
        };
        ModelError::Failed { cause: self.cause(endpoint), remedy }
    }
}

/// The error that a body or an event reports, if it reports one.
pub fn error_in(json: &Value) -> Option<&Value> {
    let json = json.get(0).unwrap_or(json);
    match &json["error"] {
        Value::Object(fields) if !fields.is_empty() => Some(&json["error"]),
        // A flat error may give only the status's name here, and its message beside it.
        Value::String(_) if json["message"].is_string() => Some(json),
        Value::String(text) if !text.is_empty() => Some(&json["error"]),
        _ => (json["object"] == "error" || json["type"] == "error").then_some(json),
    }
}

fn message_of(error: &Value) -> Option<String> {
    let message = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str)?;
    // A router keeps the provider's own words apart.
    Some(error["metadata"]["raw"].as_str().map_or_else(|| message.to_owned(), |raw| format!("{message}: {raw}")))
}

fn status_of(error: &Value) -> Option<u16> {
    let code = &error["code"];
    let code = code.as_u64().or_else(|| code.as_str()?.parse().ok())?;
    u16::try_from(code).ok().filter(|code| (400..600).contains(code))
}

/// Of a web page, only the title says anything.
fn without_markup(body: &str) -> &str {
    if !body.trim_start().starts_with('<') {
        return body;
    }
    body.split_once("<title>").and_then(|(_, rest)| rest.split('<').next()).unwrap_or_default()
}

/// The order matters: spent credit and rate limits share a status, and rate limits speak of too many tokens.
fn classify(status: Option<u16>, wording: &str) -> Kind {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| wording.contains(phrase));
    let too_many_tokens = wording.contains("input token count") && wording.contains("exceeds the maximum");
    match status {
        _ if status == Some(402) || says(NO_CREDIT) => Kind::NoCredit,
        _ if status == Some(429) || says(RATE_LIMIT) => Kind::Busy,
        _ if says(NO_IMAGES) => Kind::NoImages,
        _ if status == Some(413) || says(OVERFLOW) || too_many_tokens => Kind::Overflow,
        _ if says(NO_TOOLS) => Kind::NoTools,
        _ if matches!(status, Some(401 | 403)) || says(BAD_KEY) => Kind::Unauthorized,
        _ if status == Some(404) || says(NO_MODEL) => Kind::NotFound,
        Some(405) => Kind::WrongAddress,
        None if says(BAD_REQUEST) => Kind::Rejected,
        None | Some(408 | 409 | 500..) => Kind::Busy,
        Some(_) => Kind::Rejected,
    }
}
