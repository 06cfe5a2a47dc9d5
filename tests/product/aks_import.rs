//! Importing what upstream's arguments can describe, with a generated configuration.

use poolwright_testkit::{Result, Trial, Workspace, each_engine, ensure};

use crate::repository;

const OURS: &str = r#"terraform {
  required_providers {
    aks = { source = "terraform.local/poolwright/aks" }
  }
}
"#;

pub(crate) fn tests() -> impl IntoIterator<Item = Trial> {
    each_engine("aks_import::a_generated_configuration_settles", |engine| {
        ["pools", "cluster_settings", "cluster_addons"]
            .iter()
            .try_for_each(|case| import(&Workspace::new(engine)?, case))
    })
}

fn import(workspace: &Workspace, case: &str) -> Result<()> {
    workspace.add_resource_group("parity")?;
    workspace.copy_from(&repository().join("tests/parity/aks").join(case))?;
    workspace.set_env("TF_VAR_updated", "true");
    workspace.apply()?.ok()?;

    let mut imports = String::from(OURS);
    for address in workspace.state()?.keys() {
        // As the portal spells them.
        let id = workspace.id(address)?.replace("resourceGroups", "resourcegroups");
        imports += &format!("import {{\n  provider = aks\n  to = {address}\n  id = {id:?}\n}}\n");
    }
    workspace.remove("terraform.tfstate")?;
    workspace.write("main.tf", imports)?;
    workspace.run(&["plan", "-generate-config-out=generated.tf"])?.ok()?;
    let applied = workspace.apply()?.ok()?;
    ensure!(applied.writes().count() == 0, "importing {case} wrote to the cloud:\n{}", applied.report());
    workspace.expect_empty_plan()
}
