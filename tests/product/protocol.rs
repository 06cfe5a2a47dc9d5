//! The binary as a plugin: installed, started, logging, and stopped.

use std::fs;
use std::os::unix::process::CommandExt;

use poolwright_testkit::sandbox::{ACCESS_TOKEN, CLIENT_SECRET};
use poolwright_testkit::{Context, Engine, Result, Setup, Trial, Workspace, each_engine, ensure, kit, test};

use crate::repository;

pub(crate) fn tests() -> impl IntoIterator<Item = Trial> {
    let by_hand = test("protocol::a_provider_started_by_hand_explains_itself", started_by_hand);
    [
        by_hand,
        test("protocol::prints_its_version_and_completions", version_and_completions),
        test("protocol::a_reader_that_stops_early_is_no_error", closed_pipe),
        test("protocol::a_trace_shows_our_requests_and_no_secret", trace),
    ]
    .into_iter()
    .chain(each_engine("protocol::an_install_is_found_unasked", installed))
    .chain(each_engine("protocol::a_large_value_goes_both_ways", large_value))
}

fn started_by_hand() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    let output = workspace.command(&kit().binary).arg0("terraform-provider-aks_v0.1.0").output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.code() == Some(2) && said.contains("poolwright --help"), "{said}");
    Ok(())
}

fn version_and_completions() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    let version = workspace.poolwright(&["--version"])?.ok()?.stdout;
    ensure!(version == format!("poolwright {}\n", env!("CARGO_PKG_VERSION")), "{version}");
    let script = workspace.poolwright(&["completions", "bash"])?.ok()?.stdout;
    ensure!(script.contains("complete -F") && script.contains("install"), "{script}");
    Ok(())
}

fn closed_pipe() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    workspace.write("main.tf", "resource \"kubernetes_node_taint\" \"t\" {}\n")?;
    for args in [&["completions", "bash"][..], &["rules"], &["install", "--dir", "mirror"], &["adopt"]] {
        let (reader, writer) = std::io::pipe()?;
        drop(reader);
        let output = workspace.command(&kit().binary).args(args).stdout(writer).output()?;
        ensure!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    }
    for (args, code) in [(&["rules", "absent"][..], 2), (&["sandbox", "--", "./absent"], 127)] {
        let (reader, writer) = std::io::pipe()?;
        drop(reader);
        let status = workspace.command(&kit().binary).args(args).stderr(writer).status()?;
        ensure!(status.code() == Some(code), "{args:?}: {status}");
    }
    Ok(())
}

/// No CLI configuration, no launcher script, and TLS: all as on a user's machine.
fn installed(engine: Engine) -> Result<()> {
    let workspace = Workspace::new(engine)?;
    workspace.copy_from(&repository().join("examples/gke-taints"))?;
    workspace.set_env("TF_CLI_CONFIG_FILE", "");
    workspace.set_env("TF_DISABLE_PLUGIN_TLS", "");
    let first = workspace.poolwright(&["install"])?.ok()?.stdout;
    ensure!(first.matches("Installed terraform.local/poolwright/").count() == 4, "{first}");
    let second = workspace.poolwright(&["install"])?.ok()?.stdout;
    ensure!(second.matches("Already have").count() == 4, "{second}");
    ensure!(workspace.apply()?.ok()?.actions.len() == 2, "expected a cluster and a pool");
    Ok(())
}

/// Three copies of this in one request are past gRPC's usual limit of 4 MB.
fn large_value(engine: Engine) -> Result<()> {
    let workspace = Workspace::new(engine)?;
    workspace.write("large", "x".repeat(2_000_000))?;
    let config = r#"
        resource "google_container_node_pool" "large" {
          name     = "large"
          cluster  = terraform_data.later.id
          location = "europe-west1-b"
          node_config { metadata = { script = file("large") } }
        }
        resource "terraform_data" "later" {}"#;
    workspace.write("main.tf", config)?;
    workspace.run(&["plan", "-json", "-out=plan"])?.ok()?;
    let plan = workspace.show("plan")?;
    let script = plan["resource_changes"][0]["change"]["after"]["node_config"][0]["metadata"]["script"].as_str();
    ensure!(script.map(str::len) == Some(2_000_000), "the value did not come back");
    Ok(())
}

/// All three providers sign in, and the AKS one reads a cluster's credentials and uses them for a forecast.
fn trace() -> Result<()> {
    const PRINCIPAL_SECRET: &str = "a-service-principal-secret";
    let workspace = Workspace::with(
        Engine::Terraform,
        &Setup { control_planes: true, without_controllers: true, ..Setup::default() },
    )?;
    let example = fs::read_to_string(repository().join("examples/node-taints/main.tf"))?;
    let principal = format!(
        "service_principal {{\nclient_id = \"5a4d0000-0000-4000-8000-0000000000aa\"\n\
         client_secret = {PRINCIPAL_SECRET:?}"
    );
    let config = example.replace("identity {\n    type = \"SystemAssigned\"", &principal);
    ensure!(config != example, "the example has changed");
    workspace.write("main.tf", config)?;
    let account = r#"
        resource "google_service_account" "nodes" {
          provider   = gke
          account_id = "pool-nodes"
        }"#;
    workspace.write("google.tf", account)?;
    workspace.write(
        "google_override.tf",
        r#"terraform {
        required_providers { gke = { source = "terraform.local/poolwright/gke" } }
    }"#,
    )?;
    workspace.set_env("TF_LOG_CORE", "");
    workspace.set_env("TF_LOG", "TRACE");

    let created = workspace.apply()?.ok()?;
    let state = workspace.state()?;
    let access = &state.get("azurerm_kubernetes_cluster.main").context("there is no cluster")?["kube_config"][0];
    let destroyed = workspace.destroy()?.ok()?;
    let said = [&created, &destroyed].map(|run| format!("{}{}{}", run.log, run.stdout, run.stderr)).concat();

    for provider in ["aks", "gke"] {
        let line = format!("[DEBUG] provider.terraform-provider-{provider}_v{}: GET ", env!("CARGO_PKG_VERSION"));
        ensure!(said.contains(&line), "the log has no line like {line:?}");
    }
    let requests = created.requests.iter().chain(&destroyed.requests);
    let tokens = requests.filter_map(|request| request.headers.get("authorization")?.strip_prefix("Bearer "));
    let credentials =
        ["client_key", "password"].map(|name| access[name].as_str()).into_iter().flatten().filter(|it| !it.is_empty());
    let mut secrets =
        [CLIENT_SECRET, ACCESS_TOKEN, PRINCIPAL_SECRET, "PRIVATE KEY"].into_iter().chain(tokens).chain(credentials);
    secrets.try_for_each(|secret| {
        ensure!(!said.contains(secret), "the log or a message shows {secret}");
        Ok(())
    })
}
