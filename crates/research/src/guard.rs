//! Decides which addresses a fetch may reach. The guard does no I/O: the caller resolves, and connects to just what
//! passed.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use url::{Host, Url};

use crate::Error;

/// Who chose a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChosenBy {
    Person,
    Model,
}

impl ChosenBy {
    /// Who counts as having chosen a redirect that is sent from these addresses. A public server is trusted no more
    /// than the model.
    pub fn after(self, addresses: &[IpAddr]) -> Self {
        if is_internal(addresses) { self } else { Self::Model }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Guard {
    allowed: Vec<Entry>,
}

#[derive(Clone, Debug)]
enum Entry {
    Name(String, Option<u16>),
    Range(IpNet, Option<u16>),
}

impl Guard {
    pub fn new(allow: &[String]) -> Result<Self, Error> {
        let parse = |entry: &String| {
            Entry::parse(entry.trim()).ok_or_else(|| Error::Setting {
                key: "allow",
                problem: format!(
                    "holds {entry:?}; write a host, host:port or range, such as wiki.lan:80 or 10.0.0.0/8"
                ),
            })
        };
        Ok(Self { allowed: allow.iter().map(parse).collect::<Result<_, _>>()? })
    }

    /// Whether `url`, whose host stands for `addresses`, may be fetched. One forbidden address among them is enough to refuse.
    pub fn admit(&self, url: &Url, addresses: &[IpAddr], by: ChosenBy) -> Result<(), Error> {
        let port = url.port_or_known_default().unwrap_or_default();
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        let listed = |address: IpAddr| self.allowed.iter().any(|entry| entry.covers(host, address, port));
        match addresses.iter().find(|&&address| by == ChosenBy::Model && !is_public(address) && !listed(address)) {
            Some(&address) => Err(Error::Private { url: url.to_string(), address, entry: format!("{host}:{port}") }),
            None => Ok(()),
        }
    }
}

impl Entry {
    fn parse(entry: &str) -> Option<Self> {
        if let Ok(range) = entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
            return Some(Self::Range(range, None));
        }
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, port)) if !entry.ends_with(']') => (host, Some(port.parse().ok()?)),
            _ => (entry, None),
        };
        Some(match Host::parse(host).ok()? {
            Host::Domain(name) if name.contains('*') => return None,
            Host::Domain(name) => Self::Name(name.trim_end_matches('.').to_owned(), port),
            Host::Ipv4(address) => Self::Range(IpAddr::from(address).into(), port),
            Host::Ipv6(address) => Self::Range(IpAddr::from(address).into(), port),
        })
    }

    fn covers(&self, host: &str, address: IpAddr, port: u16) -> bool {
        let (same, only) = match self {
            Self::Name(name, only) => (name == host, only),
            Self::Range(range, only) => (range.contains(&address) || range.contains(&address.to_canonical()), only),
        };
        same && only.is_none_or(|only| only == port)
    }
}

/// Whether these are the addresses of a host inside the user's own network.
pub(crate) fn is_internal(addresses: &[IpAddr]) -> bool {
    !addresses.is_empty() && !addresses.iter().copied().any(is_public)
}

/// Whether anyone on the internet could reach the same host by this address.
pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    !matches!(
        address.octets(),
        // "This network", private, loopback, and from multicast up.
        [0 | 10 | 127 | 224..=255, ..]
            // Carrier-grade NAT, link-local, private, benchmarks.
            | [100, 64..=127, ..] | [169, 254, ..] | [172, 16..=31, ..] | [192, 168, ..] | [198, 18 | 19, ..]
            // Protocol assignments, documentation, 6to4 relays.
            | [192, 0, 0 | 2, _] | [198, 51, 100, _] | [203, 0, 113, _] | [192, 88, 99, _]
            // Azure's host agent, which has a public-looking address in every virtual machine.
            | [168, 63, 129, 16]
    )
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let inner = |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        // IPv4-mapped, NAT64 and 6to4 addresses lead to the IPv4 address within them.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            inner(high, low)
        }
        // Protocol assignments with Teredo, and documentation.
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => false,
        [first, ..] => (0x2000..=0x3fff).contains(&first),
    }
}
