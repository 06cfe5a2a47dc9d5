//! `poolwright sandbox --limits`, and the format as the manual gives it.

use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use poolwright_testkit::{Trial, kit, test};
use serde_json::{Value, json};

pub(super) fn tests() -> [Trial; 2] {
    [
        test("sandbox::limits_come_from_a_file", limits_come_from_a_file),
        test("sandbox::limits_that_make_no_sense_are_named", limits_that_make_no_sense_are_named),
    ]
}

/// Runs `script` in a sandbox whose limits file has this text. With None, the file is missing.
fn run(text: Option<&str>, script: &str) -> Result<Output> {
    let dir = tempfile::tempdir()?;
    text.map(|text| std::fs::write(dir.path().join("limits.toml"), text)).transpose()?;
    let arguments = ["sandbox", "--limits", "limits.toml", "--", "sh", "-c", script];
    Ok(Command::new(&kit().binary).current_dir(dir.path()).args(arguments).output()?)
}

fn limits_come_from_a_file() -> Result<()> {
    let manual = include_str!("../../../docs/sandbox.md");
    let example = manual.split("```toml\n").nth(1).and_then(|rest| rest.split("```").next()).context("no example")?;
    let script = r#"curl -sS --noproxy 127.0.0.1 --cacert "$SSL_CERT_FILE" \
        -H "Authorization: Bearer $GOOGLE_OAUTH_ACCESS_TOKEN" \
        "${GOOGLE_COMPUTE_CUSTOM_ENDPOINT}projects/$GOOGLE_PROJECT/regions/europe-west4""#;
    let output = run(Some(&format!("\u{feff}{}", example.replace('\n', "\r\n"))), script)?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let region: Value = serde_json::from_slice(&output.stdout)?;
    ensure!(region["quotas"][0] == json!({"metric": "N2_CPUS", "limit": 24.0, "usage": 8.0}), "{region}");
    Ok(())
}

fn limits_that_make_no_sense_are_named() -> Result<()> {
    for (text, words) in [
        (None, "cannot read limits.toml"),
        (Some("[azure"), "limits.toml, line 1"),
        (Some("[azure]\nquota = 1"), "line 2: unknown field `quota`"),
        (Some("[azure.quotas]\ncores = -1"), "azure.quotas.cores"),
        (Some("[google.quotas]\nCPUS = { limit = 1, used = -1 }"), "google.quotas.CPUS.used"),
        (Some("[azure.sizes.S]\nfamily = 'f'\nvcpus = 2\nmemory_gb = nan"), "azure.sizes.S.memory_gb"),
        (Some("[google.machine_types.m]\ncpus = 2"), "missing field `memory_mb`"),
        (Some("forbidden = [\n'compute.all',\n]"), "`forbidden` cannot hold \"compute.all\""),
    ] {
        let output = run(text, "echo ran")?;
        let error = String::from_utf8(output.stderr)?;
        ensure!(
            output.status.code() == Some(2) && output.stdout.is_empty() && error.contains(words),
            "{words}: {error}"
        );
    }
    Ok(())
}
