//! `poolwright forecast`, on a cluster that is in no cloud.

use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{Engine, Kubernetes, Result, Setup, Trial, Workspace, check as fits, ensure, test};
use serde_json::{Value, json};

use super::{pods, refuses};

pub(super) fn tests() -> [Trial; 1] {
    [test("check::forecast_with_no_plan", with_no_plan)]
}

fn add_node(kubernetes: &Kubernetes, name: &str, labels: Value) -> Result<()> {
    let room = json!({"cpu": "4", "memory": "16Gi", "pods": "110"});
    let status = json!({"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]});
    kubernetes.call(
        Method::POST,
        "/api/v1/nodes",
        &json!({"metadata": {"name": name, "labels": labels}, "status": status}),
    )?;
    kubernetes.call(Method::PATCH, &format!("/api/v1/nodes/{name}"), &json!({"spec": {"taints": null}})).map(drop)
}

fn run(workspace: &Workspace, args: &[&str], exit_code: i32) -> Result<String> {
    let run = workspace.poolwright(&[&["forecast"], args].concat())?;
    ensure!(run.code == Some(exit_code), "{args:?}\n{}", run.report());
    Ok(run.stdout)
}

fn report(workspace: &Workspace, args: &[&str], exit_code: i32) -> Result<Value> {
    Ok(serde_json::from_str(&run(workspace, &[args, &["--format=json"]].concat(), exit_code)?)?)
}

fn with_no_plan() -> Result<()> {
    let setup = Setup { bare_control_plane: true, without_controllers: true, ..Setup::default() };
    let workspace = Workspace::with(Engine::Tofu, &setup)?;
    let kubernetes = workspace.kubernetes()?;
    add_node(&kubernetes, "node-1", json!({"disk": "ssd"}))?;
    add_node(&kubernetes, "node-2", json!({"disk": "hdd"}))?;
    add_node(&kubernetes, "node-3", json!({}))?;
    pods::run(&kubernetes, "db", &["node-1"], json!({"disk": "ssd"}))?;
    pods::protect(&kubernetes, "db")?;
    pods::run(&kubernetes, "report", &["node-1"], json!({}))?;
    pods::run(&kubernetes, "api", &["node-1", "node-3"], json!({}))?;
    pods::run(&kubernetes, "web", &["node-1", "node-3"], json!({}))?;
    let nodes = || kubernetes.get("/api/v1/nodes").map(|list| list["items"].clone());
    let before = nodes()?;

    let drain = ["--node", "node-1", "--drain"];
    refuses(&workspace, &[&["forecast"], &drain[..]].concat(), &[".kube/config", "--kubeconfig"])?;
    workspace.write(".kube/config", kubernetes.access.kubeconfig().replace("sandbox", "staging"))?;
    workspace.set_env("HOME", &workspace.dir().to_string_lossy());
    let text = run(&workspace, &drain, 0)?;
    let readme = std::fs::read_to_string(crate::repository().join("README.md"))?;
    ensure!(readme.contains(&text), "the README does not show this:\n{text}");
    workspace.set_env("HOME", "/nowhere");
    workspace.set_env("KUBECONFIG", "missing:.kube/config");
    ensure!(
        run(&workspace, &["--selector", "disk in (ssd)", "--drain"], 0)? == text,
        "a selector gives another result"
    );

    gates(&workspace, &drain)?;
    taints(&workspace)?;
    for (args, words) in [
        (&["--node", "node-1", "nod-2", "--drain"][..], "no node \"nod-2\". Did you mean \"node-2\"?"),
        (&["--selector", "disk=nvme", "--drain"], "matches no node"),
        (&["--selector", "", "--drain"], "not a requirement"),
        (&["--node", "node-1", "--taint", "a=b"], "effect"),
        (&["--node", "node-1"], "--drain"),
        (&["--node", "node-1", "--drain", "--context", "prod"], "no context named \"prod\""),
    ] {
        refuses(&workspace, &[&["forecast"], args].concat(), &[words])?;
    }
    ensure!(nodes()? == before, "the Nodes were changed");

    let unreachable = kubernetes.access.kubeconfig().replace(&kubernetes.access.url(), "https://127.0.0.1:1");
    workspace.write(".kube/config", unreachable)?;
    let unknown = json!({"findings": [{"code": "forecast/unknown"}], "forecast": [{"status": "unknown"}]});
    fits(&unknown, &report(&workspace, &["-l", "disk", "--drain", "--fail-on=forecast/*"], 1)?)?;
    ensure!(run(&workspace, &drain, 0)?.starts_with("Poolwright: inconclusive"), "an unread cluster passes");
    Ok(())
}

fn gates(workspace: &Workspace, drain: &[&str]) -> Result<()> {
    let outage = json!({"code": "forecast/outage", "workloads": ["default/db", "default/report"]});
    let findings =
        json!([{"code": "forecast/stranded", "address": "node/node-1"}, {"code": "forecast/budget-blocks"}, outage]);
    let expected = json!({"format_version": 1, "findings": findings, "forecast": [{"addresses": ["node/node-1"]}]});
    fits(&expected, &report(workspace, &[drain, &["--strict"]].concat(), 1)?)?;

    let waiver =
        |workload| format!("[[allow]]\ncode = \"forecast/*\"\nworkload = \"{workload}\"\nreason = \"Idle.\"\n");
    workspace.write("poolwright.toml", format!("fail_on = [\"forecast/outage\"]\n{}", waiver("default/db")))?;
    let rest = json!({"findings": [{"workloads": ["default/report"], "fails": true}], "allowed": {"<length>": 3}});
    fits(&rest, &report(workspace, drain, 1)?)?;
    let text = run(workspace, drain, 1)?;
    ensure!(text.find("default/report: 1 of 1") < text.find("default/db: 1 of 1 stranded (allowed)"), "{text}");
    workspace.remove("poolwright.toml")
}

fn taints(workspace: &Workspace) -> Result<()> {
    let forecast = |taint| report(workspace, &["--node", "node/node-1,node-2", "--taint", taint], 0);
    let entry = json!({"addresses": ["node/node-1", "node/node-2"], "budgets": [{"name": "db", "effect": "broken"}]});
    fits(&json!({"forecast": [entry]}), &forecast("a=b:NoExecute")?)?;
    let findings = json!([{"code": "forecast/at-risk", "severity": "note"}]);
    fits(
        &json!({"findings": findings, "forecast": [{"pods": [{"name": "db-0", "fate": "at_risk"}]}]}),
        &forecast("a:NoSchedule")?,
    )?;
    fits(&json!({"findings": [], "forecast": [{"status": "known", "pods": []}]}), &forecast("a=b:PreferNoSchedule")?)
}
