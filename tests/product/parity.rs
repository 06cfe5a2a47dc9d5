//! Request parity: upstream and we apply the same configurations, and the cloud must end up holding the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, thread};

use hcl_edit::structure::{Body, Structure};
use poolwright_testkit::sandbox::{Method, SUBSCRIPTION, Sandbox};
use poolwright_testkit::{
    Context, Engine, ProviderSet, Result, Trial, UPSTREAMS, Upstream, Workspace, bail, ensure, folders, test,
};
use serde_json::{Value, json};

use crate::differences::{Differences, runs_through};
use crate::{repository, schema};

const STAGES: [&str; 2] = ["create", "update"];

pub(crate) fn tests() -> Result<Vec<Trial>> {
    let mut tests = Vec::new();
    for (provider, parent) in folders(&repository().join("tests/parity"))? {
        let upstream = UPSTREAMS
            .iter()
            .find(|it| it.ours == provider)
            .with_context(|| format!("no provider is named {provider}"))?;
        let cases = folders(&parent)?;
        for (name, folder) in cases.clone() {
            tests.push(test(&format!("parity::{provider}::{name}"), move || compare(upstream, &folder)));
        }
        if !cases.is_empty() {
            tests.push(test(&format!("parity::{provider}::sets_every_argument"), move || coverage(upstream, &parent)));
        }
    }
    Ok(tests)
}

/// The cloud's non-zero fields, by resource address and path, with list indexes in brackets.
type CloudFields = BTreeMap<String, Value>;

fn compare(upstream: &Upstream, folder: &Path) -> Result<()> {
    // Upstream spends most of its time asleep.
    let (ours, theirs) = thread::scope(|scope| {
        let theirs = scope.spawn(|| apply_stages(folder, ProviderSet::Upstream));
        (apply_stages(folder, ProviderSet::Ours), theirs.join())
    });
    let Ok(theirs) = theirs else { bail!("the run with upstream crashed") };
    let ((theirs, their_stages), (ours, our_stages)) = (theirs.context("upstream")?, ours.context("ours")?);

    let allowed = Differences::of(upstream.ours)?;
    let mut report = Vec::new();
    for (stage, (our, their)) in STAGES.iter().zip(our_stages.iter().zip(&their_stages)) {
        for field_path in our.keys().chain(their.keys()).collect::<BTreeSet<_>>() {
            let path: String = field_path.split(['[', ']']).step_by(2).collect();
            let is_allowed = allowed.volatile.iter().any(|steps| runs_through(&path, steps))
                || allowed.request.iter().any(|difference| difference.covers(&path));
            if our.get(field_path) != their.get(field_path) && !is_allowed {
                report.push(format!(
                    "{stage}: {field_path} is {}, and with upstream {}",
                    json!(our.get(field_path)),
                    json!(their.get(field_path))
                ));
            }
        }
    }
    ensure!(report.is_empty(), "{}", report.join("\n"));
    hand_over(&ours, &theirs)
}

/// Each provider plans on the other's state. On ours, upstream may plan only what it plans on its own.
fn hand_over(ours: &Workspace, theirs: &Workspace) -> Result<()> {
    ours.serve_with(ProviderSet::Upstream);
    let on_ours = ours.plan()?.ok().context("upstream, on our state")?.actions;
    if !on_ours.is_empty() {
        let on_its_own = theirs.plan()?.ok()?.actions;
        if on_ours.iter().any(|(address, action)| on_its_own.get(address) != Some(action)) {
            ours.expect_empty_plan().context("upstream, on our state")?;
        }
    }
    theirs.serve_with(ProviderSet::Ours);
    theirs.expect_empty_plan().context("ours, on upstream's state")
}

fn apply_stages(folder: &Path, serving: ProviderSet) -> Result<(Workspace, Vec<CloudFields>)> {
    let workspace = Workspace::new(Engine::Tofu)?;
    workspace.serve_with(serving);
    workspace.copy_from(folder)?;
    add_prerequisites(&workspace.sandbox)?;

    let mut stages = Vec::new();
    for stage in STAGES {
        if folder.join("update.tf").exists() {
            STAGES.iter().for_each(|stage| drop(workspace.remove(format!("{stage}.tf"))));
            workspace.write("stage.tf", fs::read(folder.join(format!("{stage}.tf")))?)?;
        }
        workspace.set_env("TF_VAR_updated", &(stage == "update").to_string());
        if serving == ProviderSet::Upstream {
            crate::check::finds_no_error(&workspace).context(stage)?;
        }
        let run = workspace.apply()?.ok().context(stage)?;
        ensure!(!run.actions.is_empty(), "the {stage} stage changes nothing");
        if serving == ProviderSet::Ours {
            workspace.expect_empty_plan().context(stage)?;
        }
        stages.push(cloud_fields(&workspace)?);
    }
    Ok((workspace, stages))
}

