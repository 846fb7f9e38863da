//! Works out which agent is measured, and what it may reach, from the flags and the settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use eval::{Access, Agent, DevagentConfig, Harness};
use model::{Provider, Request, Until};
use protocol::{Message, ModelChoice, Permission, Problem};

use super::Context;
use crate::args::eval::AgentOptions;

const ADDRESS: &str = "DEVAGENT_BASE_URL";

pub(super) async fn choose(
    cx: &Context,
    agent_options: &AgentOptions,
    harness: &mut Harness,
) -> Result<Agent, Problem> {
    let mut access = access(cx, agent_options)?;
    let timeout = Duration::from_secs(agent_options.timeout.into());
    let mut agent = if agent_options.agent.trim() == "devagent" {
        let own = Box::pin(own_agent(cx, &mut access)).await?;
        // One reply of an embedded model already takes every core.
        if own.model.starts_with("embedded/") && cx.invocation.options.jobs.is_none() {
            harness.run_serially();
        }
        Agent::devagent(own, access, timeout, harness)?
    } else {
        if let Some(address) = &cx.flags.base_url {
            allow_address(&mut access, address);
            access.variables.push((ADDRESS.into(), address.clone()));
        }
        Agent::command(&agent_options.agent, access, timeout, harness)?
    };
    if let Some(name) = &agent_options.name {
        agent.identity.name.clone_from(name);
    }
    Ok(agent)
}

fn access(cx: &Context, agent_options: &AgentOptions) -> Result<Access, Problem> {
    let variable = |name: &String| {
        let unset = || Problem::usage(format!("--agent-env: {name} is not set")).with_remedy("Export it first.");
        Ok((name.clone(), cx.platform.env.get(name).ok_or_else(unset)?.to_owned()))
    };
    let real = |path: &PathBuf| {
        path.canonicalize()
            .map_err(|error| Problem::usage(format!("the agent cannot be given {}: {error}", path.display())))
    };
    Ok(Access {
        network: cx.invocation.options.allow.contains(&Permission::Network),
        ports: agent_options.agent_port.clone(),
        variables: agent_options.agent_env.iter().map(variable).collect::<Result<_, Problem>>()?,
        shared: agent_options.agent_read.iter().map(real).collect::<Result<_, _>>()?,
        relay: cx.platform.program.clone(),
    })
}

/// devagent itself as the agent. It has the user's models and prices, and none of their memory, skills or servers.
async fn own_agent(cx: &Context, access: &mut Access) -> Result<DevagentConfig, Problem> {
    let config = cx.config()?;
    let models = config.models();
    let first = models.choose(None).await?;
    let mut all = vec![("--model".to_owned(), first.clone())];
    all.extend(models.stronger(&first).await?.map(|choice| ("--stronger-model".to_owned(), choice)));
    all.extend(
        models.by_role(&first).await?.into_iter().map(|(role, choice)| (format!("--{}-model", role.name()), choice)),
    );
    let chats = models.chats(first.clone());
    let mut flags = Vec::new();
    let mut prices = BTreeMap::new();
    for (flag, choice) in &all {
        let chat = chats.get(choice)?;
        flags.push(format!("{flag}={}", choice.name));
        prices.extend(choice.price.map(|price| (&choice.name, price)));
        if !allow_model(cx, choice, access) {
            download(cx, &*chat).await?;
        }
    }
    access.variables.extend(first.base_url.clone().map(|address| (ADDRESS.into(), address)));
    flags.extend(models.cap(all.iter().map(|named| &named.1)).map(|cap| format!("--max-cost={}", f64::from(cap))));
    flags.extend(cx.flags.terms());
    let prices = toml::to_string(&BTreeMap::from([("prices", prices)])).map_err(Problem::fault)?;
    let settings = format!("memory.enabled = false\n{prices}");
    Ok(DevagentConfig { model: first.name.clone(), flags, settings, models: cx.platform.home.join("models") })
}

/// Lets the agent reach a model, and says whether that has a server. An embedded model has none.
fn allow_model(cx: &Context, choice: &ModelChoice, access: &mut Access) -> bool {
    let (provider, name) = choice.name.split_once('/').unwrap_or_default();
    let Some(provider) = Provider::named(provider) else {
        access.shared.extend(Some(Path::new(name)).filter(|path| path.is_absolute()).map(Path::to_owned));
        return false;
    };
    choice.base_url.as_deref().or(provider.usual_url()).into_iter().for_each(|address| allow_address(access, address));
    // Without it, a gateway's key would go to the vendor.
    let gateway = provider.address_variable().and_then(|name| Some((name.into(), cx.platform.env.get(name)?.into())));
    access.variables.extend(gateway);
    let key = [provider.key_variable(), "DEVAGENT_API_KEY"].into_iter();
    access.variables.extend(key.filter_map(|name| Some((name.into(), cx.platform.env.get(name)?.into()))).take(1));
    true
}

/// Has an embedded model downloaded beforehand, since the agent's sandbox has no network.
async fn download(cx: &Context, chat: &dyn model::Chat) -> Result<(), Problem> {
    let messages = [Message::User { text: "Say ok.".into() }];
    let frontend = cx.frontend();
    let until = Until::EndOfTurn;
    let request = Request { messages: &messages, tools: &[], max_output: 1, temperature: None, seed: None, until };
    Ok(chat.reply(&request, &|notice| frontend.notice(notice)).await.map(drop)?)
}

/// Lets the agent reach the address. For a server on this machine, only its port is opened.
fn allow_address(access: &mut Access, address: &str) {
    let Ok(url) = url::Url::parse(address) else { return };
    let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    match url.port().filter(|port| is_local && *port >= 1024) {
        Some(port) if access.ports.contains(&port) => {}
        Some(port) => access.ports.push(port),
        None => access.network = true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_distant_server_opens_the_network() {
        let mut access = Access::default();
        for address in ["http://localhost:8080/v1", "http://127.0.0.1:8080", "http://[::1]:9000"] {
            allow_address(&mut access, address);
        }
        assert_eq!((access.ports.as_slice(), access.network), (&[8080, 9000][..], false));
        allow_address(&mut access, "https://models.test:8443/v1");
        assert!(access.network);
    }
}
