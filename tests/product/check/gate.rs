//! `--fail-on` and `poolwright.toml`, on plans that delete clusters and pools.

use std::fs;

use poolwright_testkit::{Engine, ProviderSet, Result, Trial, Workspace, check as fits, ensure, test};
use serde_json::{Value, json};

use super::{PLAN, check, refuses, report, save_plan, saved_forms};

const POLICY: &str = "poolwright.toml";
const CLUSTER: &str = "google_container_cluster.main";
const POOL_A: &str = "google_container_node_pool.ssd[\"a\"]";
const POOL_B: &str = "google_container_node_pool.ssd[\"b\"]";
const WAIVES_POOLS: &str = r#"fail_on = ["plan/deletion"]

[[allow]]
code = "plan/*"   # for the pools alone
address = "google_container_node_pool.*"
reason = "Zürich closes."
until = 2999-03-01
"#;

pub(super) fn tests() -> [Trial; 2] {
    [test("check::gate::a_destroy_plan", a_destroy_plan), test("check::gate::other_deletions", other_deletions)]
}

fn a_destroy_plan() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    workspace.serve_with(ProviderSet::Upstream);
    workspace.write("main.tf", include_str!("pools.tf"))?;
    workspace.apply()?.ok()?;
    save_plan(&workspace, &["-destroy"])?;
    notes_fail_only_when_asked(&workspace)?;
    waivers(&workspace)?;
    each_plan_has_its_own_policy(&workspace)?;
    mistakes(&workspace)
}

fn notes_fail_only_when_asked(workspace: &Workspace) -> Result<()> {
    let notes = |fails| {
        let note = |address| json!({"code": "plan/deletion", "severity": "note", "address": address, "fails": fails});
        json!({"summary": {"notes": 3, "fails": fails}, "findings": [note(CLUSTER), note(POOL_A), note(POOL_B)]})
    };
    fits(&notes(false), &report(workspace, &["--strict"], 0)?)?;
    for codes in ["plan/deletion", "aks/taint-system, PLAN/*", "*"] {
        fits(&notes(true), &report(workspace, &["--fail-on", codes], 1)?)?;
    }
    let idle = json!({"notices": [{"<contains>": ["none without `--kubeconfig`"]}]});
    fits(&idle, &report(workspace, &["--fail-on", "forecast/*"], 0)?)?;
    let text = check(workspace, &[PLAN, "--fail-on=forecast/*"], 0)?.stdout;
    ensure!(text.starts_with("Poolwright: inconclusive"), "{text}");
    refuses(workspace, &["check", PLAN, "--write=json=./plan.json"], &["would overwrite the plan"])?;

    let text = check(workspace, &[PLAN, "--fail-on=plan/deletion"], 1)?.stdout;
    ensure!(
        text.starts_with("Poolwright: failed with 3 notes. 3 changes checked, 1 cluster not forecast.\n"),
        "{text}"
    );
    ensure!(text.matches("deletes the pool").count() == 1 && text.contains("note[plan/deletion] (fails)"), "{text}");

    for (codes, near) in [
        ("plan/deleton", "plan/deletion?"),
        ("plan/delete", "plan/deletion?"),
        ("forcast/*", "forecast/*?"),
        ("plan", "plan/*?"),
        ("", ""),
    ] {
        refuses(workspace, &["check", PLAN, "--fail-on", codes], &["--fail-on", "there is no rule", near])?;
    }
    Ok(())
}

fn waivers(workspace: &Workspace) -> Result<()> {
    workspace.write(POLICY, WAIVES_POOLS)?;
    let found = report(workspace, &[], 1)?;
    let allowed = |address| json!({"address": address, "reason": "Zürich closes.", "until": "2999-03-01", "line": 15});
    let expected =
        json!({"findings": [{"address": CLUSTER}], "allowed": [allowed(POOL_A), allowed(POOL_B)], "notices": []});
    fits(&expected, &found)?;
    let quoted = WAIVES_POOLS.replace("2999-03-01", "\"2999-03-01\"");
    for (form, bytes) in saved_forms(WAIVES_POOLS).into_iter().chain([("a quoted day", quoted.into())]) {
        workspace.write(POLICY, bytes)?;
        ensure!(report(workspace, &[], 1)? == found, "{form} gives another result");
    }

    // A waiver still applies on its last day.
    let today = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now() + jiff::SignedDuration::from_mins(1)).date();
    let all = "[[allow]]\ncode = \"plan/deletion\"\nreason = \"All goes.\"\n";
    workspace.write("other.toml", format!("{all}until = {today}\n"))?;
    fits(&json!({"findings": []}), &report(workspace, &["--policy=other.toml", "--fail-on=*"], 0)?)?;

    let idle = "[[allow]]\ncode = \"plan/deletion\"\naddress = \"module.batch.*\"\nreason = \"Retired.\"\n";
    workspace.write(POLICY, format!("{}\n{idle}", WAIVES_POOLS.replace("2999", "2020")))?;
    let notices = json!([
        {"<contains>": ["poolwright.toml:3", "expired after 2020-03-01"]},
        {"<contains>": ["poolwright.toml:9", "matches nothing"]},
    ]);
    fits(&json!({"findings": {"<length>": 3}, "allowed": [], "notices": notices}), &report(workspace, &[], 1)?)?;
    for format in ["text", "markdown", "sarif"] {
        let shown = Value::from(check(workspace, &[PLAN, "--format", format], 1)?.stdout);
        fits(&json!({"<contains>": ["expired after", "matches nothing"]}), &shown)?;
    }
    workspace.remove(POLICY)
}

