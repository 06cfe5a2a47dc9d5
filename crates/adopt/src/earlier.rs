//! What an earlier run left in a module, which the state may rely on.

use std::collections::BTreeSet;

use poolwright_hcl::{File, Module, Reference};

use super::render::OUR_FILES;

pub struct Earlier(Module);

impl Earlier {
    /// A file that cannot be read is about to be rewritten, or refused as someone else's.
    pub fn load(module: &Module) -> Self {
        let files = OUR_FILES.iter().filter_map(|name| File::read(&module.dir.join(name)).ok());
        Self(Module::new(&module.dir, files.collect()))
    }

    /// By type and name.
    pub fn routed(&self) -> BTreeSet<(&str, &str)> {
        self.0.resources().into_keys().collect()
    }

    pub fn declares(&self, twin: &Reference) -> bool {
        self.0.provider_blocks().contains_key(&(&*twin.local_name, twin.alias.as_deref()))
    }
}
