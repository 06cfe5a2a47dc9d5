//! Where each resource type declares its pools.

use poolwright_model::{Json, Plan, Value};
use poolwright_pool::PoolResource;

use super::format::FORMAT;
use crate::specs::{CLUSTER, POOL};

pub(crate) const DEFAULT_POOL: &str = "@defaultPool";

/// The block that declares the default pool, and its name in azurerm 1.
pub(crate) const POOL_BLOCKS: [&str; 2] = ["default_node_pool", "agent_pool_profile"];

pub(crate) static POOL_RESOURCE: PoolResource =
    PoolResource { spec: &POOL, format: &FORMAT, block: None, pools: |pool| vec![pool.clone()], relocation: None };

pub(crate) static CLUSTER_RESOURCE: PoolResource = declaring(POOL_BLOCKS[0]);

static FORMER_RESOURCE: PoolResource = declaring(POOL_BLOCKS[1]);

const fn declaring(block: &'static str) -> PoolResource {
    let pools = |cluster: &Json| cluster.get(DEFAULT_POOL).cloned().into_iter().collect();
    PoolResource { spec: &CLUSTER, format: &FORMAT, block: Some(block), pools, relocation: None }
}

/// Chooses between `default_node_pool` and its former name, by which block the configuration has.
pub(crate) fn declaring_resource(plan: &Plan) -> &'static PoolResource {
    let is_former = plan.config.get(POOL_BLOCKS[0]).is_empty() && !plan.config.get(POOL_BLOCKS[1]).is_empty();
    if is_former { &FORMER_RESOURCE } else { &CLUSTER_RESOURCE }
}

/// The values of whichever block declares the default pool.
pub(crate) fn default_pool(values: &Value) -> &Value {
    POOL_BLOCKS.iter().map(|block| values.get(block).block()).find(|body| !body.is_null()).unwrap_or(&Value::Null)
}
