//! EKS node groups, with the clusters and launch templates that stay with hashicorp/aws.

use std::collections::BTreeSet;
use std::fs;

use poolwright_testkit::sandbox::Method;
use poolwright_testkit::{Context, Engine, Result, Run, Setup, Trial, Workspace, check as fits, ensure, test};
use serde_json::{Value, json};

use super::{KUBECONFIG, PLAN, pods, report, save_plan};

const TEMPLATE: &str = "lt-0123456789abcdef0";
const WEB: &str = "aws_eks_node_group.web";

pub(super) fn tests() -> [Trial; 3] {
    [
        test("check::eks::upstreams_plan", upstreams_plan),
        test("check::eks::our_plans", our_plans),
        test("check::eks::the_provider_asks_aws", the_provider_asks_aws),
    ]
}

fn call(workspace: &Workspace, target: &str, body: Value) -> Result<()> {
    let reply = workspace.sandbox.call(Method::POST, target, body);
    ensure!(reply.is_success(), "{target}: {}", reply.body);
    Ok(())
}

fn running(control_planes: bool) -> Result<Workspace> {
    let eks_clusters = vec!["main".to_owned()];
    let setup = Setup { control_planes, without_controllers: true, eks_clusters, ..Setup::default() };
    let workspace = Workspace::with(Engine::Tofu, &setup)?;
    let data = json!({"InstanceType": "m5.large"});
    let template = json!({"LaunchTemplateName": "web", "LaunchTemplateId": TEMPLATE, "LaunchTemplateData": data});
    call(&workspace, "/ec2/CreateLaunchTemplate", template)?;
    workspace.write("main.tf", include_str!("running.tf"))?;
    workspace.apply()?.ok()?;
    Ok(workspace)
}

/// Puts a pod on `web`, with a budget that lets none go. Returns a kubeconfig with no current context.
fn run_checkout(workspace: &Workspace) -> Result<String> {
    let kubernetes = workspace.kubernetes()?;
    let node = pods::node_with(&kubernetes, "eks.amazonaws.com/nodegroup=web")?;
    pods::run(&kubernetes, "checkout", &[&node], json!({"disk": "ssd"}))?;
    pods::protect(&kubernetes, "checkout")?;
    let kubeconfig = kubernetes.access.kubeconfig();
    Ok(kubeconfig.lines().filter(|line| !line.starts_with("current-context")).map(|it| format!("{it}\n")).collect())
}

/// Expects exactly these findings, each given as its address, severity and code.
fn finds(report: &Value, expected: &[&str]) -> Result<()> {
    let line = |it: &Value| ["address", "severity", "code"].map(|key| it[key].as_str().unwrap_or_default()).join(" ");
    let lines = report["findings"].as_array().into_iter().flatten().map(line);
    let found = BTreeSet::from_iter(lines.map(|line| line.replace("aws_eks_node_group.", "")));
    ensure!(found.iter().eq(BTreeSet::from_iter(expected)), "{found:#?}\n{report:#}");
    Ok(())
}

fn upstreams_plan() -> Result<()> {
    let workspace = running(true)?;
    workspace.write("kubeconfig", run_checkout(&workspace)?)?;
    workspace.write("main.tf", include_str!("mistakes.tf"))?;
    workspace.write("module/main.tf", include_str!("module/main.tf"))?;
    save_plan(&workspace, &[])?;

    let all = report(&workspace, &KUBECONFIG, 1)?;
    let expected = [
        "aws_eks_cluster.main warning eks/cluster-upgrade-skew",
        "batch error eks/min-above-desired",
        "careless error eks/ami-al2-retired",
        "careless error eks/ami-architecture",
        "careless error eks/desired-above-max",
        "careless error eks/label-kubelet",
        "careless error eks/min-above-max",
        "either warning eks/template-instance-type",
        "module.group[\"custom\"].this[0] warning eks/custom-ami-version",
        "old error eks/template-immutable",
        "ours error eks/role-trust",
        "ours error eks/template-instance-type",
        "ours warning eks/subnet-public-ip",
        "web error eks/template-instance-profile",
        "web note forecast/outage",
        "web warning forecast/budget-broken",
    ];
    finds(&all, &expected)?;
    ensure!(all.to_string().contains("The template is taken to be aws_launch_template.typed."), "{all:#}");
    // The template's version is not known, so the node is replaced, by one of the template's type.
    let pods = json!([{"name": "checkout-0", "fate": "moves"}]);
    fits(&json!({"undecided": [], "forecast": [{"context": "sandbox", "status": "known", "pods": pods}]}), &all)?;

    let plan: Value = serde_json::from_slice(&fs::read(workspace.dir().join(PLAN))?)?;
    let only = |start: &str| {
        let mut part = plan.clone();
        let changes = part["resource_changes"].as_array_mut().context("the plan has no changes")?;
        changes.retain(|it| it["address"].as_str().is_some_and(|address| address.starts_with(start)));
        Result::<Value>::Ok(part)
    };
    // With no other new template, the link is certain.
    workspace.write(PLAN, only("module.group[\"custom\"]")?.to_string())?;
    finds(&report(&workspace, &[], 1)?, &["module.group[\"custom\"].this[0] error eks/custom-ami-version"])?;

    let mut cluster_alone = only("aws_eks_cluster")?;
    cluster_alone["resource_changes"][0]["change"]["actions"] = json!(["delete", "create"]);
    workspace.write(PLAN, cluster_alone.to_string())?;
    fits(&json!({"summary": {"changes": 0}, "findings": []}), &report(&workspace, &["--strict"], 0)?)
}

