//! Masks secrets in what the engine stores or signs: events, commands, blobs and proofs.

use std::borrow::Cow;

use protocol::{Problem, Reply};
use secrets::{MASK, Secrets};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Fields that only work as they are: a provider's signed reasoning, pictures, and addresses that are stored without
/// their secrets already.
const UNTOUCHED: [&str; 4] = ["echo", "base64", "base_url", "repository"];
/// Fields that hold commands. They are run again or compared, so a made-up key in one must stay.
const COMMANDS: [&str; 6] = ["checks", "more_checks", "prepare", "commands", "command", "detail"];
/// In any other field, a text that is exactly an object's id or a hash is one.
const PROSE: [&str; 2] = ["text", "summary"];

/// The value with the secrets in all its texts masked.
pub fn masked<T: Serialize + DeserializeOwned>(secrets: &Secrets, value: T) -> Result<T, Problem> {
    let mut json = serde_json::to_value(&value).map_err(Problem::fault)?;
    if mask_json(secrets, "", &mut json) { serde_json::from_value(json).map_err(Problem::fault) } else { Ok(value) }
}

pub fn masked_blob<'a>(secrets: &Secrets, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>, Problem> {
    let Ok(text) = str::from_utf8(bytes) else { return Ok(bytes.into()) };
    let Ok(mut json) = serde_json::from_str::<Value>(text) else {
        return Ok(match secrets.masked(text) {
            Cow::Borrowed(_) => bytes.into(),
            Cow::Owned(masked) => masked.into_bytes().into(),
        });
    };
    let is_changed = if serde_json::from_str::<Reply>(text).is_ok() {
        mask_reply(secrets, &mut json)
    } else {
        mask_json(secrets, "", &mut json)
    };
    Ok(if is_changed { serde_json::to_vec(&json).map_err(Problem::fault)?.into() } else { bytes.into() })
}

/// A model is shown no secret, so a key in its reply is one that it made up. A resumed run must write that as it is.
fn mask_reply(secrets: &Secrets, reply: &mut Value) -> bool {
    let mask_known = |json: &mut Value| match json {
        Value::String(text) => replace(text, |text| secrets.without_known(text, MASK)),
        _ => false,
    };
    let mut is_changed = reply.get_mut("text").is_some_and(mask_known);
    let calls = reply.get_mut("calls").and_then(Value::as_array_mut).into_iter().flatten();
    for arguments in calls.filter_map(|call| call.get_mut("arguments")) {
        is_changed |= mask_known(arguments);
    }
    is_changed
}

/// Masks the value, and says whether that changed it. `field` is the name under which the value stands.
fn mask_json(secrets: &Secrets, field: &str, json: &mut Value) -> bool {
    match json {
        _ if UNTOUCHED.contains(&field) => false,
        Value::String(text) if is_hash(text) && !PROSE.contains(&field) => false,
        Value::String(text) if COMMANDS.contains(&field) => replace(text, |text| secrets.without_known(text, MASK)),
        Value::String(text) => replace(text, |text| secrets.masked(text)),
        Value::Array(items) => {
            let mut is_changed = false;
            for item in items {
                is_changed |= mask_json(secrets, field, item);
            }
            is_changed
        }
        Value::Object(fields) => {
            let mut is_changed = false;
            for (name, value) in fields {
                is_changed |= mask_json(secrets, name, value);
            }
            is_changed
        }
        _ => false,
    }
}

fn replace(text: &mut String, mask: impl FnOnce(&str) -> Cow<'_, str>) -> bool {
    let Cow::Owned(masked) = mask(text) else { return false };
    *text = masked;
    true
}

fn is_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A check is stored and signed as it is run, so it cannot be masked.
pub(crate) fn refuse_secret_in_checks(secrets: &Secrets, checks: &[String]) -> Result<(), Problem> {
    let holds_secret =
        |check: &&String| secrets.without_known(check, MASK) != **check || secrets::holds_credential(check);
    let Some(check) = checks.iter().find(holds_secret) else { return Ok(()) };
    Err(Problem::usage(format!(
        "the check `{}` holds a secret, and checks are stored with the run",
        secrets.masked(check)
    ))
    .with_remedy("Put it in a variable, and name that in `variables` under [services] in your config.toml."))
}
