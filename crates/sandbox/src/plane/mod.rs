//! The Kubernetes side of the sandbox's clusters.

mod shape;

use std::net::SocketAddr;

pub(crate) use shape::{ClusterShape, Drain, NodeShape, PoolShape, Taint};

use crate::operation::Outcome;
use crate::pki::Pki;

/// How to reach a cluster's API as its administrator. Certificates and the key are PEM.
#[derive(Clone, Debug)]
pub struct Access {
    pub address: SocketAddr,
    pub ca: String,
    pub client_certificate: String,
    pub client_key: String,
    pub token: String,
}

pub(crate) struct Planes {
    sandbox: SocketAddr,
    pki: Pki,
}

impl Planes {
    pub fn new(sandbox: SocketAddr, pki: Pki) -> Self {
        Self { sandbox, pki }
    }

    pub fn access(&self, _cluster: &str) -> Access {
        Access {
            address: self.sandbox,
            ca: self.pki.ca.clone(),
            client_certificate: self.pki.admin.certificate.clone(),
            client_key: self.pki.admin.key.clone(),
            token: crate::ACCESS_TOKEN.to_owned(),
        }
    }

    pub fn outcome(&self, _cluster: &str, _pool: Option<&str>, _revision: u64) -> Option<Outcome> {
        Some(Outcome::Succeeded)
    }
}
