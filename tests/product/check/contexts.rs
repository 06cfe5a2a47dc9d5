//! Several clusters and plans in one run: which context each cluster gets, and which contexts are never contacted.

use std::fs;

use poolwright_testkit::{
    Context, Engine, Kubernetes, ProviderSet, Result, Setup, Trial, Workspace, check as fits, ensure, kit, test,
};
use serde_json::{Value, json};

use super::{PLAN, check, pods, refuses, report, save_plan, saved_forms};

const BOTH: [&str; 2] = ["--kubeconfig", "other:blue.yaml:missing:green.yaml"];

/// A kubeconfig whose context is current unless a test names another. Its credential plugin creates a file when run.
const OTHER: &str = r#"current-context: other
clusters: [{name: other, cluster: {server: "https://127.0.0.1:1"}}]
contexts: [{name: other, context: {cluster: other, user: other}}]
users:
- name: other
  user:
    exec: {apiVersion: client.authentication.k8s.io/v1, command: touch, args: [plugin-ran], interactiveMode: Never}
"#;

pub(super) fn tests() -> [Trial; 1] {
    [test("check::contexts", contexts)]
}

fn pool(key: &str) -> String {
    format!("google_container_node_pool.ssd[\"{key}\"]")
}

fn known(colour: &str, fate: &str) -> Value {
    json!({"context": format!("to-{colour}"), "status": "known", "pods": [{"workload": colour, "fate": fate}]})
}

fn contexts() -> Result<()> {
    let setup = Setup { control_planes: true, without_controllers: true, ..Setup::default() };
    let workspace = Workspace::with(Engine::Tofu, &setup)?;
    workspace.write("main.tf", include_str!("two_clusters.tf"))?;
    workspace.apply()?.ok()?;
    kit().runtime.block_on(workspace.sandbox.settle())?;
    let mut green_node = String::new();
    for cluster in workspace.sandbox.clusters() {
        let colour = if format!("{cluster:?}").contains("blue") { "blue" } else { "green" };
        let kubernetes = Kubernetes::new(workspace.sandbox.access(&cluster).context("no control plane")?)?;
        let node = pods::node_with(&kubernetes, "cloud.google.com/gke-nodepool=a")?;
        pods::run(&kubernetes, colour, &[&node], json!({"disk": "ssd"}))?;
        let kubeconfig = kubernetes.access.kubeconfig().replace("\"sandbox\"", &format!("to-{colour}"));
        workspace.write(format!("{colour}.yaml"), kubeconfig)?;
        green_node = if colour == "green" { node } else { green_node };
    }
    workspace.write("other", OTHER)?;
    workspace.serve_with(ProviderSet::Upstream);

    each_cluster_finds_its_context(&workspace)?;
    waivers_go_by_address_and_workload(&workspace)?;
    plans_are_taken_together(&workspace)?;
    taints_alone(&workspace, &green_node)?;
    ensure!(!workspace.dir().join("plugin-ran").exists(), "a context that no cluster has was contacted");

    // The current context is the only one that is tried when nothing matches.
    fits(&json!([{"status": "unknown"}]), &report(&workspace, &BOTH, 0)?["forecast"])?;
    ensure!(workspace.dir().join("plugin-ran").exists(), "the current context was not tried");
    Ok(())
}

