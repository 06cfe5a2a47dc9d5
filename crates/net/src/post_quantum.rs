//! X25519MLKEM768, the hybrid key exchange that Go and rustls prefer. rustls's own needs AWS-LC's random generator.
//!
//! Each key share, and the secret, is the ML-KEM-768 part followed by the X25519 part. Breaking the connection takes
//! breaking both.

use ml_kem::{
    Decapsulate, DecapsulationKey768, Encapsulate, EncapsulationKey768, Kem, KeyExport, MlKem768, TryKeyInit,
};
use rustls::crypto::ring::kx_group::X25519;
use rustls::crypto::{ActiveKeyExchange, CompletedKeyExchange, SharedSecret, SupportedKxGroup};
use rustls::{Error, NamedGroup, PeerMisbehaved, ProtocolVersion};

const INVALID_SHARE: Error = Error::PeerMisbehaved(PeerMisbehaved::InvalidKeyShare);
const X25519_SHARE_LENGTH: usize = 32;

#[derive(Debug)]
pub(crate) struct X25519MlKem768;

impl SupportedKxGroup for X25519MlKem768 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let (x25519, (ml_kem, public)) = (X25519.start()?, MlKem768::generate_keypair());
        let share = [&public.to_bytes(), x25519.pub_key()].concat();
        Ok(Box::new(ClientExchange { ml_kem, x25519, share }))
    }

    fn start_and_complete(&self, client_share: &[u8]) -> Result<CompletedKeyExchange, Error> {
        let (public, x25519_share) = split(client_share)?;
        let (ciphertext, secret) = EncapsulationKey768::new_from_slice(public).or(Err(INVALID_SHARE))?.encapsulate();
        let x25519 = X25519.start_and_complete(x25519_share)?;
        Ok(CompletedKeyExchange {
            group: self.name(),
            pub_key: [&ciphertext[..], &x25519.pub_key].concat(),
            secret: [&secret, x25519.secret.secret_bytes()].concat().into(),
        })
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::X25519MLKEM768
    }

    fn usable_for_version(&self, version: ProtocolVersion) -> bool {
        version == ProtocolVersion::TLSv1_3
    }
}

/// A client's private keys, while it waits for the server's share.
struct ClientExchange {
    ml_kem: DecapsulationKey768,
    x25519: Box<dyn ActiveKeyExchange>,
    share: Vec<u8>,
}

impl ActiveKeyExchange for ClientExchange {
    fn complete(self: Box<Self>, server_share: &[u8]) -> Result<SharedSecret, Error> {
        let (ciphertext, x25519_share) = split(server_share)?;
        let secret = self.ml_kem.decapsulate_slice(ciphertext).or(Err(INVALID_SHARE))?;
        Ok([&secret, self.x25519.complete(x25519_share)?.secret_bytes()].concat().into())
    }

    /// Offers the X25519 part on its own too, which saves a round trip with a server that lacks ML-KEM.
    fn hybrid_component(&self) -> Option<(NamedGroup, &[u8])> {
        Some((NamedGroup::X25519, self.x25519.pub_key()))
    }

    fn complete_hybrid_component(self: Box<Self>, server_share: &[u8]) -> Result<SharedSecret, Error> {
        self.x25519.complete(server_share)
    }

    fn pub_key(&self) -> &[u8] {
        &self.share
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::X25519MLKEM768
    }
}

fn split(share: &[u8]) -> Result<(&[u8], &[u8]), Error> {
    Ok(share.split_at(share.len().checked_sub(X25519_SHARE_LENGTH).ok_or(INVALID_SHARE)?))
}

#[cfg(test)]
mod tests {
    use rustls::crypto::aws_lc_rs::kx_group as aws_lc;

    use super::*;

    #[test]
    fn agrees_with_aws_lc_as_client_and_as_server() {
        let ours: &dyn SupportedKxGroup = &X25519MlKem768;
        for (client, server) in [(ours, aws_lc::X25519MLKEM768), (aws_lc::X25519MLKEM768, ours)] {
            let client = client.start().unwrap();
            let server = server.start_and_complete(client.pub_key()).unwrap();
            assert_eq!(client.complete(&server.pub_key).unwrap().secret_bytes(), server.secret.secret_bytes());
        }
    }

    #[test]
    fn agrees_with_a_server_that_has_only_x25519() {
        let client = X25519MlKem768.start().unwrap();
        let server = aws_lc::X25519.start_and_complete(client.hybrid_component().unwrap().1).unwrap();
        let secret = client.complete_hybrid_component(&server.pub_key).unwrap();
        assert_eq!(secret.secret_bytes(), server.secret.secret_bytes());
    }

    #[test]
    fn refuses_malformed_shares() {
        for length in [0, 31, 32, 1119, 1121, 1215, 1217] {
            let share = vec![1; length];
            assert_eq!(X25519MlKem768.start().unwrap().complete(&share).err(), Some(INVALID_SHARE), "{length}");
            assert_eq!(X25519MlKem768.start_and_complete(&share).err(), Some(INVALID_SHARE), "{length}");
        }
        // The length is right, but the coefficients are not below the modulus.
        assert_eq!(X25519MlKem768.start_and_complete(&[0xff; 1216]).err(), Some(INVALID_SHARE));
    }
}
