//! The sandbox's own certificate authority.

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use serde::{Deserialize, Serialize};

/// Everything that the authority ever signs, as PEM. Its own key is thrown away.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pki {
    pub ca: String,
    /// For 127.0.0.1 and localhost.
    pub server: Identity,
    /// A Kubernetes administrator.
    pub admin: Identity,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Pki {
    pub fn generate() -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "Poolwright sandbox authority");
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let issue = |mut params: CertificateParams, name: &str, purpose| -> Result<Identity> {
            params.distinguished_name.push(DnType::CommonName, name);
            params.extended_key_usages = vec![purpose];
            params.use_authority_key_identifier_extension = true;
            let key = KeyPair::generate()?;
            Ok(Identity { certificate: params.signed_by(&key, &authority)?.pem(), key: key.serialize_pem() })
        };

        let server = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
        let mut admin = CertificateParams::default();
        admin.distinguished_name.push(DnType::OrganizationName, "system:masters");
        Ok(Self {
            server: issue(server, "Poolwright sandbox", ExtendedKeyUsagePurpose::ServerAuth)?,
            admin: issue(admin, "admin", ExtendedKeyUsagePurpose::ClientAuth)?,
            ca: authority.pem(),
        })
    }
}
