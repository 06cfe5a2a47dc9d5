//! Rewrites the variables for proxies and roots, so that Rust libraries that read them directly behave as Go does.
//!
//! The rewrite is idempotent, so a process that restarts with the new values does not restart again.

use std::path::Path;

use crate::Variables;
use crate::proxies::{in_either_case, parse_proxy};

/// A variable and its new value. `None` removes it.
pub type Restatement = (String, Option<String>);

/// Where Linux distributions keep their roots. Go reads the first bundle that exists, and every folder.
const BUNDLES: [&str; 6] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/cacert.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const FOLDERS: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

/// For Go, `SSL_CERT_FILE` replaces only the system's bundle, and `SSL_CERT_DIR` only its folders. For rustls, either
/// replaces both, so the one that is not set is given the system's value.
pub fn restate_roots(variables: Variables<'_>, exists: impl Fn(&Path) -> bool) -> Option<Restatement> {
    let is_set = |name| variables(name).is_some_and(|value| !value.is_empty());
    let exists = |path: &&str| exists(Path::new(path));
    let (name, value) = match (is_set("SSL_CERT_FILE"), is_set("SSL_CERT_DIR")) {
        (true, false) => ("SSL_CERT_DIR", Vec::from_iter(FOLDERS.into_iter().filter(exists)).join(":")),
        (false, true) => ("SSL_CERT_FILE", BUNDLES.into_iter().find(exists)?.to_owned()),
        _ => return None,
    };
    (!value.is_empty()).then(|| (name.to_owned(), Some(value)))
}

/// Makes a default `reqwest` client choose as [`crate::Proxies`] does, except for `NO_PROXY` entries with a port.
pub fn restate_proxies(variables: Variables<'_>) -> Vec<Restatement> {
    let proxy =
        |name| Some(in_either_case(name, variables)?).map(|given| socks_with_remote_dns(&given).unwrap_or(given));
    let (https, http) = (proxy("HTTPS_PROXY"), proxy("HTTP_PROXY"));
    let mut wanted = vec![("ALL_PROXY", None), ("all_proxy", None)];
    if https.is_some() || http.is_some() {
        let list = in_either_case("NO_PROXY", variables).map(|list| list.replace("*.", "."));
        wanted.extend([("HTTPS_PROXY", https), ("HTTP_PROXY", http), ("NO_PROXY", list)]);
    }
    let is_change = |(name, value): &(&str, Option<String>)| match (variables(name), value) {
        // With the name in capitals absent, the library reads the one in lower case.
        (None, Some(value)) => variables(&name.to_lowercase()).as_ref() != Some(value),
        (present, value) => present != *value,
    };
    wanted.into_iter().filter(is_change).map(|(name, value)| (name.to_owned(), value)).collect()
}

fn socks_with_remote_dns(proxy: &str) -> Option<String> {
    parse_proxy(proxy).filter(|url| url.scheme() == "socks5h").map(String::from)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// The variables after one restatement. A second must find nothing to do.
    fn restated(given: &[(&str, &str)], restate: fn(Variables<'_>) -> Vec<Restatement>) -> Vec<String> {
        let mut variables: BTreeMap<String, String> = given.iter().map(|&(k, v)| (k.into(), v.into())).collect();
        for (name, value) in restate(&|name| variables.get(name).cloned()) {
            variables.remove(&name);
            variables.extend(value.map(|value| (name, value)));
        }
        assert_eq!(restate(&|name| variables.get(name).cloned()), []);
        variables.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    #[test]
    fn a_company_ca_does_not_displace_the_roots_of_the_system() {
        let on_fedora =
            |variables: Variables<'_>| Vec::from_iter(restate_roots(variables, |path| path.starts_with("/etc/pki")));
        let file = ("SSL_CERT_FILE", "ca.pem");
        let folder = ("SSL_CERT_DIR", "cas");
        assert_eq!(restated(&[file], on_fedora), ["SSL_CERT_DIR=/etc/pki/tls/certs", "SSL_CERT_FILE=ca.pem"]);
        assert_eq!(restated(&[folder], on_fedora)[1], "SSL_CERT_FILE=/etc/pki/tls/certs/ca-bundle.crt");
        assert_eq!(restated(&[file, folder], on_fedora), ["SSL_CERT_DIR=cas", "SSL_CERT_FILE=ca.pem"]);
        assert!(restated(&[], on_fedora).is_empty());
        assert_eq!(restated(&[file], |variables| Vec::from_iter(restate_roots(variables, |_| false))).len(), 1);
    }

    #[test]
    fn proxies_are_restated_only_where_the_library_would_misread_them() {
        let given = [("HTTPS_PROXY", "socks5://p"), ("no_proxy", "a.test,*.b.test"), ("ALL_PROXY", "other")];
        let expected = ["HTTPS_PROXY=socks5h://p:1080", "NO_PROXY=a.test,.b.test", "no_proxy=a.test,*.b.test"];
        assert_eq!(restated(&given, restate_proxies), expected);
        assert_eq!(restated(&[("HTTPS_PROXY", ""), ("https_proxy", "p")], restate_proxies)[0], "HTTPS_PROXY=p");
        assert_eq!(restated(&[("https_proxy", "p"), ("no_proxy", "a")], restate_proxies).len(), 2);
    }
}
