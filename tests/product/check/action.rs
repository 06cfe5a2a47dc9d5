//! `action.yml`: that it passes actionlint, and what its script does.

use std::fs;
use std::path::Path;

use poolwright_testkit::{Context, Engine, ProviderSet, Result, Trial, Workspace, check as fits, ensure, kit, test};
use serde_json::{Map, Value, json};

use super::{PLAN, save_plan};
use crate::repository;

pub(super) fn tests() -> [Trial; 2] {
    [test("check::action::passes_actionlint", lint), test("check::action::writes_its_reports", writes_its_reports)]
}

fn action() -> Result<(String, Value)> {
    let text = fs::read_to_string(repository().join("action.yml"))?;
    let parsed = serde_saphyr::from_str(&text)?;
    Ok((text, parsed))
}

/// actionlint reads an action's inputs only through a workflow that uses it, and its steps only as a workflow's own.
fn lint() -> Result<()> {
    let (workspace, (text, action)) = (Workspace::new(Engine::Tofu)?, action()?);
    workspace.write("action.yml", text)?;
    workspace.write(".git/HEAD", "")?;
    for workflow in [".github/workflows/ci.yml", ".github/workflows/release.yml"] {
        workspace.write(workflow, fs::read(repository().join(workflow))?)?;
    }

    let manual = fs::read_to_string(repository().join("docs/check.md"))?;
    let example = manual.split("```yaml\n").nth(1).and_then(|rest| rest.split("```").next()).context("no example")?;
    ensure!(example.contains("uses: OWNER/poolwright@COMMIT\n"), "{example}");
    workspace
        .write(".github/workflows/manual.yml", example.replace("uses: OWNER/poolwright@COMMIT\n", "uses: ./\n"))?;

    let inputs = action["inputs"].as_object().context("no inputs")?.keys();
    let inputs: Map<_, _> = inputs.map(|name| (name.clone(), json!({"type": "string"}))).collect();
    let outputs = json!({"markdown-file": action["outputs"]["markdown-file"]["value"]});
    let job = json!({"runs-on": "ubuntu-24.04", "outputs": outputs, "steps": action["runs"]["steps"]});
    let steps = json!({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}});
    workspace.write(".github/workflows/steps.yml", format!("{steps:#}"))?;

    let actionlint = || workspace.command(&kit().program("actionlint")).output();
    let clean = actionlint()?;
    ensure!(clean.status.success(), "{}{}", String::from_utf8(clean.stdout)?, String::from_utf8(clean.stderr)?);
    workspace.write(".github/workflows/steps.yml", format!("{steps:#}").replace("inputs.dir", "inputs.folder"))?;
    ensure!(!actionlint()?.status.success(), "actionlint does not read the steps");
    Ok(())
}

/// Runs the last step as a runner would, and gives its exit code and the job's summary.
fn run_step(workspace: &Workspace, inputs: Value) -> Result<(Option<i32>, String)> {
    let action = action()?.1;
    let step = &action["runs"]["steps"][1];
    let mut command = workspace.command(Path::new("bash"));
    command.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"].as_str().context("no script")?]);
    for (variable, expression) in step["env"].as_object().context("no variables")? {
        let name = expression.as_str().unwrap_or_default().trim_start_matches("${{ inputs.").trim_end_matches(" }}");
        command.env(variable, inputs[name].as_str().or(action["inputs"][name]["default"].as_str()).unwrap_or_default());
    }
    let path = format!("{}:{}", kit().binary.parent().context("no folder")?.display(), std::env::var("PATH")?);
    command.env("PATH", path).env("RUNNER_TEMP", workspace.dir());
    command.env("GITHUB_STEP_SUMMARY", "summary.md").env("GITHUB_OUTPUT", "outputs");
    workspace.write("summary.md", "")?;
    Ok((command.output()?.status.code(), fs::read_to_string(workspace.dir().join("summary.md"))?))
}

fn writes_its_reports() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    workspace.serve_with(ProviderSet::OldUpstream);
    workspace.write("main.tf", include_str!("former_names.tf"))?;
    save_plan(&workspace, &[])?;
    let plan = fs::read(workspace.dir().join(PLAN))?;
    workspace.write("my plans/a.json", &plan)?;
    workspace.write("my plans/b $(touch run).json", &plan)?;

    let inputs = json!({"plans": "plan.json\nmy plans/*.json\n", "sarif-file": "found it.sarif", "strict": "true"});
    let (code, summary) = run_step(&workspace, inputs)?;
    ensure!(code == Some(1) && summary.starts_with("### Poolwright: failed with 6 errors\n"), "{code:?} {summary}");
    let sarif: Value = serde_json::from_slice(&fs::read(workspace.dir().join("found it.sarif"))?)?;
    fits(&json!({"runs": [{"results": {"<length>": 6}}]}), &sarif)?;
    ensure!(!workspace.dir().join("run").exists(), "a file's name was run");

    workspace.write("waivers.toml", "[[allow]]\ncode = \"aks/*\"\nreason = \"Known.\"\n")?;
    let (code, summary) =
        run_step(&workspace, json!({"policy": "waivers.toml", "fail-on": "plan/*,\nforecast/lost\n", "dir": "."}))?;
    ensure!(code == Some(0) && summary.contains("2 findings allowed"), "{code:?} {summary}");

    for inputs in [json!({"plans": "none/*.json"}), json!({"kubeconfig": ""}), json!({"sarif-file": "none/found"})] {
        let (code, summary) = run_step(&workspace, inputs)?;
        ensure!(code == Some(2) && summary.contains("were not checked"), "{code:?} {summary}");
    }
    Ok(())
}
