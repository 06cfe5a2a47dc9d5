//! The upstream providers, and the twin that each of their configurations gets in Poolwright.

use std::collections::BTreeMap;

use poolwright_model::{Spec, Table};

use super::module::{Merged, Module, Reference};

const OUR_NAMESPACE: &str = "terraform.local/poolwright";
const MOVED: [&Spec; 5] = [
    &poolwright_aks::CLUSTER,
    &poolwright_aks::POOL,
    &poolwright_gke::CLUSTER,
    &poolwright_gke::POOL,
    &poolwright_kube::NODE_TAINT,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Upstream {
    Azurerm,
    Google,
    GoogleBeta,
    Kubernetes,
}

/// An upstream provider's default or aliased configuration, whatever a module calls that provider.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Configuration {
    pub upstream: Upstream,
    pub alias: Option<String>,
}

impl Upstream {
    /// The spec of a type that `adopt` moves: a cluster, a pool or a taint.
    pub fn spec(type_name: &str) -> Option<&'static Spec> {
        MOVED.into_iter().find(|spec| spec.type_name == type_name)
    }

    /// The provider block that stands in for its own.
    pub fn settings(self) -> Table {
        match self {
            Self::Azurerm => poolwright_aks::SETTINGS,
            Self::Google | Self::GoogleBeta => poolwright_gke::SETTINGS,
            Self::Kubernetes => poolwright_kube::SETTINGS,
        }
    }

    fn from_source(source: &str) -> Option<Self> {
        let mut parts = source.rsplit('/');
        let upstream = match parts.next()? {
            "azurerm" => Self::Azurerm,
            "google" => Self::Google,
            "google-beta" => Self::GoogleBeta,
            "kubernetes" => Self::Kubernetes,
            _ => return None,
        };
        matches!(parts.next(), None | Some("hashicorp" | "opentofu")).then_some(upstream)
    }

    pub fn is_ours(source: &str) -> bool {
        source.starts_with(OUR_NAMESPACE)
    }

    /// The provider of ours that stands in for it.
    pub fn ours(self) -> &'static str {
        match self {
            Self::Azurerm => "aks",
            Self::Google | Self::GoogleBeta => "gke",
            Self::Kubernetes => "kube",
        }
    }

    pub fn our_source(self) -> String {
        format!("{OUR_NAMESPACE}/{}", self.ours())
    }

    /// The module's own name for our provider if it has one, and otherwise a name that is free.
    pub fn our_local_name(self, module: &Module) -> String {
        let required = module.required_providers();
        match required.keys().find(|name| module.source_of(name) == self.our_source()) {
            Some(name) => (*name).into(),
            None if required.contains_key(self.ours()) => format!("poolwright-{}", self.ours()),
            None => self.ours().into(),
        }
    }
}

impl Configuration {
    pub fn defaults() -> impl Iterator<Item = Self> {
        let all = [Upstream::Azurerm, Upstream::Google, Upstream::GoogleBeta, Upstream::Kubernetes];
        all.into_iter().map(|upstream| Self { upstream, alias: None })
    }

    /// `None` if the reference is to another provider.
    pub fn named(module: &Module, reference: &Reference) -> Option<Self> {
        Self::new(module, &reference.local_name, reference.alias.as_deref())
    }

    fn new(module: &Module, local_name: &str, alias: Option<&str>) -> Option<Self> {
        Some(Self { upstream: Upstream::from_source(&module.source_of(local_name))?, alias: alias.map(Into::into) })
    }

    /// The module's blocks for upstream providers.
    pub fn declared(module: &Module) -> BTreeMap<Self, Merged<'_>> {
        let blocks = module.provider_blocks().into_iter();
        blocks.filter_map(|((name, alias), block)| Some((Self::new(module, name, alias)?, block))).collect()
    }

    pub fn block<'a>(&self, module: &'a Module) -> Option<Merged<'a>> {
        Self::declared(module).remove(self)
    }

    /// How the module names the twin. google and google-beta share one provider of ours, so aliases part them.
    pub fn twin(&self, module: &Module, instance: &str) -> Reference {
        let alias = match (self.upstream, &self.alias) {
            (Upstream::GoogleBeta, Some(alias)) => Some(format!("google_beta_{alias}")),
            (Upstream::GoogleBeta, None) => Some("google_beta".into()),
            (_, alias) => alias.clone(),
        };
        Reference { local_name: self.upstream.our_local_name(module), alias, instance: instance.into() }
    }

    /// A block for the twin that the user has already written. One in an override file only adds to our copy.
    pub fn users_twin<'a>(&self, module: &'a Module) -> Option<Merged<'a>> {
        let twin = self.twin(module, "");
        let mut blocks = module.provider_blocks().into_iter();
        let (_, block) = blocks.find(|(key, _)| *key == (&*twin.local_name, twin.alias.as_deref()))?;
        block.0.iter().any(|(file, _)| !file.is_override).then_some(block)
    }
}
