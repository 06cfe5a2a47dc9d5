//! Claims and volumes.

use anyhow::Result;
use poolwright_sandbox::Method;
use poolwright_testkit::{Engine, Setup, Trial, Workspace, check, test};
use serde_json::{Value, json};

use crate::fixtures::eventually;

const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";
const VOLUMES: &str = "/api/v1/persistentvolumes";

pub(super) fn tests() -> [Trial; 1] {
    [test("sandbox::a_claim_binds_to_a_matching_volume", a_claim_binds_to_a_matching_volume)]
}

fn a_claim_binds_to_a_matching_volume() -> Result<()> {
    let workspace = Workspace::with(Engine::Tofu, &Setup { bare_control_plane: true, ..Setup::default() })?;
    let kubernetes = workspace.kubernetes()?;
    let modes = ["ReadWriteOnce"];
    let spec = json!({"accessModes": modes, "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}});
    kubernetes.call(Method::POST, VOLUMES, &json!({"metadata": {"name": "disk"}, "spec": spec}))?;
    for (name, size) in [("too-large", "2Gi"), ("fits", "1Gi")] {
        let spec = json!({"accessModes": modes, "resources": {"requests": {"storage": size}}});
        kubernetes.call(Method::POST, CLAIMS, &json!({"metadata": {"name": name}, "spec": spec}))?;
    }
    let (claim, volume) = (format!("{CLAIMS}/fits"), format!("{VOLUMES}/disk"));
    eventually("the claim is bound", || Ok(kubernetes.get(&claim)?["status"]["phase"] == "Bound"))?;
    check(&json!({"spec": {"volumeName": "disk"}}), &kubernetes.get(&claim)?)?;
    check(&json!({"status": {"phase": "Pending"}}), &kubernetes.get(&format!("{CLAIMS}/too-large"))?)?;

    // The API server puts a finalizer on each, which only a controller takes off.
    for path in [claim, volume] {
        kubernetes.call(Method::DELETE, &path, &Value::Null)?;
        eventually("it is gone", || Ok(kubernetes.get(&path)?.is_null()))?;
    }
    Ok(())
}
