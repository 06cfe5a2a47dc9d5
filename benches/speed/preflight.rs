//! What preflight adds to a plan that creates 50 pools, when every reply is late and the catalogue is large.

use poolwright_testkit::sandbox::{Effect, Fault, Method};
use poolwright_testkit::{Engine, Result, Workspace, ensure};
use serde_json::{Value, json};

use crate::meter::{Cost, measure};

const POOLS: usize = 50;
const SIZES: usize = 1400;
const DELAY_SECONDS: f64 = 0.1;

pub(crate) fn table(runs: u8) -> Result<()> {
    println!("\n| cloud | preflight | wall, s | provider CPU, s | provider memory, MB | requests |");
    println!("| --- | --- | ---: | ---: | ---: | ---: |");
    for (cloud, provider, config) in [("AKS", "azurerm", crate::AKS), ("GKE", "google", crate::GKE)] {
        let workspace = Workspace::new(Engine::Terraform)?;
        let switch = |is_on: bool| {
            workspace.write("provider.tf", format!("provider {provider:?} {{\n  preflight = {is_on}\n}}\n"))
        };
        workspace.write("main.tf", config)?;
        workspace.add_resource_group("bench")?;
        workspace.set_vars(&json!({"size": 0}))?;
        switch(false)?;
        workspace.apply()?.ok()?;
        workspace.set_vars(&json!({"size": POOLS}))?;
        set_limits(&workspace)?;
        workspace.sandbox.inject(Fault::new(Effect::Delay { seconds: DELAY_SECONDS }).times(usize::MAX));

        // Runs with and without preflight alternate, so that load on the machine slows both alike.
        let mut costs = [Vec::new(), Vec::new()];
        for is_on in (0..runs).flat_map(|_| [false, true]) {
            switch(is_on)?;
            costs[usize::from(is_on)].push(measure(&workspace, &["plan"])?);
        }
        for (state, costs) in ["off", "on"].iter().zip(costs) {
            let Cost { wall, provider_cpu, provider_megabytes, requests, .. } = Cost::median(&costs);
            println!("| {cloud} | {state} | {wall:.2} | {provider_cpu:.3} | {provider_megabytes:.0} | {requests} |");
        }
    }
    Ok(())
}

fn set_limits(workspace: &Workspace) -> Result<()> {
    let size = json!({"family": "standardDSv5Family", "vcpus": 2, "memory_gb": 8});
    let names = (1..SIZES).map(|number| format!("Standard_X{number}s_v5")).chain(["Standard_D2s_v5".to_owned()]);
    let azure = json!({"sizes": Value::from_iter(names.map(|name| (name, size.clone()))), "quotas": {"cores": 1000}});
    workspace
        .sandbox
        .set_limits(serde_json::from_value(json!({"azure": azure, "google": {"quotas": {"CPUS": 1000}}}))?);

    let subscription = poolwright_testkit::sandbox::SUBSCRIPTION;
    let query = "api-version=2021-07-01&$filter=location%20eq%20'westeurope'";
    let target = format!("/subscriptions/{subscription}/providers/Microsoft.Compute/skus?{query}");
    let bytes = workspace.sandbox.call(Method::GET, &target, Value::Null).body.to_string().len();
    ensure!(bytes >= 2_000_000, "the catalogue has only {bytes} bytes");
    Ok(())
}
