//! What stands between a resource and an empty plan once it is back with upstream.

use super::module::Merged;
use super::route::Resource;
use super::syntax::Item;

/// Each is a sentence with the fault and its cure.
pub fn cautions(resource: &Resource) -> Vec<&'static str> {
    let block = &resource.block;
    let is_aks_pool = resource.type_name == "azurerm_kubernetes_cluster_node_pool";
    let may_be_spot = block.text("priority").is_some_and(|priority| priority != "Regular" && priority != "null");
    let cautions = [
        (has(block, "rotation"), "Upstream has no `rotation` block. Delete it."),
        (
            is_aks_pool && may_be_spot,
            "Upstream REPLACES a Spot pool that does not set `eviction_policy`. Set it to \"Delete\", and add AKS's own \
             kubernetes.azure.com/scalesetpriority taint and label to `node_taints` and `node_labels`.",
        ),
        (
            is_aks_pool && !may_be_spot && !has(block, "upgrade_settings"),
            "Upstream shows a diff on every plan for the surge that AKS fills in. \
             Add `upgrade_settings { max_surge = \"10%\" }`.",
        ),
        (
            resource.type_name == "google_container_node_pool"
                && has(block, "initial_node_count")
                && !ignores(block, "initial_node_count"),
            "Upstream REPLACES a pool that has been resized since it was created. \
             Add `initial_node_count` to `ignore_changes`.",
        ),
        (
            resource.type_name.starts_with("google_") && has_taint_list(block),
            "Upstream 5 and later refuse `taint = [...]`. Write it as `dynamic \"taint\"`.",
        ),
        (
            resource.type_name == "kubernetes_node_taint",
            "Upstream needs a `value` in each taint, and each key only once. It shows the node's other taints as a \
             diff, and its next change needs `force = true`, which DELETES them. List them all in one resource.",
        ),
    ];
    cautions.into_iter().filter_map(|(applies, caution)| applies.then_some(caution)).collect()
}

fn has(block: &Merged, name: &str) -> bool {
    let is_dynamic = |(_, body): &(_, &Item)| body.under("dynamic").any(|block| block.name == name);
    block.get(name).is_some() || block.0.iter().any(is_dynamic)
}

fn ignores(block: &Merged, name: &str) -> bool {
    let lists =
        block.0.iter().flat_map(|(_, body)| body.under("lifecycle")).filter(|item| item.name == "ignore_changes");
    lists.filter_map(|list| list.value.as_deref()).any(|list| list == "all" || list.contains(name))
}

fn has_taint_list(block: &Merged) -> bool {
    block
        .0
        .iter()
        .flat_map(|(_, body)| body.under("node_config"))
        .any(|item| item.name == "taint" && item.value.is_some())
}
