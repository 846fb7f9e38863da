//! Chooses the models that chat and embed, from the invocation, the settings and what the machine has.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use engine::Chats;
use inference::{DEFAULT_EMBEDDER, DEFAULT_MODEL, Embedded, Embedder};
use memory::Memory;
use model::{Chat, Embed, Embeddings, ModelError, Provider, RetryPolicy, prices};
use net::Proxies;
use protocol::{Environment, ModelChoice, Price, Problem, ProblemKind, Role, RunSpec, Usd};

use super::{Invocation, Settings};

const NAMING_ADVICE: &str = "Name it as PROVIDER/NAME, with anthropic, openai, openrouter, lmstudio, ollama or embedded, or as \
                   compat/NAME with --base-url for any Chat Completions server.";
/// llama.cpp's port has changed over time.
const LLAMA_CPP: [&str; 2] = ["http://127.0.0.1:9931/v1", "http://127.0.0.1:8080/v1"];

#[derive(Clone, Copy)]
pub struct Models<'a> {
    pub invocation: &'a Invocation,
    pub settings: &'a Settings,
    pub env: &'a Environment,
    pub home: &'a Path,
}

impl<'a> Models<'a> {
    /// The main model: the invocation's, laid over the one that the run had so far, or else over the settings.
    pub async fn choose(&self, run: Option<&RunSpec>) -> Result<ModelChoice, Problem> {
        let name = given(self.invocation.models.model.as_ref());
        let known_name = run.map(|run| run.model.name.clone()).or_else(|| given(self.settings.model.as_ref()));
        // An address belongs to its provider: another's key must not go there.
        let known_provider = known_name.as_deref().map_or("compat", provider_of);
        let provider = name.as_deref().map_or(known_provider, provider_of);
        let url = match run {
            Some(run) => self.address_in_run(run, provider)?,
            None => given(self.invocation.models.base_url.as_ref())
                .or_else(|| given(self.settings.base_url.as_ref()).filter(|_| provider == known_provider)),
        };
        match name.or(known_name.filter(|name| url.is_none() || provider_of(name) != "embedded")) {
            Some(name) => self.complete(&name, url).await,
            // A server that holds one model takes any name.
            None if url.is_some() => self.complete("compat/default", url).await,
            None => self.detect().await,
        }
    }

    /// Where a run that has begun finds that provider from now on.
    fn address_in_run(&self, run: &RunSpec, provider: &str) -> Result<Option<String>, Problem> {
        let models = [&run.model].into_iter().chain(&run.stronger_model).chain(run.models.values());
        let mut of_provider = models.filter(|model| provider_of(&model.name) == provider);
        let stored = of_provider.find_map(|model| model.base_url.clone());
        let is_same_provider = provider == provider_of(&run.model.name);
        let is_fixed = is_same_provider && run.options.is_chosen_by_flag("base_url");
        // The run has its address without the secrets, so the same address may always bring those back.
        let is_stored = |url: &String| Some(address_without_secrets(url)) == stored;

        if let Some(url) = given(self.invocation.models.base_url.as_ref()) {
            let has_usual_address = is_same_provider && stored.is_none() && run.options.is_chosen_by_flag("model");
            if self.invocation.by_flag.contains("base_url") || is_stored(&url) || !(is_fixed || has_usual_address) {
                return Ok(Some(url));
            }
        }
        if let Some(url) = given(self.settings.base_url.as_ref()).filter(is_stored) {
            return Ok(Some(url));
        }
        // The key in the environment belongs to the gateway that the environment names.
        let gateway = Provider::named(provider).map(|provider| self.vendor_address(provider)).transpose()?.flatten();
        Ok(gateway.filter(|url| !is_fixed || is_stored(url)).or(stored))
    }