fn our_plans() -> Result<()> {
    let workspace = running(true)?;
    let kubeconfig = run_checkout(&workspace)?;
    let name_it = |name: &str| workspace.write("kubeconfig", kubeconfig.replace("\"sandbox\"", &format!("{name:?}")));
    let checked = |args: &[&str]| save_plan(&workspace, args).and_then(|()| report(&workspace, &KUBECONFIG, 0));
    name_it("arn:aws:eks:us-east-1:111122223333:cluster/main")?;

    // Poolwright raises the count to fit.
    let raised = checked(&["-var=least=2"])?;
    fits(&json!({"summary": {"changes": 1}, "findings": [], "undecided": []}), &raised)?;
    let rotated = checked(&["-var=disk=50"])?;
    fits(&json!({"findings": [], "undecided": [], "forecast": [{"status": "known", "pods": []}]}), &rotated)?;

    let budgets = |effect| json!([{"addresses": [WEB], "status": "known", "budgets": [{"effect": effect}]}]);
    fits(&budgets("blocks"), &checked(&["-replace", WEB])?["forecast"])?;
    fits(&budgets("broken"), &checked(&["-var=nodes=0"])?["forecast"])?;

    name_it("arn:aws:eks:us-east-1:444455556666:cluster/main")?;
    finds(&report(&workspace, &KUBECONFIG, 0)?, &["web warning forecast/unknown"])
}

fn the_provider_asks_aws() -> Result<()> {
    let workspace = running(false)?;
    let original = include_str!("running.tf");
    let plan = |from: &str, to: &str| {
        workspace.write("main.tf", original.replacen(from, to, 1))?;
        workspace.plan()
    };
    let says = |run: Run, expected: &[&str]| {
        let codes = run.diagnostics.iter().filter_map(|it| Some((&it.severity, it.summary.split_once("(eks/")?.1)));
        let found = Vec::from_iter(codes.map(|(severity, code)| format!("{severity} {}", code.trim_end_matches(')'))));
        ensure!(found == expected, "{}", run.report());
        Ok(())
    };
    let data = json!({"ImageId": "ami-0123456789abcdef0"});
    let version = json!({"LaunchTemplateName": "web", "SourceVersion": "1", "LaunchTemplateData": data});
    call(&workspace, "/ec2/CreateLaunchTemplateVersion", version)?;

    says(plan("version = \"1\"", "version = \"2\"")?, &["error custom-ami-switch"])?;
    says(plan("version = \"1\"", "version = \"$Latest\"")?, &["warning custom-ami-switch"])?;
    says(plan("version = \"1\"", "version = \"$Default\"")?, &[])?;
    let typed = "node_group_name = \"other\"\ninstance_types = [\"m5.large\"]";
    says(plan("node_group_name = \"web\"", typed)?, &["error template-instance-type"])?;

    let labelled = plan("\"ssd\"", "\"nvme\"")?;
    let asked = Vec::from_iter(labelled.requests.iter().map(|it| &it.path).filter(|path| path.starts_with("/ec2/")));
    ensure!(asked.is_empty(), "a new label needs nothing of EC2: {asked:?}");

    for number in 3..30 {
        let scaling = json!({"minSize": 0, "desiredSize": 0, "maxSize": 1});
        let group = json!({
            "nodegroupName": format!("g{number}"), "nodeRole": "arn:aws:iam::111122223333:role/node",
            "subnets": ["subnet-0a"], "scalingConfig": scaling,
        });
        call(&workspace, "/clusters/main/node-groups", group)?;
    }
    says(plan("default = 20", "default = 50")?, &["warning group-quota"])?;
    says(plan("_group\" \"batch\"", "_group\" \"renamed\"")?, &["warning name-taken"])
}
