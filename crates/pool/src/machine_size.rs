//! A machine type as a cloud's catalogue lists it.

use poolwright_model::{Json, document};
use serde::{Deserialize, Serialize};

/// Nominal figures, before the kernel and the kubelet take their share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MachineSize {
    /// The number of vCPUs.
    pub cpus: u32,
    /// The machine's whole memory.
    pub memory_mib: u64,
    /// The GPUs that come with the type. `None` where the catalogue does not say.
    pub gpus: Option<u32>,
    /// How many data disks can be attached. `None` where the catalogue does not say.
    pub max_data_disks: Option<u32>,
}

const GRAFT: &str = "@machineSize";

impl MachineSize {
    /// Stores the size in a planned pool's document, where [`crate::PoolFormat::describe_planned`] prefers it to a
    /// guess from the type's name. Use a copy of the document.
    pub fn graft(self, pool: &mut Json) {
        document::set(pool, GRAFT, serde_json::to_value(self).ok());
    }

    /// The size that [`Self::graft`] put in this document, if any.
    pub fn grafted_in(pool: &Json) -> Option<Self> {
        Self::deserialize(pool.get(GRAFT)?).ok()
    }
}
