//! Which server a worker calls for a run's model, and with which key. The run names the model, and may name a server,
//! but only the worker's own flags, variables and settings say where a key goes.

use model::{Chat, Provider};
use protocol::{Environment, ModelChoice, Problem};

use super::Models;

/// This is the key of no provider in particular, so having it names no server.
const ANY_KEY: &str = "DEVAGENT_API_KEY";

/// The server that a worker calls for one model.
pub struct Route {
    /// The model, with the address that the worker calls.
    choice: ModelChoice,
    /// The variables whose keys must not go to that address.
    withheld: Vec<&'static str>,
}

impl Route {
    pub fn new(models: Models<'_>, choice: ModelChoice) -> Self {
        if let Some(address) = models.own_address(&choice) {
            return Self { choice: ModelChoice { base_url: Some(address), ..choice }, withheld: Vec::new() };
        }
        let own_model = models.invocation.models.model.as_deref().or(models.settings.model.as_deref());
        let mut withheld = withheld_keys(&choice, own_model.and_then(provider_of));
        withheld.retain(|variable| models.env.get(variable).is_some());
        Self { choice, withheld }
    }

    pub fn connect(&self, models: Models<'_>) -> Result<Box<dyn Chat>, Problem> {
        let is_withheld = |name: &std::ffi::OsStr| self.withheld.iter().any(|variable| name == *variable);
        let env: Environment = models.env.iter().filter(|(name, _)| !is_withheld(name)).collect();
        Models { env: &env, ..models }.connect(&self.choice)
    }

    /// What to tell a person whose server may have refused a call that had no key.
    pub fn advice(&self) -> Option<String> {
        let variable = self.withheld.first()?;
        let address = self.choice.base_url.as_ref()?;
        Some(format!(
            "The worker did not send its {variable} to {address}, which its own settings do not name. \
             If that server needs the key, start the worker with --model {} --base-url {address}.",
            self.choice.name
        ))
    }
}

/// The keys that are kept from a model for which the worker has no address of its own.
fn withheld_keys(choice: &ModelChoice, own_provider: Option<Provider>) -> Vec<&'static str> {
    let Some(provider) = provider_of(&choice.name) else { return Vec::new() };
    let is_usual = |address: &str| Some(address.trim_end_matches('/')) == provider.usual_url();
    if !choice.base_url.as_deref().is_none_or(is_usual) {
        vec![provider.key_variable(), ANY_KEY]
    } else if own_provider == Some(provider) {
        Vec::new()
    } else {
        vec![ANY_KEY]
    }
}

pub fn provider_of(model: &str) -> Option<Provider> {
    Provider::named(model.trim().split('/').next()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(model: &str, address: Option<&str>, own_model: &str, expected: &[&str]) {
        let choice = ModelChoice { name: model.into(), base_url: address.map(Into::into), price: None };
        assert_eq!(withheld_keys(&choice, provider_of(own_model)), expected);
    }

    #[test]
    fn a_providers_key_goes_only_to_its_own_server() {
        let both = ["OPENAI_API_KEY", ANY_KEY];
        check("openai/a", None, "", &[ANY_KEY]);
        check("openai/a", Some("https://api.openai.com/v1/"), "", &[ANY_KEY]);
        check("openai/a", Some("https://api.openai.com.other.test/v1"), "", &both);
        check("openai/a", Some("http://api.openai.com/v1"), "", &both);
        check("openai/a", Some("https://other.test/v1"), "openai/a", &both);
    }

    #[test]
    fn the_key_for_any_provider_goes_only_to_that_of_the_workers_own_model() {
        check("openrouter/a", None, "openrouter/b", &[]);
        check("openrouter/a", None, "compat/b", &[ANY_KEY]);
        check("ollama/a", None, "", &[ANY_KEY]);
    }
}
