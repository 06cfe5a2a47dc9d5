//! The cryptography behind every TLS connection: AWS-LC's, except where randomness is needed.
//!
//! AWS-LC seeds its random generator from CPU jitter, which takes about 45 ms in each process that uses it, and an
//! engine starts a provider several times per command. Only a variable at build time turns that off. `ring` reads the
//! operating system's generator instead, but lacks P-521, which the engines' certificates and some clusters use.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, GetRandomFailed, KeyProvider, SecureRandom, aws_lc_rs, ring};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::SigningKey;

use crate::post_quantum::X25519MlKem768;

/// Sets the default for rustls, unless the process has one. Call this before a library builds a TLS client: with no
/// default, some fall back on AWS-LC alone and others panic.
pub fn install_crypto_provider() {
    crypto_provider().install_default().ok();
}

/// The same algorithms as rustls's default provider offers, for a TLS configuration that we build ourselves.
pub fn crypto_provider() -> CryptoProvider {
    CryptoProvider {
        kx_groups: [&[&X25519MlKem768 as _], ring::DEFAULT_KX_GROUPS].concat(),
        secure_random: &OsRandom,
        key_provider: &RingFirst,
        ..aws_lc_rs::default_provider()
    }
}

#[derive(Debug)]
struct OsRandom;

impl SecureRandom for OsRandom {
    fn fill(&self, buffer: &mut [u8]) -> Result<(), GetRandomFailed> {
        getrandom::fill(buffer).or(Err(GetRandomFailed))
    }
}

/// Signing needs randomness, so AWS-LC loads only the keys that `ring` cannot, such as P-521 and RSA over 4096 bits.
#[derive(Debug)]
struct RingFirst;

impl KeyProvider for RingFirst {
    fn load_private_key(&self, key: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        ring::sign::any_supported_type(&key).or_else(|_| aws_lc_rs::sign::any_supported_type(&key))
    }
}

#[cfg(test)]
mod tests {
    use ::aws_lc_rs::signature::{ECDSA_P521_SHA512_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
    use rustls::SignatureScheme;

    use super::*;

    #[test]
    fn a_p521_key_signs_and_its_signature_verifies() {
        let (provider, scheme) = (crypto_provider(), SignatureScheme::ECDSA_NISTP521_SHA512);
        let pair = EcdsaKeyPair::generate(&ECDSA_P521_SHA512_ASN1_SIGNING).unwrap();
        let der = PrivateKeyDer::Pkcs8(pair.to_pkcs8v1().unwrap().as_ref().to_vec().into());
        let signer = provider.key_provider.load_private_key(der).unwrap().choose_scheme(&[scheme]).unwrap();
        let signature = signer.sign(b"message").unwrap();

        let mapping = provider.signature_verification_algorithms.mapping;
        let (_, algorithms) = mapping.iter().find(|(known, _)| *known == scheme).unwrap();
        algorithms[0].verify_signature(pair.public_key().as_ref(), b"message", &signature).unwrap();
    }

    #[test]
    fn every_default_key_exchange_is_offered_and_none_is_that_of_aws_lc() {
        let (ours, default) = (crypto_provider().kx_groups, aws_lc_rs::default_provider().kx_groups);
        assert_eq!(ours.len(), default.len());
        for (ours, theirs) in ours.into_iter().zip(default) {
            assert!(ours.name() == theirs.name() && !std::ptr::addr_eq(ours, theirs), "{ours:?} and {theirs:?}");
        }
    }

    /// If any dependency turns on rcgen's feature `aws_lc_rs`, rcgen uses AWS-LC, and can then make RSA keys.
    #[test]
    fn certificates_are_generated_without_aws_lc() {
        let refusal = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).err();
        assert_eq!(refusal, Some(rcgen::Error::KeyGenerationUnavailable));
    }
}
