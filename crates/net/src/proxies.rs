//! The usual proxy variables, read from an [`Environment`] by the rules that reqwest has for the process's own.

use protocol::Environment;
use reqwest::{ClientBuilder, NoProxy, Proxy};

/// The default is no proxy. The type has no `Debug`, because a proxy's address can hold a password.
#[derive(Clone, Default)]
pub struct Proxies {
    http: Option<String>,
    https: Option<String>,
    all: Option<String>,
    exempt: Option<String>,
}

impl Proxies {
    pub fn from_env(env: &Environment) -> Self {
        let value = |name: &str| env.iter().find(|(own, _)| *own == name).map(|(_, value)| value);
        // In a CGI program, whoever sends the request can set HTTP_PROXY.
        if value("REQUEST_METHOD").is_some() {
            return Self::default();
        }
        // The upper-case name wins even if its value is empty, which turns that proxy off.
        let either_case = |name: &str| {
            let text = |name: &str| value(name)?.to_str();
            text(name).or_else(|| text(&name.to_lowercase())).filter(|text| !text.is_empty()).map(str::to_owned)
        };
        Self {
            http: either_case("HTTP_PROXY"),
            https: either_case("HTTPS_PROXY"),
            all: either_case("ALL_PROXY"),
            exempt: either_case("NO_PROXY"),
        }
    }

    /// The first proxy that fits a request is used. One whose address cannot be read is ignored.
    pub(crate) fn apply(&self, builder: ClientBuilder) -> ClientBuilder {
        let exempt = self.exempt.as_deref().and_then(NoProxy::from_string);
        let proxies = [
            self.http.as_deref().map(Proxy::http),
            self.https.as_deref().map(Proxy::https),
            self.all.as_deref().map(Proxy::all),
        ];
        let usable = proxies.into_iter().flatten().filter_map(Result::ok);
        usable.fold(builder, |builder, proxy| builder.proxy(proxy.no_proxy(exempt.clone())))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::{SocketAddr, TcpListener};

    use super::*;

    /// A server on loopback that answers every request with its own name.
    fn server(name: &'static str) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{name}").unwrap();
            }
        });
        address
    }

    #[tokio::test]
    async fn the_variables_choose_the_proxy() {
        let origin = server("origin");
        let first = format!("http://{}", server("first"));
        let second = server("second").to_string();
        let cases: [(&[(&str, &str)], &str); 10] = [
            (&[], "origin"),
            (&[("http_proxy", &first)], "first"),
            (&[("HTTPS_PROXY", &first)], "origin"),
            (&[("http_proxy", &first), ("HTTP_PROXY", &second)], "second"),
            (&[("http_proxy", &first), ("HTTP_PROXY", "")], "origin"),
            (&[("http_proxy", &first), ("ALL_PROXY", &second)], "first"),
            (&[("http_proxy", "not an address"), ("all_proxy", &second)], "second"),
            (&[("http_proxy", &first), ("no_proxy", "other.test, .service.test")], "origin"),
            (&[("http_proxy", &first), ("no_proxy", "other.test")], "first"),
            (&[("http_proxy", &first), ("REQUEST_METHOD", "GET")], "origin"),
        ];
        for (variables, expected) in cases {
            let proxies = Proxies::from_env(&variables.iter().copied().collect());
            let builder = crate::builder().tls_certs_only([]).resolve("api.service.test", origin);
            let client = proxies.apply(builder).build().unwrap();
            let response = client.get(format!("http://api.service.test:{}/", origin.port())).send().await.unwrap();
            assert_eq!(response.text().await.unwrap(), expected, "{variables:?}");
        }
    }

    #[tokio::test]
    async fn a_service_on_this_machine_is_never_reached_through_a_proxy() {
        let env = Environment::default().with("ALL_PROXY", server("proxy").to_string());
        let url = format!("http://{}/", server("origin"));
        let response = crate::client(&url, &Proxies::from_env(&env)).unwrap().get(&url).send().await.unwrap();
        assert_eq!(response.text().await.unwrap(), "origin");
    }
}
