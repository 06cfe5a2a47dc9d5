//! Deletes every argument that the GKE parity configurations update, and then adds them all back.

use std::collections::BTreeSet;
use std::fs;

use hcl_edit::structure::{Body, Structure};
use poolwright_gke::{CLUSTER, POOL};
use poolwright_model::table::{Kind, rows};
use poolwright_testkit::{Action, Context, Engine, Result, Trial, Workspace, ensure, test};
use serde_json::json;

use crate::differences::{Differences, runs_through};
use crate::parity::holdings;
use crate::repository;

/// A forecast would follow a private cluster's DNS endpoint, which the sandbox does not serve.
const PROVIDER: &str = "provider \"google\" {\n  poll_interval = \"100ms\"\n  forecast = false\n}\n";
/// Blocks that also hold what cannot change, so they stay and only lose arguments.
const PARTLY_FIXED: &str = "auto_provisioning_defaults cluster_autoscaling ip_allocation_policy network_config \
    node_config private_cluster_config resource resource_limits user_managed_keys_config";
/// These go only with their object, or must stay for another to be valid.
const STAYING: &str = "enable_k8s_beta_apis maximum";
/// Fields that echo a kept argument, or that a new pool took over from its cluster.
const ECHOES: &str = "currentNodeCount masterAuthorizedNetworksConfig masterGlobalAccessConfig nodeConfig nodePools";
/// Fields whose reset spells out what their absence means.
const SPELT_OUT: &str = "allowlistPaths cpuCfsQuota enableIntegrityMonitoring inTransitEncryptionConfig";

pub fn tests() -> impl IntoIterator<Item = Trial> {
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
        holdings(workspace)
    };
    let workspace = Workspace::new(Engine::Tofu)?;
    let created = apply(&workspace, &full)?;
    let deleted = apply(&workspace, &bare).context("deleting")?;
    workspace.settles().context("deleting")?;
    let restored = apply(&workspace, &full).context("restoring")?;
    workspace.settles().context("restoring")?;
    let never_set = apply(&Workspace::new(Engine::Tofu)?, &bare)?;

    let volatile = Differences::of("gke")?.volatile;
    let kept = format!("{} {ECHOES} {SPELT_OUT}", kept_fields().join(" "));
    let mut report = Vec::new();
    for (stage, held, expected, kept) in
        [("deleted", &deleted, &never_set, kept.as_str()), ("restored", &restored, &created, "")]
    {
        for place in held.keys().chain(expected.keys()).collect::<BTreeSet<_>>() {
            let path: String = place.split(['[', ']']).step_by(2).collect();
            let mut exempt = volatile.iter().map(String::as_str).chain(kept.split_whitespace());
            if held.get(place) != expected.get(place) && !exempt.any(|steps| runs_through(&path, steps)) {
                report.push(format!(
                    "{stage}: {place} is {}, not {}",
                    json!(held.get(place)),
                    json!(expected.get(place))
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
    let kept = rows.filter(|row| matches!(row.arg.kind, Kind::Kept) && !is_among(PARTLY_FIXED, row.arg.name));
    kept.filter_map(|row| row.field).collect()
}

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

fn without_updated(body: &Body) -> Body {
    let is_updated = |structure: &Structure| Body::from_iter([structure.clone()]).to_string().contains("var.updated");
    let left = body.iter().filter_map(|structure| match structure {
        Structure::Block(block) if is_among(PARTLY_FIXED, &block.ident) => {
            let mut block = block.clone();
            block.body = without_updated(&block.body);
            Some(block.into())
        }
        Structure::Block(block) if is_among(STAYING, &block.ident) => Some(structure.clone()),
        Structure::Attribute(attribute) if is_among(STAYING, &attribute.key) => Some(structure.clone()),
        _ => (!is_updated(structure)).then(|| structure.clone()),
    });
    left.collect()
}
