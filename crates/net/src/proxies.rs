//! Which proxy, if any, carries a request.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

use crate::Variables;

/// A proxy variable that cannot be parsed. The message leaves out its value, which can hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} must be a host and a port, or a URL that starts with http://, https:// or socks5://")]
pub struct BadProxy(&'static str);

/// `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. As in Go, `ALL_PROXY` and the desktop's settings are ignored.
/// There is no `Debug`, as a proxy's URL can hold a password.
#[derive(Clone)]
pub struct Proxies {
    https: Option<Result<Url, BadProxy>>,
    http: Option<Result<Url, BadProxy>>,
    exemptions: Vec<Exemption>,
}

/// One entry of `NO_PROXY`.
#[derive(Clone)]
struct Exemption {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone)]
enum Hosts {
    All,
    Network(IpNet),
    /// The domain and its subdomains.
    Domain(String),
    /// The subdomains, but not the domain itself.
    Subdomains(String),
}

impl Proxies {
    /// Reads the variables of this process.
    pub fn from_env() -> Self {
        Self::read(&|name| std::env::var(name).ok())
    }

    /// Never fails: a malformed proxy is reported only for a request that would use it.
    pub fn read(variables: Variables<'_>) -> Self {
        let proxy = |name| Some(parse_proxy(&in_either_case(name, variables)?).ok_or(BadProxy(name)));
        let exemptions = in_either_case("NO_PROXY", variables).unwrap_or_default().to_lowercase();
        Self {
            https: proxy("HTTPS_PROXY"),
            http: proxy("HTTP_PROXY"),
            exemptions: exemptions.split(',').filter_map(|entry| Exemption::parse(entry.trim())).collect(),
        }
    }

    /// The proxy for `target`, or `None` to connect directly. SOCKS becomes `socks5h`, as Go lets it resolve names.
    pub fn proxy_for(&self, target: &Url) -> Result<Option<Url>, BadProxy> {
        let proxy = if target.scheme() == "https" { &self.https } else { &self.http };
        let address = match target.host() {
            Some(Host::Ipv4(address)) => Some(IpAddr::V4(address)),
            Some(Host::Ipv6(address)) => Some(address.to_canonical()),
            _ => None,
        };
        let name = target.domain();
        let is_local = name == Some("localhost") || address.is_some_and(|address| address.is_loopback());
        let exempts = |exemption: &Exemption| {
            exemption.port.is_none_or(|port| target.port_or_known_default() == Some(port))
                && exemption.hosts.include(name, address)
        };
        if is_local || self.exemptions.iter().any(exempts) { Ok(None) } else { proxy.clone().transpose() }
    }
}

/// Reads `name`, or else its lower-case form. An empty value counts as unset.
pub(crate) fn in_either_case(name: &str, variables: Variables<'_>) -> Option<String> {
    [name, &name.to_lowercase()].into_iter().filter_map(variables).find(|value| !value.is_empty())
}

pub(crate) fn parse_proxy(text: &str) -> Option<Url> {
    let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
    let mut url = match scheme.to_lowercase().as_str() {
        "http" | "https" => Url::parse(&format!("{scheme}://{rest}")).ok()?,
        "socks5" | "socks5h" => Url::parse(&format!("socks5h://{rest}")).ok()?,
        _ => return None,
    };
    if url.port_or_known_default().is_none() {
        url.set_port(Some(1080)).ok()?;
    }
    Some(url)
}

impl Exemption {
    /// `None` for an entry that can match nothing.
    fn parse(entry: &str) -> Option<Self> {
        let network = |text: &str| text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok();
        if let Some(hosts) = network(entry).map(Hosts::Network).or((entry == "*").then_some(Hosts::All)) {
            return Some(Self { hosts, port: None });
        }
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, port)) => (host.trim_matches(['[', ']']), Some(port.parse().ok()?)),
            None => (entry, None),
        };
        let in_ascii = |name| Host::parse(name).ok().map(|host| host.to_string());
        let hosts = match (network(host), host.strip_prefix("*.").or(host.strip_prefix('.'))) {
            (Some(network), _) => Hosts::Network(network),
            (None, Some(parent)) => Hosts::Subdomains(in_ascii(parent)?),
            (None, None) => Hosts::Domain(in_ascii(host)?),
        };
        Some(Self { hosts, port })
    }
}

