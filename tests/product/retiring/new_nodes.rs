//! The plan and the apply agree on nodes that do not exist yet: those of a new size, and those that Karpenter makes.

use poolwright_testkit::{Result, ensure};
use serde_json::json;

use super::test_env::{TestEnv, expect_error, expect_no_message, expect_warning};
use super::{Case, cases};
use crate::karpenter;

pub(super) const GROUPS: &[(&str, &[Case])] = &[(
    "new_nodes",
    cases![
        a_new_size_is_forecast_from_its_estimate,
        a_family_that_we_do_not_know_is_looked_up,
        a_rotation_that_lacks_room_is_freed_by_a_higher_count,
        the_drain_waits_for_a_pod_that_karpenter_can_place
    ],
)];

fn a_new_size_is_forecast_from_its_estimate(env: &TestEnv) -> Result<()> {
    let large = json!({"containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": "3"}}}]});
    env.deploy("large", 1, large)?;
    if env.is_aks() {
        // The system pool has the small size of this pool's own series.
        let size = "vm_size = \"Standard_F${var.cpus}s_v2\"";
        env.workspace
            .write("size_override.tf", format!("resource \"{}\" \"this\" {{\n{size}\n}}\n", env.cloud.pool_type))?;
    }
    env.change_to_rotate()?;
    env.set(json!({"cpus": 2}))?;
    expect_error(&env.workspace.plan()?, &["default/large", "stranded", "is estimated"])?;
    env.set(json!({"cpus": 8}))?;
    let plan = env.workspace.plan()?.ok()?;
    expect_warning(&plan, &["default/large: 1 of 1 moved"])?;
    expect_no_message(&plan, "uncertain")?;
    if env.is_aks() {
        env.workspace.remove("size_override.tf")?;
    }
    env.revert()
}

fn a_rotation_that_lacks_room_is_freed_by_a_higher_count(env: &TestEnv) -> Result<()> {
    let (provider, no_autoscaler) = match env.is_aks() {
        true => ("azurerm", "auto_scaling_enabled = false\nmin_count = null\nmax_count = null"),
        false => ("google", "initial_node_count = null\ndynamic \"autoscaling\" {\nfor_each = []\ncontent {}\n}"),
    };
    let fix_count = |nodes: u32| {
        let resource = format!("resource \"{}\" \"this\"", env.cloud.pool_type);
        env.workspace.write("count_override.tf", format!("{resource} {{\n{no_autoscaler}\nnode_count = {nodes}\n}}\n"))
    };
    fix_count(2)?;
    env.apply()?.ok()?;
    let large = json!({"containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": "3"}}}]});
    env.deploy("large", 2, large)?;
    let watch = env.watch()?;
    env.set(json!({"defaults": {"drain_timeout": "3s"}}))?;
    env.change_to_rotate()?;
    fix_count(1)?;
    // The forecast would refuse this plan.
    env.workspace.write("forecast_override.tf", format!("provider {provider:?} {{\nforecast = false\n}}\n"))?;
    expect_error(&env.apply()?, &["delete webtmp", "Unschedulable"])?;
    env.workspace.remove("forecast_override.tf")?;

    fix_count(2)?;
    env.set(json!({"defaults": null}))?;
    env.apply()?.ok()?;
    ensure!(env.nodes("web")?.len() == 2 && env.pod_names("large")?.len() == 2);
    watch.finish()?;
    env.workspace.remove("count_override.tf")?;
    env.apply()?.ok()?;
    env.expect_finished()
}

fn a_family_that_we_do_not_know_is_looked_up(env: &TestEnv) -> Result<()> {
    let large = json!({"containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": "3"}}}]});
    env.deploy("large", 1, large)?;
    let size = if env.is_aks() {
        "vm_size = \"Standard_Q_v9\""
    } else {
        "node_config {\nmachine_type = \"q9-new\"\nlabels = { role = \"web\" }\n}"
    };
    env.workspace
        .write("size_override.tf", format!("resource \"{}\" \"this\" {{\n{size}\n}}\n", env.cloud.pool_type))?;
    let plan = |cpus: u32, forbidden: &[&str]| {
        env.workspace.sandbox.set_limits(serde_json::from_value(json!({
            "azure": {"sizes": {"Standard_Q_v9": {"family": "q", "vcpus": cpus, "memory_gb": 32}}},
            "google": {"machine_types": {"q9-new": {"cpus": cpus, "memory_mb": 32768}}},
            "forbidden": forbidden,
        }))?);
        env.workspace.plan()
    };
    expect_warning(&plan(8, &[])?, &["default/large: 1 of 1 moved"])?;
    let report = plan(2, &[])?.report();
    ensure!(report.contains("default/large: 1 of 1 stranded"), "{report}");
    expect_warning(&plan(8, &["Microsoft.Compute/skus/read", "compute.machineTypes.get"])?, &["1 of 1 uncertain"])?;
    env.workspace.sandbox.set_limits(Default::default());
    env.workspace.remove("size_override.tf")
}

fn the_drain_waits_for_a_pod_that_karpenter_can_place(env: &TestEnv) -> Result<()> {
    let labels = json!({"role": "web", "generation": env.generation().to_string()});
    env.deploy("picky", 1, json!({"nodeSelector": labels}))?;
    env.change_to_rotate()?;
    expect_error(&env.workspace.plan()?, &["default/picky", "stranded"])?;

    karpenter::install(&env.kube().0)?;
    karpenter::add_node_pool(&env.kube().0, "default", labels)?;
    // `allow_stranded` skips only stranded pods. This one waits for a node, which never comes.
    env.set(json!({"rotation": {"drain_timeout": "4s", "allow_stranded": !env.is_aks()}}))?;
    let run = env.apply()?;
    expect_warning(&run, &["default/picky", "fits once NodePool default adds a node"])?;
    expect_error(&run, &["default/picky", "Unschedulable"])?;
    ensure!(!run.report().contains("nowhere to go"), "{}", run.report());
    env.kube().await_replicas("picky", 1)?;
    env.revert()
}
