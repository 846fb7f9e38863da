//! A Temporal server, and how to reach it.

use std::time::Duration;

use protocol::text::headline;
use protocol::{Environment, Problem};
use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_client::{Client, ClientOptions, ClientTlsOptions, Connection, ConnectionOptions, TlsOptions, Url};
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;

use super::errors::{fault, root_cause};

const USUAL_PORT: u16 = 7233;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const ADVICE: &str = "Start it (`temporal server start-dev` is enough for a trial), or correct --temporal. For TLS, give \
                      https://HOST:PORT; TEMPORAL_API_KEY has the key, and TEMPORAL_TLS_SERVER_CA_CERT_PATH a private CA.";

/// A server has no `Debug`, because it holds keys.
#[derive(Clone)]
pub struct Server {
    pub(crate) url: Url,
    pub(crate) namespace: String,
    api_key: Option<String>,
    tls: Option<TlsOptions>,
}

impl Server {
    /// The variables are those of Temporal's own tools. A key or a certificate turns TLS on, unless the address says `http://`.
    pub fn new(address: &str, namespace: &str, env: &Environment) -> Result<Self, Problem> {
        let read = |name: &str| {
            let unreadable = |error| Problem::usage(format!("{name}: {error}")).with_remedy("Set it to a PEM file.");
            env.get(name).map(|path| fs_err::read(path).map_err(unreadable)).transpose()
        };
        let own = match (read("TEMPORAL_TLS_CLIENT_CERT_PATH")?, read("TEMPORAL_TLS_CLIENT_KEY_PATH")?) {
            (Some(cert), Some(key)) => {
                Some(ClientTlsOptions::builder().client_cert(cert).client_private_key(key).build())
            }
            (None, None) => None,
            _ => {
                return Err(Problem::usage("a client certificate needs its key")
                    .with_remedy("Set both TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH."));
            }
        };
        let authority = read("TEMPORAL_TLS_SERVER_CA_CERT_PATH")?;
        let api_key = env.get("TEMPORAL_API_KEY").map(str::trim);
        let is_asked_for = matches!(env.get("TEMPORAL_TLS"), Some("1" | "true"));
        let url = url_of(address, is_asked_for || own.is_some() || authority.is_some() || api_key.is_some())?;
        let tls = TlsOptions::builder()
            .maybe_server_root_ca_cert(authority)
            .maybe_domain(env.get("TEMPORAL_TLS_SERVER_NAME").map(String::from))
            .maybe_client_tls_options(own);
        let tls = (url.scheme() == "https").then(|| tls.build());
        Ok(Self { url, namespace: namespace.into(), api_key: api_key.map(Into::into), tls })
    }

    pub(crate) fn address(&self) -> String {
        format!(
            "{}:{}",
            self.url.host_str().unwrap_or_default(),
            self.url.port_or_known_default().unwrap_or(USUAL_PORT)
        )
    }

    /// Fails unless the server answers, and has the namespace.
    pub async fn check(&self) -> Result<(), Problem> {
        self.connect("devagent").await.map(drop)
    }

    pub(crate) async fn connect(&self, identity: &str) -> Result<Client, Problem> {
        let silent = |_| self.unusable(&format!("it gave no answer in {} s", CONNECT_TIMEOUT.as_secs()));
        tokio::time::timeout(CONNECT_TIMEOUT, self.reach(identity)).await.map_err(silent)?
    }

    async fn reach(&self, identity: &str) -> Result<Client, Problem> {
        let options = ConnectionOptions::new(self.url.clone())
            .identity(identity.to_owned())
            .maybe_tls_options(self.tls.clone())
            .maybe_api_key(self.api_key.clone())
            .dns_load_balancing(None)
            .build();
        let connection = Connection::connect(options).await.map_err(|error| self.unusable(&root_cause(&error)))?;
        let request = DescribeNamespaceRequest { namespace: self.namespace.clone(), ..Default::default() };
        match connection.workflow_service().describe_namespace(request.into_request()).await {
            Err(status) if status.code() == Code::NotFound => Err(Problem::usage(format!(
                "Temporal at {} has no namespace called {}",
                self.address(),
                self.namespace
            ))
            .with_remedy("Correct --namespace, or create it with `temporal operator namespace create`.")),
            Err(status) => Err(self.unusable(status.message())),
            Ok(_) => Client::new(connection, ClientOptions::new(self.namespace.clone()).build()).map_err(fault),
        }
    }

    pub(crate) fn unusable(&self, why: &str) -> Problem {
        Problem::fault(format!("Temporal at {} cannot be used: {}", self.address(), headline(why, 300)))
            .with_remedy(ADVICE)
    }
}

fn url_of(address: &str, is_encrypted: bool) -> Result<Url, Problem> {
    let address = address.trim();
    let (scheme, rest) = address.split_once("://").unwrap_or((if is_encrypted { "https" } else { "http" }, address));
    let rest = rest.trim_end_matches('/');
    let has_port = rest.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let port = if has_port { String::new() } else { format!(":{USUAL_PORT}") };
    let is_plain = matches!(scheme, "http" | "https") && !rest.contains(['/', '@', '?', '#']);
    Url::parse(&format!("{scheme}://{rest}{port}")).ok().filter(|_| is_plain).ok_or_else(|| {
        Problem::usage("--temporal is no address of a server")
            .with_remedy("Give HOST:PORT, or https://HOST:PORT for TLS. A key goes in TEMPORAL_API_KEY.")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_people_type_it_and_a_key_turns_tls_on() {
        let read = |address, is_encrypted| url_of(address, is_encrypted).map(String::from).unwrap_or_default();
        assert_eq!(read(" temporal.lan ", false), "http://temporal.lan:7233/");
        assert_eq!(read("[::1]", false), "http://[::1]:7233/");
        assert_eq!(read("10.0.0.2:80", true), "https://10.0.0.2:80/");
        assert_eq!(read("http://a:1/", true), "http://a:1/");
        for bad in ["", "a:port", "grpc://a:1", "user:key@a:1", "a:1/path", "a b", "a:70000"] {
            assert_eq!(read(bad, false), "", "{bad}");
        }
    }
}
