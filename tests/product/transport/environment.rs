//! Provider blocks and environment variables, tested on the real binary.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use poolwright_testkit::sandbox::ACCESS_TOKEN;
use poolwright_testkit::{Context, Engine, Result, Trial, Workspace, ensure, test};
use serde_json::json;

pub(super) fn tests() -> impl IntoIterator<Item = Trial> {
    [
        test("transport::provider_blocks_take_new_settings_and_refuse_nonsense", provider_blocks),
        test("transport::the_fence_holds_a_managed_identity", fenced_identity),
        test("transport::the_google_library_leaves_look_ups_to_a_socks_proxy", google_through_socks),
        test("transport::every_client_trusts_the_roots_that_the_variables_name", named_roots),
        #[cfg(target_os = "linux")]
        test("transport::a_company_ca_keeps_the_folders_of_the_system", company_ca),
    ]
}

fn provider_blocks() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    let config = r#"
        variable "registrations" { default = null }
        variable "strategy" { default = null }
        provider "azurerm" {
          resource_provider_registrations = var.registrations
          features {
            persist_id_on_create_before_polling_for_completion                   = true
            skip_import_check_on_create_and_allow_overwriting_existing_resources = false
            servicebus { auto_delete_subscription_default_rule = true }
            enhanced_validation {
              preflight_enabled           = true
              preflight_location_fallback = "westeurope"
            }
          }
        }
        provider "google" {
          terraform_attribution_label_addition_strategy = var.strategy
          firebase_custom_endpoint                      = "https://firebase.invalid/"
          agent_registry_custom_endpoint                = "https://agents.invalid/"
        }
        data "azurerm_subscription" "current" {}
        data "google_project" "current" {}
    "#;
    workspace.write("main.tf", config)?;
    let run = workspace.plan()?.ok()?;
    ensure!(run.warnings().count() == 0, "{}", run.report());

    let refuses = |words: &[&str]| {
        let run = workspace.plan()?;
        let errors = format!("{:?}", Vec::from_iter(run.errors()));
        ensure!(words.iter().all(|words| errors.contains(words)), "{}", run.report());
        Ok(())
    };
    workspace.set_env("ARM_RESOURCE_PROVIDER_REGISTRATIONS", "nonsense");
    refuses(&["ARM_RESOURCE_PROVIDER_REGISTRATIONS must be one of core"])?;
    workspace.set_vars(&json!({"registrations": "nonsense", "strategy": "nonsense"}))?;
    refuses(&["valid for `resource_provider_registrations`", "valid for `terraform_attribution_label"])
}

fn fenced_identity() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    let variables = workspace.sandbox.environment();
    let (_, endpoint) = variables.iter().find(|(name, _)| name == "ARM_MSI_ENDPOINT").context("it is not fenced")?;
    let address = endpoint.strip_prefix("http://").filter(|it| it.starts_with("127.0.0.1:")).context("not loopback")?;
    workspace.write("main.tf", r#"data "azurerm_subscription" "current" {}"#)?;
    workspace.set_env("ARM_CLIENT_SECRET", "");
    workspace.set_env("ARM_USE_MSI", "true");
    let failure = workspace.plan().err().context("the fence saw no request")?.to_string();
    ensure!(failure.starts_with(&format!("the fence refused [\"GET {address} ")), "{failure}");
    Ok(())
}

fn google_through_socks() -> Result<()> {
    let proxy = TcpListener::bind("127.0.0.1:0")?;
    let workspace = Workspace::new(Engine::Tofu)?;
    workspace.set_env("HTTP_PROXY", &format!("socks5://{}", proxy.local_addr()?));
    // The proxy answers for the token service, whose name no name server knows.
    std::thread::spawn(move || {
        let mut stream = proxy.accept()?.0;
        for (length, answer) in [(3, &[5, 0][..]), (21, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])] {
            stream.read_exact(&mut vec![0; length])?;
            stream.write_all(answer)?;
        }
        BufReader::new(&stream).read_until(b'}', &mut Vec::new())?;
        let body = json!({"access_token": ACCESS_TOKEN, "expires_in": 3600, "token_type": "Bearer"}).to_string();
        write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len())
    });
    let login = json!({"type": "authorized_user", "client_id": "id", "client_secret": "s", "refresh_token": "r",
        "token_uri": "http://tokens.invalid/"});
    workspace.set_env("GOOGLE_OAUTH_ACCESS_TOKEN", "");
    workspace.set_env("GOOGLE_CREDENTIALS", &login.to_string());
    workspace.write("main.tf", r#"data "google_project" "current" {}"#)?;
    let run = workspace.plan()?.ok()?;
    ensure!(!run.requests.is_empty(), "the project was not read\n{}", run.report());
    Ok(())
}

/// The error for a missing file is our own, so it shows that the client did not leave the roots to the platform.
fn named_roots() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": workspace.sandbox.url()}}],
        "users": [{"name": "c", "user": {"token": "t"}}],
    });
    workspace.write("kubeconfig", kubeconfig.to_string())?;
    workspace.write("main.tf", r#"data "google_project" "current" {}"#)?;
    let status = || workspace.poolwright(&["status", "--kubeconfig", "kubeconfig"]);
    workspace.plan()?.ok()?;
    let report = status()?.report();
    ensure!(report.contains("the API server answered 501"), "{report}");

    workspace.set_env("SSL_CERT_FILE", "missing.pem");
    for report in [workspace.plan()?.report(), status()?.report()] {
        ensure!(report.contains("name no usable root certificate") && report.contains("missing.pem"), "{report}");
    }
    Ok(())
}

/// A test may add no root to the system's folders, so an exec plugin reports what the TLS library is told.
#[cfg(target_os = "linux")]
fn company_ca() -> Result<()> {
    ensure!(std::path::Path::new("/etc/ssl/certs").exists(), "this test needs the system's roots in /etc/ssl/certs");
    let workspace = Workspace::new(Engine::Tofu)?;
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh",
        "args": ["-c", "echo \"folders=$SSL_CERT_DIR\" >&2; exit 1"]});
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": workspace.sandbox.url()}}],
        "users": [{"name": "c", "user": {"exec": exec}}],
    });
    workspace.write("kubeconfig", kubeconfig.to_string())?;
    workspace.set_env("SSL_CERT_DIR", "");
    let run = workspace.poolwright(&["status", "--kubeconfig", "kubeconfig"])?;
    ensure!(run.report().contains("folders=/etc/ssl/certs"), "{}", run.report());
    Ok(())
}
