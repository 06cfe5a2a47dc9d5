//! The providers that this binary is.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use poolwright_adopt::{Destination, NAMESPACE};
use poolwright_check::{NodeTaintType, ResourceTypes};
use poolwright_model::{Provider, Spec, UpstreamReplacement, Waivers};
use poolwright_pool::Family;

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A new cloud is one more entry here.
pub(crate) const PROVIDERS: &[Served] = &[
    Served {
        name: "aks",
        build: poolwright_aks::provider,
        resources: poolwright_aks::RESOURCES,
        replacement: &poolwright_aks::REPLACEMENT,
        family: Some(&poolwright_aks::FAMILY),
    },
    Served {
        name: "eks",
        build: poolwright_eks::provider,
        resources: poolwright_eks::RESOURCES,
        replacement: &poolwright_eks::REPLACEMENT,
        family: Some(&poolwright_eks::FAMILY),
    },
    Served {
        name: "gke",
        build: poolwright_gke::provider,
        resources: poolwright_gke::RESOURCES,
        replacement: &poolwright_gke::REPLACEMENT,
        family: Some(&poolwright_gke::FAMILY),
    },
    Served {
        name: "kube",
        build: poolwright_kube::provider,
        resources: poolwright_kube::RESOURCES,
        replacement: &poolwright_kube::REPLACEMENT,
        family: None,
    },
];

const NODE_TAINT: NodeTaintType = NodeTaintType {
    type_name: poolwright_kube::NODE_TAINT.type_name,
    taints_in: poolwright_kube::taints_in,
    has_unknown_hard_taint: poolwright_kube::has_unknown_hard_taint,
};

pub(crate) struct Served {
    /// The last part of the provider's address.
    pub name: &'static str,
    pub build: fn(Waivers) -> Arc<dyn Provider>,
    pub resources: &'static [&'static Spec],
    pub replacement: &'static UpstreamReplacement,
    /// `None` unless the provider has clusters and pools.
    pub family: Option<&'static Family>,
}

impl Served {
    /// What a configuration gives as the provider's `source`.
    pub(crate) fn source(&self) -> String {
        format!("{NAMESPACE}/{}", self.name)
    }

    pub(crate) fn program(&self) -> String {
        format!("terraform-provider-{}", self.name)
    }

    pub(crate) fn serve(&self) -> Result<ExitCode> {
        poolwright_plugin::serve(|| (self.build)(waivers()))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// The provider that this process was started as, from a name such as `terraform-provider-aks_v0.1.0`.
pub(crate) fn launched_as() -> Option<&'static Served> {
    let path = PathBuf::from(std::env::args_os().next()?);
    let program = path.file_name()?.to_str()?.split('_').next()?;
    PROVIDERS.iter().find(|provider| provider.program() == program)
}

/// The providers' resource types, for `check`, `forecast` and `rules`.
pub(crate) fn resource_types() -> ResourceTypes {
    ResourceTypes {
        served: PROVIDERS.iter().flat_map(|provider| provider.resources).copied().collect(),
        families: PROVIDERS.iter().filter_map(|provider| provider.family).collect(),
        node_taint: Some(&NODE_TAINT),
    }
}

/// The providers, as `adopt` routes to them.
pub(crate) fn destinations() -> Vec<Destination> {
    PROVIDERS.iter().map(|provider| Destination { name: provider.name, replacement: provider.replacement }).collect()
}

/// The rules that the user has waived.
pub(crate) fn waivers() -> Waivers {
    Waivers::parse(&std::env::var(Waivers::VARIABLE).unwrap_or_default())
}
