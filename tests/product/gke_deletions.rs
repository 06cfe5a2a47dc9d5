//! Deletes every argument that the GKE parity configurations update, and then adds them all back.

use std::collections::BTreeSet;
use std::fs;

use hcl_edit::structure::{Body, Structure};
use poolwright_gke::{CLUSTER, POOL};
use poolwright_model::table::{Kind, rows};
use poolwright_testkit::{Action, Context, Engine, Result, Trial, Workspace, ensure, test};
use serde_json::json;

use crate::differences::{Differences, runs_through};
use crate::parity::cloud_fields;
use crate::repository;

/// A forecast would follow a private cluster's DNS endpoint, which the sandbox does not serve.
const PROVIDER: &str = "provider \"google\" {\n  poll_interval = \"100ms\"\n  forecast = false\n}\n";
/// Blocks that also have immutable arguments, so they stay and only lose the mutable ones.
const PARTLY_IMMUTABLE: &str = "auto_provisioning_defaults cluster_autoscaling ip_allocation_policy network_config \
    node_config private_cluster_config resource resource_limits user_managed_keys_config";
/// Arguments that cannot be removed, or that another argument needs in order to be valid.
const NEVER_DELETED: &str = "enable_k8s_beta_apis maximum";
/// Fields that mirror a kept argument, or that a new pool inherited from its cluster.
const MIRRORED: &str = "currentNodeCount masterAuthorizedNetworksConfig masterGlobalAccessConfig nodeConfig nodePools";
/// Fields that a reset sets to their default value instead of removing them.
const RESET_TO_DEFAULT: &str = "allowlistPaths cpuCfsQuota enableIntegrityMonitoring inTransitEncryptionConfig";

pub(crate) fn tests() -> impl IntoIterator<Item = Trial> {
    ["cluster_features", "cluster_networks", "cluster_scaling", "pools"]
        .map(|case| test(&format!("gke_deletions::{case}"), move || delete_and_restore(case)))
}

fn delete_and_restore(case: &str) -> Result<()> {
    let full = fs::read_to_string(repository().join("tests/parity/gke").join(case).join("main.tf"))?;
    let bare = without_updated(&hcl_edit::parser::parse_body(&full)?).to_string();
    let apply = |workspace: &Workspace, config: &str| {
        workspace.write("main.tf", config)?;
        workspace.write("provider.tf", PROVIDER)?;
        workspace.set_vars(&json!({"updated": true}))?;
        let actions = workspace.apply()?.ok()?.actions;
        ensure!(!actions.values().any(|action| *action == Action::Replace), "{actions:?}");
        cloud_fields(workspace)
    };
    let workspace = Workspace::new(Engine::Tofu)?;
    let created = apply(&workspace, &full)?;
    let deleted = apply(&workspace, &bare).context("deleting")?;
    workspace.expect_empty_plan().context("deleting")?;
    let restored = apply(&workspace, &full).context("restoring")?;
    workspace.expect_empty_plan().context("restoring")?;
    let never_set = apply(&Workspace::new(Engine::Tofu)?, &bare)?;

    let volatile = Differences::of("gke")?.volatile;
    let kept = format!("{} {MIRRORED} {RESET_TO_DEFAULT}", kept_fields().join(" "));
    let mut report = Vec::new();
    for (stage, actual, expected, kept) in
        [("deleted", &deleted, &never_set, kept.as_str()), ("restored", &restored, &created, "")]
    {
        for field_path in actual.keys().chain(expected.keys()).collect::<BTreeSet<_>>() {
            let path: String = field_path.split(['[', ']']).step_by(2).collect();
            let mut exempt = volatile.iter().map(String::as_str).chain(kept.split_whitespace());
            if actual.get(field_path) != expected.get(field_path) && !exempt.any(|steps| runs_through(&path, steps)) {
                report.push(format!(
                    "{stage}: {field_path} is {}, not {}",
                    json!(actual.get(field_path)),
                    json!(expected.get(field_path))
                ));
            }
        }
    }
    ensure!(report.is_empty(), "{}", report.join("\n"));
    Ok(())
}

/// The fields of the arguments that the reference says stay when deleted.
fn kept_fields() -> Vec<String> {
    let rows = [CLUSTER.args, POOL.args].into_iter().flat_map(rows);
    let kept = rows.filter(|row| matches!(row.arg.kind, Kind::Kept) && !is_among(PARTLY_IMMUTABLE, row.arg.name));
    kept.filter_map(|row| row.field).collect()
}

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

fn without_updated(body: &Body) -> Body {
    let is_updated = |structure: &Structure| Body::from_iter([structure.clone()]).to_string().contains("var.updated");
    let left = body.iter().filter_map(|structure| match structure {
        Structure::Block(block) if is_among(PARTLY_IMMUTABLE, &block.ident) => {
            let mut block = block.clone();
            block.body = without_updated(&block.body);
            Some(block.into())
        }
        Structure::Block(block) if is_among(NEVER_DELETED, &block.ident) => Some(structure.clone()),
        Structure::Attribute(attribute) if is_among(NEVER_DELETED, &attribute.key) => Some(structure.clone()),
        _ => (!is_updated(structure)).then(|| structure.clone()),
    });
    left.collect()
}