/// Creates the cloud objects that the cases refer to but do not manage.
pub(crate) fn add_prerequisites(sandbox: &Sandbox) -> Result<()> {
    let group = format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/parity?api-version=2023-07-01");
    let template = |number: u8, data: Value| {
        let (name, id) = (format!("parity-{number}"), format!("lt-{number:017}"));
        json!({"LaunchTemplateName": name, "LaunchTemplateId": id, "LaunchTemplateData": data})
    };
    let calls = [
        (Method::PUT, &*group, json!({"location": "westeurope"})),
        (Method::POST, "/ec2/CreateLaunchTemplate", template(1, json!({"InstanceType": "m5.large"}))),
        (Method::POST, "/ec2/CreateLaunchTemplateVersion", template(1, json!({"InstanceType": "m5.xlarge"}))),
        (Method::POST, "/ec2/CreateLaunchTemplate", template(2, json!({"ImageId": "ami-00000000000000001"}))),
        (Method::POST, "/ec2/CreateLaunchTemplateVersion", template(2, json!({"ImageId": "ami-00000000000000002"}))),
    ];
    for (method, target, mut body) in calls {
        if target.ends_with("Version") {
            body["LaunchTemplateName"].take();
        }
        let reply = sandbox.call(method, target, body);
        ensure!(reply.is_success(), "{target}: {}", reply.body);
    }
    sandbox.add_eks_cluster("parity")
}

pub(crate) fn cloud_fields(workspace: &Workspace) -> Result<CloudFields> {
    let mut actual = CloudFields::new();
    for (address, state) in workspace.state()?.iter().filter(|(address, _)| !address.starts_with("data.")) {
        let id = state["arn"].as_str().map_or_else(|| workspace.id(address), |arn| Ok(arn.to_owned()))?;
        flatten(address, &workspace.sandbox.get(&id).with_context(|| format!("the sandbox has no {id}"))?, &mut actual);
        if address.starts_with("azurerm_kubernetes_cluster.") {
            let target = format!("{id}/maintenanceConfigurations?api-version=2025-10-01");
            let windows = workspace.sandbox.call(Method::GET, &target, Value::Null).body;
            flatten(&format!("{address}.maintenanceConfigurations"), &windows["value"], &mut actual);
        }
    }
    Ok(actual)
}

/// A zero counts as absent. Where a cloud tells the two apart, it fills in its default, and that is compared.
fn flatten(field_path: &str, value: &Value, actual: &mut CloudFields) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| flatten(&format!("{field_path}.{name}"), field, actual))
        }
        Value::Array(items) => {
            // Providers send sets in different orders, so sort them.
            let mut items: Vec<_> = items.iter().collect();
            items.sort_by_cached_key(|item| {
                let identity =
                    ["name", "key", "effect", "type", "resourceType", "day", "cidrBlock"].map(|key| &item[key]);
                (json!(identity).to_string(), item.to_string())
            });
            items.iter().enumerate().for_each(|(index, item)| flatten(&format!("{field_path}[{index}]"), item, actual));
        }
        _ if value.is_null() || value == false || value == "" || value.as_f64() == Some(0.0) => {}
        _ => drop(actual.insert(field_path.to_owned(), value.clone())),
    }
}

fn coverage(upstream: &Upstream, parent: &Path) -> Result<()> {
    let mut set = BTreeSet::new();
    for (_, folder) in folders(parent)? {
        for file in fs::read_dir(folder)? {
            let body = hcl_edit::parser::parse_body(&fs::read_to_string(file?.path())?)?;
            for resource in body.get_blocks("resource") {
                resource.labels.first().into_iter().for_each(|kind| collect_arguments(kind, &resource.body, &mut set));
            }
        }
    }
    let unset = Differences::of(upstream.ours)?.unset;
    let schemas = schema::schemas(upstream)?;
    let arguments =
        schemas.theirs.entries.iter().filter(|(_, entry)| entry.settable && !entry.has_children).map(|(path, _)| path);
    let missing: Vec<_> = arguments
        .filter(|path| path.starts_with(upstream.name) && !matches!(path.split('.').nth(1), Some("id" | "timeouts")))
        .filter(|path| !set.contains(*path) && !unset.iter().any(|difference| difference.covers(path)))
        .map(String::as_str)
        .collect();
    ensure!(missing.is_empty(), "no configuration sets these {}:\n{}", missing.len(), missing.join("\n"));
    Ok(())
}

fn collect_arguments(parent: &str, body: &Body, set: &mut BTreeSet<String>) {
    for structure in body {
        match structure {
            Structure::Attribute(attribute) if attribute.value.is_null() => {}
            Structure::Attribute(attribute) => drop(set.insert(format!("{parent}.{}", attribute.key.as_str()))),
            Structure::Block(block) => match (block.ident.as_str(), block.labels.first()) {
                ("content", _) => collect_arguments(parent, &block.body, set),
                ("dynamic", Some(name)) => collect_arguments(&format!("{parent}.{}", name.as_str()), &block.body, set),
                (name, _) => collect_arguments(&format!("{parent}.{name}"), &block.body, set),
            },
        }
    }
}
