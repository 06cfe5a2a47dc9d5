//! Proving possession of a certificate's key. Microsoft's library needs OpenSSL for this, so we sign the JWT.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::{digest, signature};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use poolwright_cloud::Error;
use serde_json::json;
use uuid::Uuid;

use super::attempt::failure;
use super::library::Application;
use super::unreadable;
use crate::settings::Settings;

const VALID_SECONDS: i64 = 600;

pub(super) fn assertion(settings: &Settings, application: &Application<'_>) -> Result<String, Error> {
    let password = settings.text("client_certificate_password").unwrap_or_default();
    let store = KeyStore::from_pkcs12(&bundle(settings)?, &password, Pkcs12ImportPolicy::Relaxed).map_err(|error| {
        failure(format!(
            "the client certificate could not be opened ({error}). It must be a PKCS#12 (.pfx) bundle, and \
             `client_certificate_password` must be its password."
        ))
    })?;
    let chain = store.private_key_chain().map(|(_, chain)| chain);
    let Some((chain, leaf)) = chain.and_then(|chain| Some((chain, chain.certs().first()?))) else {
        return Err(failure("the client certificate bundle must hold both a certificate and its private key."));
    };
    let key = signature::RsaKeyPair::from_pkcs8(chain.key().as_der())
        .map_err(|_| failure("the client certificate's key must be an RSA key of at least 2048 bits."))?;

    let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
    // Entra looks a certificate up by its SHA-1 thumbprint.
    let thumbprint = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, leaf.as_der());
    let certificates: Vec<_> = chain.certs().iter().map(|each| BASE64_STANDARD.encode(each.as_der())).collect();
    let header = json!({"alg": "RS256", "typ": "JWT", "x5t": encode(thumbprint.as_ref()), "x5c": certificates});
    let now = jiff::Timestamp::now().as_second();
    let claims = json!({
        "aud": format!("{}/{}/oauth2/v2.0/token", application.login.trim_end_matches('/'), application.tenant),
        "iss": application.client_id,
        "sub": application.client_id,
        "jti": Uuid::new_v4().to_string(),
        "nbf": now,
        "exp": now + VALID_SECONDS,
    });
    let message = [header, claims].map(|part| encode(part.to_string().as_bytes())).join(".");
    let mut signed = vec![0; key.public_modulus_len()];
    key.sign(&signature::RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signed)
        .map_err(|_| failure("signing with the client certificate's key failed."))?;
    Ok(format!("{message}.{}", encode(&signed)))
}

fn bundle(settings: &Settings) -> Result<Vec<u8>, Error> {
    if let Some(encoded) = settings.text("client_certificate") {
        // The `base64` command wraps its output in lines by default.
        let encoded: String = encoded.split_whitespace().collect();
        return BASE64_STANDARD.decode(encoded).map_err(|_| failure("`client_certificate` is not valid base64."));
    }
    let path = settings.text("client_certificate_path").unwrap_or_default();
    std::fs::read(&path).map_err(|error| unreadable("client_certificate_path", &error))
}