    /// The address in the variable that the vendor's own client reads, such as `ANTHROPIC_BASE_URL`.
    fn vendor_address(&self, provider: Provider) -> Result<Option<String>, Problem> {
        let value = provider.address_variable().and_then(|name| self.env.get(name));
        let address = value.map(|value| model::address_in_variable(provider, value));
        address.transpose().map_err(usage_error)
    }

    /// A worker's own address for that model's server. An address belongs to a provider: another's key must not go there.
    pub fn own_address(&self, model: &ModelChoice) -> Option<String> {
        let provider = provider_of(&model.name);
        let fits = match given(self.invocation.models.model.as_ref()).or(given(self.settings.model.as_ref())) {
            Some(own) => provider_of(&own) == provider,
            None => provider == "compat",
        };
        let address =
            given(self.invocation.models.base_url.as_ref()).or(given(self.settings.base_url.as_ref())).filter(|_| fits);
        address.or_else(|| self.vendor_address(Provider::named(provider)?).ok()?)
    }

    /// The model for a step that keeps failing.
    pub async fn stronger(&self, first: &ModelChoice) -> Result<Option<ModelChoice>, Problem> {
        self.secondary(first, self.invocation.models.stronger.as_ref(), self.settings.stronger_model.as_ref()).await
    }

    /// The models of the roles that have their own.
    pub async fn by_role(&self, first: &ModelChoice) -> Result<BTreeMap<Role, ModelChoice>, Problem> {
        let named = &self.invocation.models;
        let settings = self.settings;
        let mut models = BTreeMap::new();
        for (role, flag, setting) in [
            (Role::Reviewer, &named.reviewer, &settings.reviewer_model),
            (Role::Planner, &named.planner, &settings.planner_model),
        ] {
            models.extend(self.secondary(first, flag.as_ref(), setting.as_ref()).await?.map(|model| (role, model)));
        }
        Ok(models)
    }

    /// The model that a flag or else a setting names. It shares the address of `first` if it has the same provider.
    async fn secondary(
        &self,
        first: &ModelChoice,
        flag: Option<&String>,
        setting: Option<&String>,
    ) -> Result<Option<ModelChoice>, Problem> {
        let Some(name) = given(flag).or(given(setting)) else { return Ok(None) };
        let url = first.base_url.clone().filter(|_| provider_of(&name) == provider_of(&first.name));
        Ok(Some(without_secrets(&self.complete(&name, url).await?)))
    }

    /// One of a run's other models, at today's price. A key or a setting may have changed that since it was stored.
    pub async fn repriced(&self, first: &ModelChoice, stored: &ModelChoice) -> Result<ModelChoice, Problem> {
        let shares_provider = provider_of(&stored.name) == provider_of(&first.name);
        let url = if shares_provider { &first.base_url } else { &stored.base_url };
        let price = self.complete(&stored.name, url.clone()).await?.price;
        Ok(ModelChoice { price, ..stored.clone() })
    }

