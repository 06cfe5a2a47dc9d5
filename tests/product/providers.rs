//! What each provider declares, for the tests that go through all of them.

use poolwright_model::{Spec, Table};
use poolwright_pool::Family;

pub(crate) struct Provider {
    pub name: &'static str,
    /// Its page on signing in, under docs/.
    pub sign_in: &'static str,
    pub settings: Table,
    pub resources: &'static [&'static Spec],
    pub data_sources: &'static [&'static Spec],
    pub family: Option<&'static Family>,
}

pub(crate) const PROVIDERS: &[Provider] = &[
    Provider {
        name: "aks",
        sign_in: "signing-in-azure.md",
        settings: poolwright_aks::SETTINGS,
        resources: poolwright_aks::RESOURCES,
        data_sources: poolwright_aks::DATA_SOURCES,
        family: Some(&poolwright_aks::FAMILY),
    },
    Provider {
        name: "gke",
        sign_in: "signing-in-google.md",
        settings: poolwright_gke::SETTINGS,
        resources: poolwright_gke::RESOURCES,
        data_sources: poolwright_gke::DATA_SOURCES,
        family: Some(&poolwright_gke::FAMILY),
    },
    Provider {
        name: "eks",
        sign_in: "signing-in-aws.md",
        settings: poolwright_eks::SETTINGS,
        resources: poolwright_eks::RESOURCES,
        data_sources: poolwright_eks::DATA_SOURCES,
        family: Some(&poolwright_eks::FAMILY),
    },
    Provider {
        name: "kube",
        sign_in: "signing-in-kubernetes.md",
        settings: poolwright_kube::SETTINGS,
        resources: poolwright_kube::RESOURCES,
        data_sources: poolwright_kube::DATA_SOURCES,
        family: None,
    },
];

impl Provider {
    pub(crate) fn specs(&self) -> impl Iterator<Item = &'static Spec> {
        self.resources.iter().chain(self.data_sources).copied()
    }
}
