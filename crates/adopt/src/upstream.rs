//! The upstream providers, and the counterpart that each of their configurations gets in Poolwright.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use poolwright_hcl::{MergedBlock, Module, ProviderRef};
use poolwright_model::{Spec, Upstream, UpstreamReplacement};

/// The host and namespace in the source address of each of our providers.
pub const NAMESPACE: &str = "terraform.local/poolwright";

/// One of our providers, to which resources can be routed.
#[derive(Clone, Copy)]
pub struct Destination {
    /// The last part of its source address, such as `aks`.
    pub name: &'static str,
    /// The upstream providers and resource types that it replaces.
    pub replacement: &'static UpstreamReplacement,
}

/// An upstream provider, and the provider of ours that stands in for it.
#[derive(Clone, Copy)]
pub(crate) struct ProviderPair {
    theirs: &'static Upstream,
    ours: Destination,
}

/// An upstream provider's default or aliased configuration, whatever a module calls that provider.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ProviderConfig {
    pub upstream: ProviderPair,
    pub alias: Option<String>,
}

/// A type that `adopt` moves, and the provider that it moves to.
pub(crate) fn moved(providers: &[Destination], type_name: &str) -> Option<(&'static Spec, Destination)> {
    let mut all = providers.iter().flat_map(|&ours| ours.replacement.moved.iter().map(move |spec| (*spec, ours)));
    all.find(|(spec, _)| spec.type_name == type_name)
}

impl ProviderPair {
    fn all(providers: &[Destination]) -> impl Iterator<Item = Self> {
        providers.iter().flat_map(|&ours| ours.replacement.upstreams.iter().map(move |theirs| Self { theirs, ours }))
    }

    fn from_source(providers: &[Destination], source: &str) -> Option<Self> {
        let mut parts = source.rsplit('/');
        let name = parts.next()?;
        let upstream = Self::all(providers).find(|upstream| upstream.theirs.name == name)?;
        matches!(parts.next(), None | Some("hashicorp" | "opentofu")).then_some(upstream)
    }

    pub(crate) fn is_ours(source: &str) -> bool {
        source.starts_with(NAMESPACE)
    }

    pub(crate) fn replacement(self) -> &'static UpstreamReplacement {
        self.ours.replacement
    }

    pub(crate) fn our_source(self) -> String {
        format!("{NAMESPACE}/{}", self.ours.name)
    }

    /// The module's own name for our provider if it has one, and otherwise a name that is free.
    pub(crate) fn our_local_name(self, module: &Module) -> String {
        let required = module.required_providers();
        match required.keys().find(|name| module.source_of(name) == self.our_source()) {
            Some(name) => (*name).into(),
            None if required.contains_key(self.ours.name) => format!("poolwright-{}", self.ours.name),
            None => self.ours.name.into(),
        }
    }
}

impl Ord for ProviderPair {
    fn cmp(&self, other: &Self) -> Ordering {
        self.theirs.name.cmp(other.theirs.name)
    }
}

impl PartialOrd for ProviderPair {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ProviderPair {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ProviderPair {}

impl ProviderConfig {
    pub(crate) fn defaults(providers: &[Destination]) -> impl Iterator<Item = Self> {
        ProviderPair::all(providers).map(|upstream| Self { upstream, alias: None })
    }

    /// `None` if the reference is to another provider.
    pub(crate) fn named(providers: &[Destination], module: &Module, reference: &ProviderRef) -> Option<Self> {
        Self::new(providers, module, &reference.local_name, reference.alias.as_deref())
    }

    fn new(providers: &[Destination], module: &Module, local_name: &str, alias: Option<&str>) -> Option<Self> {
        Some(Self {
            upstream: ProviderPair::from_source(providers, &module.source_of(local_name))?,
            alias: alias.map(Into::into),
        })
    }

    /// The module's blocks for upstream providers.
    pub(crate) fn declared<'a>(providers: &[Destination], module: &'a Module) -> BTreeMap<Self, MergedBlock<'a>> {
        let blocks = module.provider_blocks().into_iter();
        blocks.filter_map(|((name, alias), block)| Some((Self::new(providers, module, name, alias)?, block))).collect()
    }

    pub(crate) fn block<'a>(&self, module: &'a Module) -> Option<MergedBlock<'a>> {
        Self::declared(&[self.upstream.ours], module).remove(self)
    }

    /// How the module refers to the counterpart. Aliases keep apart upstreams that share one provider of ours, such as
    /// `google` and `google-beta`.
    pub(crate) fn counterpart(&self, module: &Module, instance: &str) -> ProviderRef {
        let alias = match (self.upstream.theirs.alias, &self.alias) {
            (Some(prefix), Some(alias)) => Some(format!("{prefix}_{alias}")),
            (Some(prefix), None) => Some(prefix.into()),
            (None, alias) => alias.clone(),
        };
        ProviderRef { local_name: self.upstream.our_local_name(module), alias, instance: instance.into() }
    }

    /// The user's own block for the counterpart, if any. A block in an override file does not count, as it only adds to
    /// our copy.
    pub(crate) fn users_counterpart<'a>(&self, module: &'a Module) -> Option<MergedBlock<'a>> {
        let counterpart = self.counterpart(module, "");
        let mut blocks = module.provider_blocks().into_iter();
        let (_, block) = blocks.find(|(key, _)| *key == (&*counterpart.local_name, counterpart.alias.as_deref()))?;
        block.0.iter().any(|(file, _)| !file.is_override).then_some(block)
    }
}