    /// A run stores addresses without their secrets. Every model of `first`'s provider is at its address, in full.
    pub fn chats(self, first: ModelChoice) -> Chats<'a> {
        Chats::new(move |choice| match provider_of(&choice.name) == provider_of(&first.name) {
            true => self.connect(&ModelChoice { base_url: first.base_url.clone(), ..choice.clone() }),
            // The key for any provider is the first one's, and must not go to another.
            false => self.connect_with(choice, None),
        })
    }

    /// The embedder is loaded by the first recall that has something to find.
    pub fn memory(&self) -> Result<Memory, Problem> {
        Ok(Memory::open(self.home, self.settings.memory.store, Some(self.embedder()?))?)
    }

    pub fn embedder(&self) -> Result<Arc<dyn Embed>, Problem> {
        if let Some(server) = self.embedding_server()? {
            return Ok(Arc::new(server));
        }
        let name = self.settings.memory.embedder.as_deref().unwrap_or(DEFAULT_EMBEDDER);
        Ok(Arc::new(Embedder::new(name, self.home.join("models"), self.env)))
    }

    fn embedding_server(&self) -> Result<Option<Embeddings>, Problem> {
        let Some(url) = &self.settings.memory.embeddings_url else { return Ok(None) };
        let name = self.settings.memory.embedder.as_deref().ok_or_else(|| {
            Problem::usage("[memory] has an embeddings_url but no embedder")
                .with_remedy("Set embedder to the name of that server's embedding model.")
        })?;
        let key = self.env.get("DEVAGENT_EMBEDDINGS_KEY").map(Into::into);
        let price = self.settings.prices.get(&format!("compat/{name}")).copied();
        Ok(Some(Embeddings::new(url, name, key, &Proxies::from_env(self.env)).map_err(usage_error)?.with_price(price)))
    }

    /// The cap on a run with these models: the one that was given, or else the default if anything can cost money.
    pub fn cap<'m>(&self, models: impl IntoIterator<Item = &'m ModelChoice>) -> Option<Usd> {
        let is_paid = |model: &ModelChoice| {
            model.price.is_none_or(|price| !price.is_free())
                || Provider::named(provider_of(&model.name)).is_some_and(Provider::is_paid)
        };
        let has_paid_embedder = self.embedding_server().ok().flatten().is_some_and(|server| !server.is_free());
        let can_cost = has_paid_embedder || models.into_iter().any(is_paid);
        self.invocation.options.max_cost.or(self.settings.max_cost).or(can_cost.then_some(schedule::DEFAULT_CAP))
    }

    /// Nothing is contacted, downloaded or loaded until the first request.
    pub fn connect(&self, choice: &ModelChoice) -> Result<Box<dyn Chat>, Problem> {
        self.connect_with(choice, self.env.get("DEVAGENT_API_KEY"))
    }

    fn connect_with(&self, choice: &ModelChoice, any_key: Option<&str>) -> Result<Box<dyn Chat>, Problem> {
        let (provider, name) = choice.name.split_once('/').unwrap_or_default();
        let Some(provider) = Provider::named(provider) else {
            return Ok(Box::new(Embedded::new(name, self.home.join("models"), self.env)));
        };
        let key = self.env.get(provider.key_variable()).or(any_key);
        let own_url = match (&choice.base_url, self.vendor_address(provider)) {
            // A stored address lacks its secrets, which the variable that it came from still has.
            (Some(stored), Ok(Some(gateway))) if address_without_secrets(&gateway) == *stored => Some(gateway),
            (Some(stored), _) => Some(stored.clone()),
            (None, gateway) => gateway?,
        };
        if key.is_none() && provider.is_paid() && own_url.is_none() {
            let remedy = format!("Set {}, or choose another model with --model.", provider.key_variable());
            return Err(Problem::usage(format!("{} needs a key", choice.name)).with_remedy(remedy));
        }
        let url = own_url.as_deref().or(provider.usual_url());
        let url = url.ok_or_else(|| {
            Problem::usage(format!("{} needs the server's address", choice.name)).with_remedy(NAMING_ADVICE)
        })?;
        let endpoint = model::Endpoint::new(provider, url, key.map(Into::into), &Proxies::from_env(self.env));
        Ok(model::connect(endpoint.map_err(usage_error)?, name, RetryPolicy::default()))
    }

    /// A provider whose key is set, else a local server that answers, else the embedded model.
    async fn detect(&self) -> Result<ModelChoice, Problem> {
        if let Some(provider) =
            Provider::ALL.iter().find(|provider| provider.is_paid() && self.env.get(provider.key_variable()).is_some())
        {
            return self.complete(provider.name(), None).await;
        }
        for (provider, url) in self.local_servers()? {
            if let Some(name) = model::find_model(provider, &url, &Proxies::from_env(self.env)).await {
                return self.complete(&format!("{}/{name}", provider.name()), Some(url)).await;
            }
        }
        self.complete("embedded", None).await
    }

    fn local_servers(&self) -> Result<Vec<(Provider, String)>, Problem> {
        let Some(list) = self.env.get("DEVAGENT_LOCAL_SERVERS") else {
            let mut servers = Vec::new();
            for provider in [Provider::LmStudio, Provider::Ollama] {
                let url = self.vendor_address(provider)?.or(provider.usual_url().map(Into::into));
                servers.extend(url.map(|url| (provider, url)));
            }
            servers.extend(LLAMA_CPP.map(|url| (Provider::Compat, url.to_owned())));
            return Ok(servers);
        };
        let server = |entry: &str| {
            let server = entry
                .split_once('=')
                .and_then(|(name, url)| Some((Provider::named(name.trim())?, url.trim().to_owned())));
            server.ok_or_else(|| {
                Problem::usage("DEVAGENT_LOCAL_SERVERS cannot be read")
                    .with_remedy("Set it to `none`, or to a list such as ollama=URL,lmstudio=URL.")
            })
        };
        list.split(',').filter(|entry| entry.trim() != "none").map(server).collect()
    }

    /// Fills in the name where only a provider was given, the address where a variable has one, and the price.
    async fn complete(&self, given: &str, base_url: Option<String>) -> Result<ModelChoice, Problem> {
        let name = given.split_once('/').map(|(_, name)| name).filter(|name| !name.is_empty());
        if provider_of(given) == "embedded" {
            // The run may be resumed from another folder.
            let name = name.unwrap_or(DEFAULT_MODEL);
            let name =
                Path::new(name).canonicalize().map_or_else(|_| name.to_owned(), |file| file.display().to_string());
            return Ok(ModelChoice { name: format!("embedded/{name}"), base_url: None, price: Some(Price::default()) });
        }
        let unknown =
            || Problem::usage(format!("there is no provider called {}", provider_of(given))).with_remedy(NAMING_ADVICE);
        let provider = Provider::named(provider_of(given)).ok_or_else(unknown)?;
        let base_url = if base_url.is_some() { base_url } else { self.vendor_address(provider)? };
        let url = base_url.as_deref().or(provider.usual_url());
        let name = match (name.or(provider.default_model()), url) {
            (Some(name), _) => name.to_owned(),
            (None, Some(url)) if provider != Provider::Compat => {
                model::find_model(provider, url, &Proxies::from_env(self.env)).await.ok_or_else(|| {
                    Problem::fault(format!("{given} is not running, or has no chat model of its own"))
                        .with_remedy("Start it and load a model, or correct --base-url.")
                })?
            }
            (None, _) => "default".to_owned(),
        };
        let full = format!("{}/{name}", provider.name());
        let key = self.env.get(provider.key_variable()).or(self.env.get("DEVAGENT_API_KEY"));
        let price = match self.settings.prices.get(&full) {
            Some(price) => Some(*price),
            None => prices::of_model(provider, &name, url.unwrap_or_default(), key, &Proxies::from_env(self.env)).await,
        };
        Ok(ModelChoice { name: full, base_url, price })
    }
}

/// The choice as it is stored and printed: a password or a query in the address could be a key.
pub fn without_secrets(choice: &ModelChoice) -> ModelChoice {
    ModelChoice { base_url: choice.base_url.as_deref().map(address_without_secrets), ..choice.clone() }
}

fn address_without_secrets(address: &str) -> String {
    match url::Url::parse(address) {
        Ok(mut url) if url.has_host() => {
            let _ = (url.set_username(""), url.set_password(None));
            url.set_query(None);
            url.into()
        }
        _ => address.to_owned(),
    }
}

fn usage_error(error: ModelError) -> Problem {
    Problem { kind: ProblemKind::Usage, ..error.into() }
}

fn provider_of(name: &str) -> &str {
    name.split('/').next().unwrap_or(name)
}

/// The value without its spaces. A blank value counts as none.
fn given(value: Option<&String>) -> Option<String> {
    value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
