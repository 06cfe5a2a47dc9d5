//! EKS's Nodes, its drains and its token, with a real control plane.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use poolwright_sandbox::{AWS_ACCESS_KEY_ID, AWS_REGION, AWS_SECRET_ACCESS_KEY, Access, Method};
use poolwright_testkit::{Engine, Kubernetes, Setup, Trial, Workspace, check, test};
use serde_json::{Value, json};

use crate::fixtures::{Kube, call, change, eventually, settle};

const CLUSTER: &str = "/clusters/main";
const WEB: &str = "/clusters/main/node-groups/web";
const IN_WEB: &str = "eks.amazonaws.com/nodegroup=web";

pub(super) fn tests() -> [Trial; 3] {
    [
        test("sandbox::eks_takes_a_presigned_token", takes_a_presigned_token),
        test("sandbox::eks_honours_budgets_only_in_an_upgrade", honours_budgets_only_in_an_upgrade),
        test("sandbox::eks_nodes_follow_their_group", nodes_follow_their_group),
    ]
}

/// An EKS cluster whose group `web` has one node, and may have three.
fn eks(setup: Setup) -> Result<(Workspace, Kube)> {
    let setup = Setup { control_planes: true, eks_clusters: vec!["main".into()], ..setup };
    let workspace = Workspace::with(Engine::Tofu, &setup)?;
    let group = json!({
        "nodegroupName": "web", "nodeRole": "arn:aws:iam::111122223333:role/node", "version": "1.31",
        "subnets": ["subnet-0a", "subnet-0b"], "scalingConfig": {"minSize": 0, "desiredSize": 1, "maxSize": 3},
    });
    change(&workspace, Method::POST, &format!("{CLUSTER}/node-groups"), group)?;
    let kube = Kube(workspace.kubernetes()?);
    Ok((workspace, kube))
}

/// A presigned token for `cluster`, signed `age` seconds ago.
fn token(cluster: &str, age: u64) -> Result<String> {
    let url = "https://sts.us-east-1.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15";
    let mut settings = SigningSettings::default();
    (settings.signature_location, settings.expires_in) =
        (SignatureLocation::QueryParams, Some(Duration::from_secs(60)));
    let identity = Credentials::new(AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, None, None, "test").into();
    let params = SigningParams::builder().identity(&identity).region(AWS_REGION).name("sts").settings(settings);
    let params = params.time(SystemTime::now() - Duration::from_secs(age)).build()?.into();
    let signable = SignableRequest::new("GET", url, [("x-k8s-aws-id", cluster)].into_iter(), SignableBody::Bytes(&[]))?;
    let mut request = http::Request::get(url).body(())?;
    sign(signable, &params)?.into_parts().0.apply_to_request_http1x(&mut request);
    Ok(format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(request.uri().to_string())))
}

fn takes_a_presigned_token() -> Result<()> {
    let (workspace, kube) = eks(Setup { without_controllers: true, ..Setup::default() })?;
    let access = workspace.client_access()?;
    check(&json!({"endpoint": access.url()}), &workspace.sandbox.get(CLUSTER).context("no cluster")?)?;
    let list = |token: String| Kubernetes::new(Access { token, ..access.clone() })?.get("/api/v1/nodes");
    let is_refused = |token, status: &str| list(token).is_err_and(|error| error.to_string().contains(status));

    check(&json!({"items": {"<length>": 1}}), &list(token("main", 0)?)?)?;
    ensure!(is_refused(token("other", 0)?, "gave 401") && is_refused(token("main", 901)?, "gave 401"));
    kube.0.limit_client_to(json!([]))?;
    ensure!(is_refused(token("main", 100)?, "gave 403"), "the caller is not the client whose rights were taken");
    workspace.sandbox.edit(CLUSTER, |cluster| cluster["sandbox"]["refusesCallers"] = true.into())?;
    ensure!(is_refused(token("main", 200)?, "gave 401"));
    Ok(())
}

fn honours_budgets_only_in_an_upgrade() -> Result<()> {
    let (workspace, kube) = eks(Setup::default())?;
    kube.deploy("web", 1, json!({}))?;
    kube.guard("web", json!({"minAvailable": 1}), 1)?;
    let before = kube.node_names(IN_WEB)?;
    let upgrade = |force: bool| -> Result<Value> {
        let started = workspace.sandbox.call(Method::POST, &format!("{WEB}/update-version"), json!({"force": force}));
        let id = started.body["update"]["id"].as_str().context("the upgrade was refused")?;
        let target = format!("{CLUSTER}/updates/{id}?nodegroupName=web");
        let update = || workspace.sandbox.call(Method::GET, &target, Value::Null).body["update"].take();
        eventually("the upgrade ends", || Ok(update()["status"] != "InProgress"))?;
        Ok(update())
    };

    check(&json!({"status": "Failed", "errors": [{"errorCode": "PodEvictionFailure"}]}), &upgrade(false)?)?;
    check(&json!({"status": "ACTIVE", "version": "1.31"}), &workspace.sandbox.get(WEB).context("no group")?)?;
    ensure!(kube.node_names(IN_WEB)? == before && !kube.nodes(IN_WEB)?[0].spec.unschedulable, "it was not rolled back");
    check(&json!({"status": "Successful"}), &upgrade(true)?)?;
    let after = kube.node_names(IN_WEB)?;
    ensure!(after.len() == 1 && after != before && workspace.sandbox.pods_deleted_with_pools().is_empty());

    let resize = |size: u8| {
        let body = json!({"scalingConfig": {"desiredSize": size}});
        change(&workspace, Method::POST, &format!("{WEB}/update-config"), body)
    };
    kube.await_replicas("web", 1)?;
    resize(0)?;
    ensure!(kube.nodes(IN_WEB)?.is_empty() && workspace.sandbox.pods_deleted_with_pools().len() == 1);
    resize(1)?;
    kube.await_replicas("web", 1)?;
    change(&workspace, Method::DELETE, WEB, Value::Null)?;
    ensure!(workspace.sandbox.get(WEB).is_none() && workspace.sandbox.pods_deleted_with_pools().len() == 2);
    Ok(())
}

fn nodes_follow_their_group() -> Result<()> {
    let (workspace, kube) = eks(Setup { autoscaler: true, ..Setup::default() })?;
    let first = kube.node_names(IN_WEB)?;
    let differences = json!({
        "labels": {"addOrUpdateLabels": {"team": "shop"}},
        "taints": {"addOrUpdateTaints": [{"key": "a", "effect": "PREFER_NO_SCHEDULE"}]},
    });
    call(&workspace, Method::POST, &format!("{WEB}/update-config"), differences)?;
    settle(&workspace)?;
    ensure!(kube.node_names("team=shop")? == first && kube.nodes(IN_WEB)?[0].spec.taints.len() == 1);

    let desired = || workspace.sandbox.get(WEB).map(|mut group| group["scalingConfig"]["desiredSize"].take());
    kube.run_pod("zonal", json!({}), json!({"nodeSelector": {"topology.kubernetes.io/zone": "us-east-1b"}}))?;
    kube.await_ready("zonal")?;
    ensure!(desired() == Some(2.into()));
    workspace.sandbox.set_conditions(|conditions| conditions.scale_down_after = Duration::from_millis(500));
    eventually("the empty node goes", || Ok(desired() == Some(1.into()) && kube.nodes(IN_WEB)?.len() == 1))?;
    ensure!(kube.pod("zonal")?.is_ready() && kube.node_names(IN_WEB)? != first);
    Ok(())
}