fn each_plan_has_its_own_policy(workspace: &Workspace) -> Result<()> {
    for folder in ["prod", "staging"] {
        for file in ["main.tf", PLAN] {
            workspace.write(format!("{folder}/{file}"), fs::read(workspace.dir().join(file))?)?;
        }
    }
    workspace.write("prod/poolwright.toml", WAIVES_POOLS)?;
    let run = check(workspace, &["prod/plan.json", "staging/plan.json", "./prod/plan.json", "--format=json"], 1)?;
    let staging = json!({"plan": "staging/plan.json", "file": "staging/main.tf", "fails": false});
    let prod = json!({"plan": "prod/plan.json", "file": "prod/main.tf", "fails": true});
    fits(
        &json!({"findings": [prod, staging, staging, staging], "policies": ["prod/poolwright.toml"]}),
        &serde_json::from_str(&run.stdout)?,
    )?;

    // The policy in a folder that holds only the plan, and no configuration, does not apply.
    workspace.write("saved/plan.json", fs::read(workspace.dir().join(PLAN))?)?;
    workspace.write("saved/poolwright.toml", "[[allow]]\ncode = \"*\"\nreason = \"Someone else's.\"\n")?;
    check(workspace, &["saved/plan.json", "--fail-on=plan/deletion"], 1).map(drop)
}

fn mistakes(workspace: &Workspace) -> Result<()> {
    for (right, wrong, words) in [
        ("fail_on", "fail-on", [":1:", "Did you mean `fail_on`?"]),
        ("\"plan/deletion\"", "\n  \"plan/delition\"", [":2:", "Did you mean plan/deletion?"]),
        ("[\"plan/deletion\"]", "\"plan/deletion\"", [":1:", "as a list"]),
        ("[[allow]]", "[[alow]]", [":3:", "Did you mean `allow`?"]),
        ("[[allow]]", "[allow]", [":3:", "double brackets"]),
        ("\"plan/*\"", "\"deletion\"", [":4:", "Did you mean plan/deletion?"]),
        ("address", "adress", [":5:", "Did you mean `address`?"]),
        ("address", "workload", [":5:", "not about a workload"]),
        ("reason = \"Zürich closes.\"", "", [":3:", "missing key `reason`"]),
        ("Zürich closes.", " ", [":6:", "`reason` is empty"]),
        ("\"Zürich closes.\"", "“Zürich closes.”", [":6:", "straight quotes"]),
        ("2999-03-01", "\"01/03/2999\"", [":7:", "such as 2027-03-01"]),
        ("until = 2999-03-01", "fail_on = []", [":7:", "above the first table"]),
    ] {
        workspace.write(POLICY, WAIVES_POOLS.replace(right, wrong))?;
        refuses(workspace, &["check", PLAN], &[&format!("{POLICY}{}", words[0]), words[1]])?;
    }
    refuses(workspace, &["check", PLAN, "--policy=none.toml"], &["none.toml cannot be read"])
}

fn other_deletions() -> Result<()> {
    let config = |pools: &str, resources: &str| {
        let block = |name| format!("  node_pool {{\n    name = \"{name}\"\n    node_count = 1\n  }}\n");
        let pools: String = pools.split(' ').map(block).collect();
        format!(
            "resource \"google_container_cluster\" \"main\" {{\n  name = \"main\"\n  \
             location = \"us-central1-a\"\n{pools}}}\n{resources}"
        )
    };
    let pool = |name: &str, policy: &str| {
        format!(
            "resource \"google_container_node_pool\" \"{name}\" {{\n  name = \"{name}\"\n  node_count = 1\n  \
             cluster = google_container_cluster.main.id\n  deletion_policy = \"{policy}\"\n}}\n"
        )
    };
    let workspace = Workspace::new(Engine::Terraform)?;
    workspace.write("main.tf", config("a b", &(pool("kept", "ABANDON") + &pool("gone", "DELETE"))))?;
    workspace.apply()?.ok()?;
    workspace.write("main.tf", config("a", ""))?;
    save_plan(&workspace, &[])?;

    let gone = "google_container_node_pool.gone";
    let findings = json!([
        {"code": "plan/deletion", "address": CLUSTER, "message": {"<contains>": ["deletes pool b"]}},
        {"code": "plan/deletion", "address": gone, "message": {"<contains>": ["`moved` block"]}},
    ]);
    fits(&json!({"findings": findings, "forecast": [{"addresses": [CLUSTER, gone]}]}), &report(&workspace, &[], 0)?)
}
