//! The variables that point a provider, ours or upstream's, at the sandbox.

use std::path::Path;

use crate::cloud::Variables;
use crate::clouds::KINDS;

/// Variables with these prefixes could name a real cluster, so a command inherits none.
const HIDDEN_PREFIXES: &[&str] = &["KUBE_", "KUBECONFIG", "KUBERNETES_"];

/// The empty folder that `SSL_CERT_DIR` names, so that programs neither trust the system's roots nor load them.
pub(crate) const NO_ROOTS: &str = "no-roots";

pub(crate) fn is_hidden(name: &str) -> bool {
    let of_clouds = KINDS.iter().flat_map(|kind| kind.hidden_prefixes);
    HIDDEN_PREFIXES.iter().chain(of_clouds).any(|prefix| name.starts_with(prefix))
}

pub(crate) fn variables(url: &str, ca_file: &Path) -> Vec<(String, String)> {
    let common: Variables = vec![
        ("SSL_CERT_FILE", ca_file.display().to_string()),
        ("SSL_CERT_DIR", ca_file.with_file_name(NO_ROOTS).display().to_string()),
        ("CHECKPOINT_DISABLE", "1".to_owned()),
        ("POOLWRIGHT_SANDBOX", url.to_owned()),
    ];
    let of_clouds = KINDS.iter().flat_map(|kind| (kind.variables)(url, ca_file));
    common.into_iter().chain(of_clouds).map(|(name, value)| (name.to_owned(), value)).collect()
}