fn each_cluster_finds_its_context(workspace: &Workspace) -> Result<()> {
    save_plan(workspace, &[r#"-var=tainted=["blue-a","green-a"]"#])?;
    let found = report(workspace, &BOTH, 0)?;
    fits(&json!([known("blue", "moves"), known("green", "stranded")]), &found["forecast"])?;

    let clean = fs::read_to_string(workspace.dir().join("green.yaml"))?;
    for (form, bytes) in saved_forms(&format!("---\n# Zürich\n{clean}")) {
        workspace.write("green.yaml", bytes)?;
        ensure!(report(workspace, &BOTH, 0)? == found, "{form} gives another result");
    }
    workspace.write("green.yaml", &clean)?;

    let not_blue = json!({"status": "unknown", "reason": {"<contains>": ["to-green", "is not for cluster blue"]}});
    let only_green = json!([not_blue, known("green", "stranded")]);
    fits(&only_green, &report(workspace, &[&BOTH[..], &["--context=to-green"]].concat(), 0)?["forecast"])?;
    workspace.write("arn:aws:green", &clean)?;
    fits(&only_green, &report(workspace, &["--kubeconfig=arn:aws:green"], 0)?["forecast"])?;

    workspace.write("no-current", clean.replace("current-context: to-green", ""))?;
    let no_context = json!({"status": "unknown", "reason": {"<contains>": ["no current one"]}});
    fits(
        &json!([known("green", "stranded"), no_context]),
        &report(workspace, &["--kubeconfig=no-current"], 0)?["forecast"],
    )?;

    let markdown = check(workspace, &[&[PLAN, "--format=markdown"], &BOTH[..]].concat(), 0)?.stdout;
    let [green, blue] = ["#### Cluster green", "#### Cluster blue"].map(|title| markdown.find(title));
    ensure!(green.is_some() && green < blue && markdown.matches("| workload |").count() == 2, "{markdown}");
    refuses(workspace, &["check", PLAN, "--kubeconfig=missing:gone"], &["missing", "cannot be read"])
}

fn waivers_go_by_address_and_workload(workspace: &Workspace) -> Result<()> {
    let run = |narrowing: &str, exit_code| {
        let waiver = format!("[[allow]]\ncode = \"forecast/stranded\"\nreason = \"Meant.\"\n{narrowing}\n");
        workspace.write("waivers.toml", format!("fail_on = [\"forecast/stranded\"]\n{waiver}"))?;
        report(workspace, &[&BOTH[..], &["--policy=waivers.toml"]].concat(), exit_code)
    };
    let allowed = json!({"allowed": [{"workloads": ["default/green"], "address": pool("green-a")}], "notices": []});
    fits(&allowed, &run("workload = \"default/green\"", 0)?)?;
    fits(&allowed, &run("workload = \"*/green\"\naddress = '*[\"green-a\"]'", 0)?)?;
    let idle = json!({"allowed": [], "notices": [{"<contains>": ["matches nothing"]}]});
    fits(&idle, &run("workload = \"default/blue\"", 1)?)?;
    fits(&idle, &run("address = '*[\"blue-a\"]'", 1)?)
}

/// Each of two pools could take the other's pod, if only one plan were applied.
fn plans_are_taken_together(workspace: &Workspace) -> Result<()> {
    for name in ["a", "b"] {
        save_plan(workspace, &[&format!("-var=tainted=[\"blue-{name}\"]")])?;
        fs::rename(workspace.dir().join(PLAN), workspace.dir().join(name))?;
    }
    // The plan of a configuration that holds only this pool.
    let mut alone: Value = serde_json::from_slice(&fs::read(workspace.dir().join("b"))?)?;
    alone["resource_changes"]
        .as_array_mut()
        .context("no changes")?
        .retain(|change| change["address"] == pool("blue-b"));
    workspace.write("pool-alone", alone.to_string())?;

    for second in ["b", "pool-alone"] {
        let run = check(workspace, &[&["a", second, "--format=json"], &BOTH[..]].concat(), 0)?;
        let found: Value = serde_json::from_str(&run.stdout)?;
        fits(&json!([known("blue", "stranded")]), &found["forecast"])?;
        fits(&json!([{"addresses": [pool("blue-a"), pool("blue-b")], "plans": ["a", second]}]), &found["forecast"])?;
        fits(&json!({"<contains>": [{"code": "forecast/stranded", "plan": "a"}]}), &found["findings"])?;
    }
    let current = check(workspace, &["pool-alone", "--kubeconfig=blue.yaml:green.yaml", "--format=json"], 0)?.stdout;
    fits(&json!({"forecast": [{"status": "known", "context": "to-blue"}]}), &serde_json::from_str(&current)?)
}

fn taints_alone(workspace: &Workspace, node: &str) -> Result<()> {
    let taints = Workspace::new(Engine::Tofu)?;
    taints.set_env("KUBE_CONFIG_PATH", &workspace.dir().join("green.yaml").to_string_lossy());
    taints.serve_with(ProviderSet::Upstream);
    let taint = "  taint {\n    key = \"a\"\n    value = \"b\"\n    effect = \"NoExecute\"\n  }\n";
    let metadata = format!("  metadata {{\n    name = \"{node}\"\n  }}\n");
    taints.write("main.tf", format!("resource \"kubernetes_node_taint\" \"one\" {{\n{metadata}{taint}}}\n"))?;
    save_plan(&taints, &[])?;
    workspace.write(PLAN, fs::read(taints.dir().join(PLAN))?)?;

    let forecast = |args: &[&str]| report(workspace, args, 0).map(|found| found["forecast"].clone());
    fits(&json!([known("green", "stranded")]), &forecast(&["--kubeconfig=green.yaml:blue.yaml"])?)?;
    let elsewhere = json!([{"status": "unknown", "reason": {"<contains>": ["has no such node"]}}]);
    fits(&elsewhere, &forecast(&["--kubeconfig=blue.yaml:green.yaml"])?)?;

    let naming = "[[context]]\naddress = \"kubernetes_node_taint.*\"\nname = \"to-green\"\n";
    let not_for_this_plan = "[[context]]\naddress = \"module.prod.*\"\nname = \"prod\"\n";
    workspace.write("named.toml", format!("{naming}{not_for_this_plan}"))?;
    let named = [&BOTH[..], &["--policy=named.toml"]].concat();
    fits(&json!([known("green", "stranded")]), &forecast(&named)?)?;
    workspace.write("named.toml", naming.replace("to-green", "to-gren"))?;
    refuses(workspace, &[&["check", PLAN], &named[..]].concat(), &["named.toml:1", "Did you mean \"to-green\"?"])
}
