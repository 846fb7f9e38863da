//! From `--model` and `--base-url` to something that chats.

use std::path::Path;

use inference::{DEFAULT_MODEL, Embedded};
use model::{Chat, Compat};
use protocol::{Environment, ModelChoice, Problem, ProblemKind};

use crate::args::Flags;

const HOW: &str =
    "Use `--model compat/NAME --base-url URL` for any Chat Completions server, or `--model embedded/NAME`.";

/// What the flags say, laid over the model that a run had so far.
pub fn choose(flags: &Flags, earlier: Option<&ModelChoice>) -> ModelChoice {
    let given = |value: &Option<String>| value.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned);
    let base_url = given(&flags.base_url);
    let kept =
        earlier.map(|model| model.name.clone()).filter(|name| base_url.is_none() || !name.starts_with("embedded/"));
    let name = match given(&flags.model).or(kept) {
        // A server that holds one model takes any name.
        None if base_url.is_some() => "compat/default".into(),
        Some(name) if name != "embedded" => name,
        _ => format!("embedded/{DEFAULT_MODEL}"),
    };
    if let Some(model) = name.strip_prefix("embedded/") {
        // The run may be resumed from another folder.
        let file = Path::new(model).canonicalize().ok();
        return ModelChoice { name: file.map_or(name, |file| format!("embedded/{}", file.display())), base_url: None };
    }
    ModelChoice { name, base_url: base_url.or_else(|| earlier?.base_url.clone()) }
}

/// The choice as it is stored and printed: a password or a query in the address could be a key.
pub fn without_secrets(choice: &ModelChoice) -> ModelChoice {
    let stripped = |address: &String| match url::Url::parse(address) {
        Ok(mut url) if url.has_host() => {
            let _ = (url.set_username(""), url.set_password(None));
            url.set_query(None);
            url.into()
        }
        _ => address.clone(),
    };
    ModelChoice { name: choice.name.clone(), base_url: choice.base_url.as_ref().map(stripped) }
}

/// Nothing is contacted, downloaded or loaded until the first request.
pub fn connect(choice: &ModelChoice, home: &Path, env: &Environment) -> Result<Box<dyn Chat>, Problem> {
    let usage = |message: String| Err(Problem::usage(message).with_remedy(HOW));
    match (choice.name.split_once('/').filter(|(_, name)| !name.is_empty()), &choice.base_url) {
        (Some(("embedded", name)), _) => Ok(Box::new(Embedded::new(name, home.join("models"), env))),
        (Some(("compat", name)), Some(url)) => {
            match Compat::new(url, name, env.get("DEVAGENT_API_KEY").map(Into::into)) {
                Ok(compat) => Ok(Box::new(compat)),
                Err(error) => Err(Problem { kind: ProblemKind::Usage, ..error.into() }),
            }
        }
        (Some(("compat", _)), None) => usage(format!("{} needs the server's address", choice.name)),
        (Some((provider, _)), _) => usage(format!("there is no provider called {provider}")),
        (None, _) => usage(format!("the model {} is not named as PROVIDER/NAME", choice.name)),
    }
}
