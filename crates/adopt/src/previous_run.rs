//! The files that a previous run generated in a module. The state may depend on what they route.

use std::collections::BTreeSet;

use poolwright_hcl::{File, Module, ProviderRef};

use super::render::GENERATED_FILES;

pub(crate) struct PreviousRun(Module);

impl PreviousRun {
    /// A file that cannot be read is about to be rewritten, or refused as someone else's.
    pub(crate) fn load(module: &Module) -> Self {
        let files = GENERATED_FILES.iter().filter_map(|name| File::read(&module.dir.join(name)).ok());
        Self(Module::new(&module.dir, files.collect()))
    }

    /// The resources that the previous run routed, by type and name.
    pub(crate) fn routed(&self) -> BTreeSet<(&str, &str)> {
        self.0.resources().into_keys().collect()
    }

    pub(crate) fn declares(&self, counterpart: &ProviderRef) -> bool {
        self.0.provider_blocks().contains_key(&(&*counterpart.local_name, counterpart.alias.as_deref()))
    }
}
