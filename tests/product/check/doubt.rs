//! An unknown value in one argument hides no finding on another, and the rules that it leaves undecided are listed.

use poolwright_testkit::{Engine, ProviderSet, Result, Trial, Workspace, check as fits, each_engine, test};
use serde_json::{Value, json};

use super::{report, save_plan};
use crate::repository;

pub(super) fn tests() -> Vec<Trial> {
    let mut tests = Vec::from(each_engine("check::doubt::unknown_values", unknown_values));
    tests.extend(each_engine("check::doubt::computed_ids_leave_few_rules_open", computed_ids));
    tests.push(test("check::doubt::a_reference_hides_no_downgrade", downgrade));
    tests
}

fn upstream(engine: Engine) -> Result<Workspace> {
    let workspace = Workspace::new(engine)?;
    workspace.serve_with(ProviderSet::Upstream);
    Ok(workspace)
}

/// Matches exactly these codes, each with its address.
fn exactly(entries: &[(&str, &str)]) -> Value {
    let entries = entries.iter().map(|(code, address)| json!({"code": code, "address": address}));
    json!({"<unordered>": Vec::from_iter(entries)})
}

fn downgrade() -> Result<()> {
    let workspace = upstream(Engine::Terraform)?;
    workspace.add_resource_group("shop")?;
    workspace.write("main.tf", include_str!("downgrade.tf"))?;
    workspace.apply()?.ok()?;
    save_plan(&workspace, &["-var=release=1.30"])?;
    let findings = exactly(&[
        ("aks/version-downgrade", "azurerm_kubernetes_cluster.literal"),
        ("aks/version-downgrade", "azurerm_kubernetes_cluster.variable"),
        ("aks/version-downgrade", "azurerm_kubernetes_cluster.local"),
    ]);
    fits(&json!({"findings": findings, "undecided": []}), &report(&workspace, &["--strict"], 1)?)
}

fn unknown_values(engine: Engine) -> Result<()> {
    let workspace = upstream(engine)?;
    workspace.write("main.tf", include_str!("unknown.tf"))?;
    save_plan(&workspace, &[])?;
    let [system, cluster] = ["azurerm_kubernetes_cluster_node_pool.system", "azurerm_kubernetes_cluster.main"];
    let [scaled, disk] = ["google_container_node_pool.scaled", "google_container_node_pool.disk"];
    let findings = exactly(&[
        ("aks/taint-system", system),
        ("aks/cidr-reserved", cluster),
        ("gke/surge-limit", scaled),
        ("gke/disk-size", disk),
    ]);
    let open = [
        ("aks/autoscale-order", system),
        ("aks/service-cidr-size", cluster),
        ("gke/scale-min-max", scaled),
        ("gke/resource-label-syntax", disk),
        ("gke/mesh-identity", "google_container_cluster.meshed"),
    ];
    let undecided = json!({"<contains>": exactly(&open)["<unordered>"]});
    fits(&json!({"findings": findings, "undecided": undecided}), &report(&workspace, &[], 1)?)?;

    save_plan(&workspace, &["-var=is_mended=true"])?;
    fits(&json!({"findings": [], "undecided": undecided}), &report(&workspace, &["--strict"], 0)?)
}

fn computed_ids(engine: Engine) -> Result<()> {
    let workspace = upstream(engine)?;
    workspace.copy_from(&repository().join("tests/product/check/ordinary"))?;
    save_plan(&workspace, &[])?;
    // These rules are about the ids themselves.
    let undecided = exactly(&[
        ("aks/identity-ids", "module.aks.azurerm_kubernetes_cluster.main"),
        ("aks/subnet-same-vnet", "module.aks.azurerm_kubernetes_cluster_node_pool.main[\"batch\"]"),
        ("aks/subnet-same-vnet", "module.aks.azurerm_kubernetes_cluster_node_pool.main[\"work\"]"),
    ]);
    fits(&json!({"findings": [], "undecided": undecided}), &report(&workspace, &["--strict"], 0)?)
}
