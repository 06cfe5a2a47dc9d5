//! The sandbox's own certificate authority.

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use serde::{Deserialize, Serialize};

use crate::plane::CLIENT_USER;

/// The CA's certificate and every certificate that it issues, as PEM. The CA's key is not kept.
#[derive(Clone)]
pub(crate) struct Pki {
    pub ca: String,
    /// For 127.0.0.1 and localhost.
    pub server: TlsIdentity,
    /// A Kubernetes administrator.
    pub admin: TlsIdentity,
    pub client: ClientPki,
}

/// [`Pki`] as it is kept on disk.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredPki {
    ca: String,
    server: TlsIdentity,
    admin: TlsIdentity,
    /// Absent from a sandbox folder that release 0.1.0 wrote.
    client: Option<ClientPki>,
}

/// The certificate of [`CLIENT_USER`]. It has its own CA, so that it can be added to a stored set that lacks it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ClientPki {
    pub ca: String,
    pub identity: TlsIdentity,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TlsIdentity {
    pub certificate: String,
    pub key: String,
}

impl Pki {
    pub(crate) fn generate() -> Result<Self> {
        let authority = Authority::new("Poolwright sandbox authority")?;
        let server = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
        let mut admin = CertificateParams::default();
        admin.distinguished_name.push(DnType::OrganizationName, "system:masters");
        Ok(Self {
            server: authority.issue(server, "Poolwright sandbox", ExtendedKeyUsagePurpose::ServerAuth)?,
            admin: authority.issue(admin, "admin", ExtendedKeyUsagePurpose::ClientAuth)?,
            ca: authority.0.pem(),
            client: ClientPki::generate()?,
        })
    }

    pub(crate) fn from_stored(StoredPki { ca, server, admin, client }: StoredPki) -> Result<Self> {
        Ok(Self { ca, server, admin, client: client.map_or_else(ClientPki::generate, Ok)? })
    }

    pub(crate) fn to_stored(&self) -> StoredPki {
        let Self { ca, server, admin, client } = self.clone();
        StoredPki { ca, server, admin, client: Some(client) }
    }
}

impl ClientPki {
    fn generate() -> Result<Self> {
        let authority = Authority::new("Poolwright sandbox client authority")?;
        let identity =
            authority.issue(CertificateParams::default(), CLIENT_USER, ExtendedKeyUsagePurpose::ClientAuth)?;
        Ok(Self { ca: authority.0.pem(), identity })
    }
}

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new(name: &str) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(Self(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?))
    }

    fn issue(
        &self,
        mut params: CertificateParams,
        name: &str,
        purpose: ExtendedKeyUsagePurpose,
    ) -> Result<TlsIdentity> {
        params.distinguished_name.push(DnType::CommonName, name);
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok(TlsIdentity { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }
}
