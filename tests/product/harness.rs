//! Tests of the harness: the checks that it makes on every run do fail when they should.

use poolwright_testkit::{
    Context, Engine, ProviderSet, Result, Trial, Workspace, each_engine, ensure, test, tolerated_faults,
};

pub(crate) fn tests() -> impl IntoIterator<Item = Trial> {
    let fence = test("harness::a_request_to_the_fence_fails_the_test", request_to_the_fence);
    each_engine("harness::reads_what_the_engine_tolerates", reads_tolerated_faults).into_iter().chain([fence])
}

fn request_to_the_fence() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    let variables = workspace.sandbox.fence().environment();
    let (_, fence) = variables.iter().find(|(name, _)| name == "HTTP_PROXY").context("the fence sets no proxy")?;
    workspace.set_env("GOOGLE_RESOURCE_MANAGER_CUSTOM_ENDPOINT", &format!("{fence}/v1/"));
    workspace.write("main.tf", r#"data "google_project" "current" {}"#)?;
    let failure = workspace.plan().err().context("the harness let the run pass")?.to_string();
    ensure!(failure.starts_with("the fence refused"), "{failure}");
    Ok(())
}

/// Upstream turns nulls into zeros as it applies. The harness must reject the same log from our provider.
fn reads_tolerated_faults(engine: Engine) -> Result<()> {
    let workspace = Workspace::new(engine)?;
    workspace.serve_with(ProviderSet::OldUpstream);
    let cluster = r#"
        resource "google_container_cluster" "main" {
          name               = "main"
          location           = "europe-west1-b"
          initial_node_count = 1
        }"#;
    workspace.write("main.tf", cluster)?;
    let log = workspace.apply()?.ok()?.log;
    let faults = tolerated_faults(&log.replace("hashicorp/google", "terraform.local/poolwright/gke"));
    ensure!(
        faults.iter().any(|fault| fault.starts_with("an unexpected new value") && fault.contains("was null")),
        "{log}"
    );
    Ok(())
}
