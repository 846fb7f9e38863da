//! TLS between a worker and the driver. The driver has a bare public key (RFC 7250) in place of a certificate, so there
//! is no authority, host name or date to get right: a worker accepts the one key that its ticket names.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use protocol::Problem;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::ring::sign::any_eddsa_type;
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, ServerConfig, SignatureScheme};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

const LONGEST_HANDSHAKE: Duration = Duration::from_secs(10);

/// The driver's key pair for one run. It has no `Debug`, because it holds the private key.
pub(crate) struct Identity {
    /// The key is in PKCS #8.
    private_key: Vec<u8>,
    pair: Arc<CertifiedKey>,
}

impl Identity {
    pub fn generate() -> Result<Self, Problem> {
        let random = ring::rand::SystemRandom::new();
        let document = ring::signature::Ed25519KeyPair::generate_pkcs8(&random).map_err(Problem::fault)?;
        Self::from_der(document.as_ref().to_vec()).ok_or_else(|| Problem::fault("no key could be made for the driver"))
    }

    /// Reads what `private_key` gave.
    pub fn restore(private_key: &str) -> Option<Self> {
        Self::from_der(hex::decode(private_key).ok()?)
    }

    fn from_der(private_key: Vec<u8>) -> Option<Self> {
        let signer = any_eddsa_type(&PrivatePkcs8KeyDer::from(private_key.as_slice())).ok()?;
        let public_key = CertificateDer::from(signer.public_key()?.to_vec());
        Some(Self { private_key, pair: Arc::new(CertifiedKey::new(vec![public_key], signer)) })
    }

    pub fn private_key(&self) -> String {
        hex::encode(&self.private_key)
    }

    pub fn public_key(&self) -> String {
        hex::encode(&self.pair.cert[0])
    }
}

/// A listener that yields only connections whose handshake is done. Handshakes run side by side, so a silent peer holds up nobody.
pub(crate) struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl TlsListener {
    pub fn new(tcp: TcpListener, identity: &Identity) -> Result<Self, Problem> {
        let resolver = AlwaysResolvesServerRawPublicKeys::new(Arc::clone(&identity.pair));
        let config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])
            .map_err(Problem::fault)?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(resolver));
        Ok(Self { tcp, acceptor: Arc::new(config).into(), handshakes: JoinSet::new() })
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                (stream, address) = Listener::accept(&mut self.tcp) => {
                    let _ = stream.set_nodelay(true);
                    let handshake = tokio::time::timeout(LONGEST_HANDSHAKE, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, address)) });
                }
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = ended {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.tcp.local_addr()
    }
}

/// A client that talks only to the holder of that public key.
pub(crate) fn client(endpoint: &reqwest::Url, public_key: &str) -> Result<reqwest::Client, Problem> {
    let public_key = hex::decode(public_key).map_err(|_| Problem::fault("the job's ticket has no valid key"))?;
    let provider = provider();
    let verifier = PinnedKey { public_key, algorithms: provider.signature_verification_algorithms };
    let config = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&TLS13])
        .map_err(Problem::fault)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    let mut builder = reqwest::Client::builder()
        .tls_backend_preconfigured(config)
        .https_only(true)
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(LONGEST_HANDSHAKE)
        .tcp_nodelay(true);
    if crate::transfer::is_loopback(endpoint) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(super::errors::fault)
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds with only a C compiler")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

#[derive(Debug)]
struct PinnedKey {
    public_key: Vec<u8>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for PinnedKey {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if presented.as_ref() == self.public_key.as_slice() {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let public_key = SubjectPublicKeyInfoDer::from(self.public_key.as_slice());
        verify_tls13_signature_with_raw_key(message, &public_key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn serve(identity: &Identity) -> SocketAddr {
        let listener = TlsListener::new(TcpListener::bind("127.0.0.1:0").await.unwrap(), identity).unwrap();
        let address = listener.local_addr().unwrap();
        let router = axum::Router::new().fallback(async || "hello");
        tokio::spawn(axum::serve(listener, router).into_future());
        address
    }

    async fn get(url: &str, public_key: &str) -> reqwest::Result<String> {
        let url = reqwest::Url::parse(url).unwrap();
        client(&url, public_key).unwrap().get(url).send().await?.text().await
    }

    #[tokio::test]
    async fn only_the_named_key_is_accepted_and_only_over_tls() {
        let identity = Identity::generate().unwrap();
        let address = serve(&Identity::restore(&identity.private_key()).unwrap()).await;
        let _silent = TcpStream::connect(address).await.unwrap();
        let url = format!("https://{address}");
        assert_eq!(get(&url, &identity.public_key()).await.unwrap(), "hello");
        assert!(get(&url, &Identity::generate().unwrap().public_key()).await.unwrap_err().is_connect());
        assert!(get(&format!("http://{address}"), &identity.public_key()).await.unwrap_err().is_builder());
    }

    #[tokio::test]
    async fn showing_the_public_key_without_its_private_key_is_not_enough() {
        let real = Identity::generate().unwrap();
        let other = Identity::generate().unwrap();
        let pair = CertifiedKey::new(real.pair.cert.clone(), Arc::clone(&other.pair.key));
        let address = serve(&Identity { pair: Arc::new(pair), ..other }).await;
        assert!(get(&format!("https://{address}"), &real.public_key()).await.unwrap_err().is_connect());
    }
}
