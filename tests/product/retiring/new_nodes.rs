//! The plan and the apply agree on nodes that do not exist yet: those of a new size, and those that Karpenter makes.

use poolwright_testkit::{Result, ensure};
use serde_json::json;

use super::bench::{Bench, expect_error, expect_silence, expect_warning};
use super::{Case, cases};
use crate::karpenter;

pub const GROUPS: &[(&str, &[Case])] = &[(
    "new_nodes",
    cases![
        a_new_size_is_judged_by_its_estimate,
        a_family_that_we_do_not_know_is_looked_up,
        a_rotation_that_lacks_room_is_freed_by_a_higher_count,
        the_drain_waits_for_a_pod_that_karpenter_can_place
    ],
)];

fn a_new_size_is_judged_by_its_estimate(bench: &Bench) -> Result<()> {
    let large = json!({"containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": "3"}}}]});
    bench.deploy("large", 1, large)?;
    if bench.is_aks() {
        // The system pool has the small size of this pool's own series.
        let size = "vm_size = \"Standard_F${var.cpus}s_v2\"";
        bench
            .workspace
            .write("size_override.tf", format!("resource \"{}\" \"this\" {{\n{size}\n}}\n", bench.cloud.pool_type))?;
    }
    bench.change()?;
    bench.set(json!({"cpus": 2}))?;
    expect_error(&bench.workspace.plan()?, &["default/large", "stranded", "is estimated"])?;
    bench.set(json!({"cpus": 8}))?;
    let plan = bench.workspace.plan()?.ok()?;
    expect_warning(&plan, &["default/large: 1 of 1 moved"])?;
    expect_silence(&plan, "uncertain")?;
    if bench.is_aks() {
        bench.workspace.remove("size_override.tf")?;
    }
    bench.revert()
}

fn a_rotation_that_lacks_room_is_freed_by_a_higher_count(bench: &Bench) -> Result<()> {
    let (provider, no_autoscaler) = match bench.is_aks() {
        true => ("azurerm", "auto_scaling_enabled = false\nmin_count = null\nmax_count = null"),
        false => ("google", "initial_node_count = null\ndynamic \"autoscaling\" {\nfor_each = []\ncontent {}\n}"),
    };
    let fix_count = |nodes: u32| {
        let resource = format!("resource \"{}\" \"this\"", bench.cloud.pool_type);
        bench
            .workspace
            .write("count_override.tf", format!("{resource} {{\n{no_autoscaler}\nnode_count = {nodes}\n}}\n"))
    };
    fix_count(2)?;
    bench.apply()?.ok()?;
    let large = json!({"containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": "3"}}}]});
    bench.deploy("large", 2, large)?;
    let watch = bench.watch()?;
    bench.set(json!({"defaults": {"drain_timeout": "3s"}}))?;
    bench.change()?;
    fix_count(1)?;
    // The forecast would refuse this plan.
    bench.workspace.write("forecast_override.tf", format!("provider {provider:?} {{\nforecast = false\n}}\n"))?;
    expect_error(&bench.apply()?, &["delete webtmp", "Unschedulable"])?;
    bench.workspace.remove("forecast_override.tf")?;

    fix_count(2)?;
    bench.set(json!({"defaults": null}))?;
    bench.apply()?.ok()?;
    ensure!(bench.nodes("web")?.len() == 2 && bench.pod_names("large")?.len() == 2);
    watch.finish()?;
    bench.workspace.remove("count_override.tf")?;
    bench.apply()?.ok()?;
    bench.expect_finished()
}

fn a_family_that_we_do_not_know_is_looked_up(bench: &Bench) -> Result<()> {
    let large = json!({"containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": "3"}}}]});
    bench.deploy("large", 1, large)?;
    let size = if bench.is_aks() {
        "vm_size = \"Standard_Q_v9\""
    } else {
        "node_config {\nmachine_type = \"q9-new\"\nlabels = { role = \"web\" }\n}"
    };
    bench
        .workspace
        .write("size_override.tf", format!("resource \"{}\" \"this\" {{\n{size}\n}}\n", bench.cloud.pool_type))?;
    let plan = |cpus: u32, forbidden: &[&str]| {
        bench.workspace.sandbox.set_limits(serde_json::from_value(json!({
            "azure": {"sizes": {"Standard_Q_v9": {"family": "q", "vcpus": cpus, "memory_gb": 32}}},
            "google": {"machine_types": {"q9-new": {"cpus": cpus, "memory_mb": 32768}}},
            "forbidden": forbidden,
        }))?);
        bench.workspace.plan()
    };
    expect_warning(&plan(8, &[])?, &["default/large: 1 of 1 moved"])?;
    let report = plan(2, &[])?.report();
    ensure!(report.contains("default/large: 1 of 1 stranded"), "{report}");
    expect_warning(&plan(8, &["Microsoft.Compute/skus/read", "compute.machineTypes.get"])?, &["1 of 1 uncertain"])?;
    bench.workspace.sandbox.set_limits(Default::default());
    bench.workspace.remove("size_override.tf")
}

fn the_drain_waits_for_a_pod_that_karpenter_can_place(bench: &Bench) -> Result<()> {
    let labels = json!({"role": "web", "generation": bench.generation().to_string()});
    bench.deploy("picky", 1, json!({"nodeSelector": labels}))?;
    bench.change()?;
    expect_error(&bench.workspace.plan()?, &["default/picky", "stranded"])?;

    karpenter::install(&bench.kube().0)?;
    karpenter::add_node_pool(&bench.kube().0, "default", labels)?;
    // Only a pod with nowhere to go is let go, and this one's node never comes.
    bench.set(json!({"rotation": {"drain_timeout": "4s", "allow_stranded": !bench.is_aks()}}))?;
    let run = bench.apply()?;
    expect_warning(&run, &["default/picky", "fits once NodePool default adds a node"])?;
    expect_error(&run, &["default/picky", "Unschedulable"])?;
    ensure!(!run.report().contains("nowhere to go"), "{}", run.report());
    bench.kube().await_replicas("picky", 1)?;
    bench.revert()
}
