//! How this provider takes the place of hashicorp/azurerm.

use poolwright_model::{Caution, ResourceText, Upstream, UpstreamReplacement};

use crate::settings::SETTINGS;
use crate::specs::{CLUSTER, POOL};

/// Which types `poolwright adopt` moves from hashicorp/azurerm, and the warnings for going back.
pub static REPLACEMENT: UpstreamReplacement = UpstreamReplacement {
    upstreams: &[Upstream { name: "azurerm", alias: None }],
    settings: SETTINGS,
    is_for_other_services: |_| false,
    moved: &[&CLUSTER, &POOL],
    service: Some("AKS"),
    nouns: &["cluster", "node pool"],
    cautions: &[
        Caution {
            applies: |resource| is_pool(resource) && may_be_spot(resource),
            message: "Upstream REPLACES a Spot pool that does not set `eviction_policy`. Set it to \"Delete\", and add \
                      AKS's own kubernetes.azure.com/scalesetpriority taint and label to `node_taints` and \
                      `node_labels`.",
        },
        Caution {
            applies: |resource| has_zero_drain_timeout(resource, &["upgrade_settings"]),
            message: "Upstream REPLACES a pool whose `drain_timeout_in_minutes` was once above 0. If it was, set it \
                      to 30, the value that AKS now has.",
        },
        Caution {
            applies: |resource| has_zero_drain_timeout(resource, &["default_node_pool", "upgrade_settings"]),
            message: "Upstream REPLACES THE CLUSTER if its default pool's `drain_timeout_in_minutes` was once above \
                      0. If it was, set it to 30, the value that AKS now has.",
        },
        Caution {
            applies: |resource| is_pool(resource) && !may_be_spot(resource) && !resource.has("upgrade_settings"),
            message: "Upstream shows a diff on every plan for the surge that AKS fills in. \
                      Add `upgrade_settings { max_surge = \"10%\" }`.",
        },
    ],
    // `az` must inherit the proxy variables as the user wrote them.
    has_foreign_clients: false,
};

fn is_pool(resource: &dyn ResourceText) -> bool {
    resource.type_name() == POOL.type_name
}

fn has_zero_drain_timeout(resource: &dyn ResourceText, blocks: &[&str]) -> bool {
    resource.text_in(blocks, "drain_timeout_in_minutes") == Some("0")
}

fn may_be_spot(pool: &dyn ResourceText) -> bool {
    pool.text("priority").is_some_and(|priority| priority != "Regular" && priority != "null")
}