impl Hosts {
    fn include(&self, name: Option<&str>, address: Option<IpAddr>) -> bool {
        let before = |parent: &str| name.and_then(|name| name.strip_suffix(parent));
        match self {
            Self::All => true,
            Self::Network(network) => address.is_some_and(|address| network.contains(&address)),
            Self::Domain(domain) => before(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')),
            Self::Subdomains(parent) => before(parent).is_some_and(|rest| rest.ends_with('.')),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen_proxy(variables: &[(&str, &str)], target: &str) -> Result<Option<String>, BadProxy> {
        let find = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| (*value).to_owned());
        Proxies::read(&find).proxy_for(&target.parse().unwrap()).map(|proxy| proxy.map(String::from))
    }

    #[test]
    fn no_proxy_is_matched_as_go_matches_it() {
        for (list, target, is_direct) in [
            ("*.example.com", "api.example.com", true),
            ("*.example.com", "example.com", false),
            (".example.com", "a.b.example.com", true),
            (".example.com", "example.com", false),
            ("example.com", "example.com", true),
            ("example.com", "api.example.com", true),
            ("example.com", "badexample.com", false),
            ("*example.com", "api.example.com", false),
            (" other.test,, EXAMPLE.com ,", "Example.COM", true),
            ("example.com:443", "example.com", true),
            ("example.com:443", "example.com:6443", false),
            ("bücher.test", "xn--bcher-kva.test", true),
            ("a.test,*", "10.1.2.3", true),
            ("10.0.0.0/8", "10.1.2.3:6443", true),
            ("10.0.0.0/8", "11.1.2.3", false),
            ("10.1.2.3:6443", "10.1.2.3:6443", true),
            ("10.1.2.3:6443", "10.1.2.3", false),
            ("2.3", "10.1.2.3", false),
            ("fd00::1", "[fd00::1]", true),
            ("[fd00::1]:443", "[fd00::1]", true),
            ("fd00::/8", "[fd00::2]", true),
            (":443,.,*.,a:b", "example.com", false),
            ("", "localhost:8443", true),
            ("", "127.0.0.2", true),
            ("", "[::1]", true),
        ] {
            let proxy =
                chosen_proxy(&[("HTTPS_PROXY", "proxy.test"), ("NO_PROXY", list)], &format!("https://{target}"));
            assert_eq!(proxy.unwrap().is_none(), is_direct, "{list:?} against {target}");
        }
    }

    #[test]
    fn the_proxy_is_chosen_as_go_chooses_it() {
        for (variables, expected) in [
            (&[("HTTPS_PROXY", "proxy.test:3128")][..], Some("http://proxy.test:3128/")),
            (&[("HTTPS_PROXY", "me:pw@proxy.test:3128")], Some("http://me:pw@proxy.test:3128/")),
            (&[("HTTPS_PROXY", "socks5://proxy.test")], Some("socks5h://proxy.test:1080")),
            (&[("HTTPS_PROXY", "https://upper.test"), ("https_proxy", "lower.test")], Some("https://upper.test/")),
            (&[("HTTPS_PROXY", ""), ("https_proxy", "lower.test")], Some("http://lower.test/")),
            (&[("HTTPS_PROXY", "proxy.test"), ("NO_PROXY", ""), ("no_proxy", "api.test")], None),
            (&[("HTTP_PROXY", "proxy.test"), ("ALL_PROXY", "proxy.test")], None),
        ] {
            assert_eq!(chosen_proxy(variables, "https://api.test").unwrap().as_deref(), expected, "{variables:?}");
        }
        assert!(chosen_proxy(&[("http_proxy", "proxy.test")], "http://api.test").unwrap().is_some());
    }

    #[test]
    fn an_unusable_proxy_is_an_error_only_where_it_would_be_used() {
        let variables = [("HTTPS_PROXY", "ftp://me:s3cret@proxy.test"), ("NO_PROXY", "near.test")];
        let message = chosen_proxy(&variables, "https://far.test").unwrap_err().to_string();
        assert!(message.starts_with("HTTPS_PROXY must be") && !message.contains("s3cret"), "{message}");
        assert_eq!(chosen_proxy(&variables, "https://near.test"), Ok(None));
    }
}
