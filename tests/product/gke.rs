//! What the GKE provider does outside the steps of a scenario: generated configuration, and the metadata server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use poolwright_testkit::sandbox::{ACCESS_TOKEN, PROJECT};
use poolwright_testkit::{Action, Engine, Result, Trial, Workspace, each_engine, ensure, test};

const CONFIG: &str = r#"
resource "google_service_account" "nodes" {
  account_id = "pool-nodes"
}

resource "google_container_cluster" "main" {
  name               = "main"
  location           = "us-central1-a"
  initial_node_count = 1
  resource_labels    = { team = "ml" }
  maintenance_policy {
    daily_maintenance_window {
      start_time = "03:00"
    }
  }
}

resource "google_container_node_pool" "gpu" {
  name    = "gpu"
  cluster = google_container_cluster.main.id
  autoscaling {
    max_node_count = 3
  }
  node_config {
    machine_type = "n1-standard-4"
    labels       = { team = "ml" }
    taint        = [{ key = "team", value = "ml", effect = "NO_SCHEDULE" }]
    guest_accelerator {
      type  = "nvidia-tesla-t4"
      count = 1
    }
  }
}
"#;

const NOTHING: &str = r#"
terraform {
  required_providers {
    gke = { source = "terraform.local/poolwright/gke" }
  }
}

provider "gke" {}
"#;

pub(crate) fn tests() -> impl IntoIterator<Item = Trial> {
    let metadata = test("gke::signs_in_at_the_metadata_server", signs_in_at_the_metadata_server);
    each_engine("gke::imports_settle", imports_settle).into_iter().chain([metadata])
}

/// An import plans no changes, both with the original configuration and with a generated one.
fn imports_settle(engine: Engine) -> Result<()> {
    let workspace = Workspace::new(engine)?;
    workspace.write("main.tf", CONFIG)?;
    workspace.apply()?.ok()?;
    let imports = [
        ("google_service_account.nodes", format!("pool-nodes@{PROJECT}.iam.gserviceaccount.com")),
        ("google_container_cluster.main", "us-central1-a/main".to_owned()),
        ("google_container_node_pool.gpu", format!("{PROJECT}/us-central1-a/main/gpu")),
    ];
    let blocks: String =
        imports.iter().map(|(to, id)| format!("import {{\n  to = {to}\n  id = {id:?}\n}}\n")).collect();
    workspace.remove("terraform.tfstate")?;
    let only_imports = || {
        let run = workspace.plan()?.ok()?;
        let only_imports_planned =
            run.actions.len() == imports.len() && run.actions.values().all(|action| *action == Action::Import);
        ensure!(only_imports_planned, "the plan does more than import\n{}", run.report());
        Ok(())
    };
    workspace.write("imports.tf", &blocks)?;
    only_imports()?;

    workspace.write("main.tf", NOTHING)?;
    workspace.write("imports.tf", blocks.replace("}", "  provider = gke\n}"))?;
    workspace.run(&["plan", "-generate-config-out=generated.tf"])?.ok()?;
    only_imports()?;
    let run = workspace.apply()?.ok()?;
    ensure!(run.writes().next().is_none(), "an import wrote\n{}", run.report());
    workspace.expect_empty_plan()
}

fn signs_in_at_the_metadata_server() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let host = listener.local_addr()?.to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            let body = format!(r#"{{"access_token": "{ACCESS_TOKEN}", "expires_in": 3600, "token_type": "Bearer"}}"#);
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len()).ok();
        }
    });
    let workspace = Workspace::new(Engine::Tofu)?;
    workspace.write("main.tf", "data \"google_project\" \"current\" {}\n")?;
    workspace.set_env("GOOGLE_OAUTH_ACCESS_TOKEN", "");
    workspace.set_env("GCE_METADATA_HOST", &host);
    let run = workspace.plan()?.ok()?;
    ensure!(!run.requests.is_empty(), "the project was not read\n{}", run.report());
    Ok(())
}
