//! The root certificates that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
//!
//! On macOS the HTTP libraries ask the keychain and ignore both variables, so clients are handed these roots instead.

use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls_native_certs::CertificateResult;

/// The variables are set, but would leave no server trusted.
#[derive(Debug, thiserror::Error)]
#[error("SSL_CERT_FILE and SSL_CERT_DIR name no usable root certificate: {0}")]
pub struct NoRoots(String);

/// The only roots to trust, or `None` if neither variable is set and the system decides.
pub fn roots_from_env() -> Result<Option<Vec<CertificateDer<'static>>>, NoRoots> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let are_named = is_set("SSL_CERT_FILE") || is_set("SSL_CERT_DIR");
    are_named.then(|| usable(rustls_native_certs::load_native_certs())).transpose()
}

/// Skips what cannot be read or parsed, as Go does. The HTTP libraries would refuse the whole list for one bad entry.
fn usable(loaded: CertificateResult) -> Result<Vec<CertificateDer<'static>>, NoRoots> {
    let mut roots = loaded.certs;
    roots.retain(|root| RootCertStore::empty().add(root.clone()).is_ok());
    if roots.is_empty() {
        return Err(NoRoots(loaded.errors.first().map_or("expected certificates in PEM".into(), ToString::to_string)));
    }
    Ok(roots)
}

#[cfg(test)]
mod tests {
    use rustls_native_certs::load_certs_from_paths;

    use super::*;

    #[test]
    fn bad_entries_are_skipped_unless_there_are_no_others() {
        let folder = tempfile::tempdir().unwrap();
        let missing = folder.path().join("missing.pem");
        let load = |file| usable(load_certs_from_paths(file, Some(folder.path())));
        let garbled = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        std::fs::write(folder.path().join("garbled.pem"), garbled).unwrap();
        assert!(load(None).unwrap_err().to_string().ends_with("expected certificates in PEM"));
        assert!(load(Some(&missing)).unwrap_err().to_string().contains("missing.pem"));

        let root = rcgen::generate_simple_self_signed([]).unwrap().cert;
        std::fs::write(folder.path().join("root.pem"), root.pem()).unwrap();
        assert_eq!(load(Some(&missing)).unwrap(), [root.der().clone()]);
    }
}
