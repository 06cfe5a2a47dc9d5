//! Whole providers against the sandbox, in process and on a paused clock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use poolwright_model::{Applied, ApplyRequest, Diagnostic, PlanRequest, Provider, Stop, Stored, Value};
use poolwright_testkit::sandbox::{Effect, Exchange, Fault, Options, SUBSCRIPTION, Sandbox};
use poolwright_testkit::{Context, Result, Trial, ensure, test};
use serde_json::{Value as Json, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::chaos::clouds::{AKS, Cloud, GKE, InProcess};

const GROUP: &str = "azurerm_resource_group";

pub(super) fn tests() -> impl IntoIterator<Item = Trial> {
    [
        paused("ten_aks_operations_share_one_budget_of_polls", &AKS, ten_operations),
        paused("an_unknown_conflict_is_shown_after_minutes", &AKS, unknown_conflict),
        paused("a_blocked_delete_of_a_group_gives_its_reason", &AKS, blocked_group),
        paused("pools_on_one_subnet_wait_for_the_network", &AKS, one_subnet),
        paused("a_pool_that_fails_on_a_busy_network_is_sent_again", &AKS, busy_network),
        paused("a_federated_token_is_exchanged_at_configure", &AKS, early_exchange),
        paused("a_create_overwrites_only_if_the_features_say_so", &AKS, overwriting),
        paused("a_gke_cluster_is_waited_for_while_it_reconciles", &GKE, reconciling),
    ]
}

fn paused(name: &str, cloud: &'static Cloud, body: impl AsyncFn(Fixture) -> Result<()> + Send + 'static) -> Trial {
    test(&format!("transport::{name}"), move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build()?;
        runtime.block_on(async {
            let sandbox = Sandbox::start(Options { throttle: true, ..Options::default() }).await?;
            (cloud.prepare)(&sandbox)?;
            body(Fixture { cloud, sandbox }).await
        })
    })
}

struct Fixture {
    cloud: &'static Cloud,
    sandbox: Sandbox,
}

#[derive(Clone)]
struct Configured(Arc<dyn Provider>);

impl Fixture {
    fn provider(&self, mut block: Json) -> Result<Configured> {
        let variables = BTreeMap::from_iter(self.sandbox.environment());
        let provider = (self.cloud.provider)(Arc::new(InProcess(self.sandbox.router())), variables);
        block["forecast"] = false.into();
        let diagnostics = [provider.validate(&block.clone().into()), provider.configure(block.into())].concat();
        ensure!(diagnostics.is_empty(), "{diagnostics:?}");
        Ok(Configured(provider))
    }

    fn requests(&self, method: &str, path: &str) -> Vec<Exchange> {
        let is_wanted = |request: &Exchange| request.method == method && request.path.contains(path);
        self.sandbox.take_requests().into_iter().filter(is_wanted).collect()
    }
}

impl Configured {
    async fn apply(&self, type_name: &str, prior: Stored, config: Json) -> Result<Applied> {
        let resource = self.0.resources().into_iter().find(|it| it.type_name() == type_name).context("no such type")?;
        let (config, stop) = (Value::from(config), Stop::default());
        let plan = resource.plan(PlanRequest { prior: prior.clone(), config: config.clone() }, &stop).await;
        ensure!(!plan.diagnostics.iter().any(Diagnostic::is_error), "{:?}", plan.diagnostics);
        Ok(resource.apply(ApplyRequest { prior: prior.state, planned: plan.planned, config }, &stop).await)
    }

    async fn add_pool(&self, name: &str, subnet: Option<String>) -> Result<Applied> {
        let config = json!({"name": name, "kubernetes_cluster_id": (AKS.cluster_id)(), "vm_size": "Standard_D2s_v3",
            "node_count": 1, "vnet_subnet_id": subnet});
        self.apply(AKS.pool_type, Stored::default(), config).await
    }

    /// Creates `count` pools concurrently, and fails on any diagnostic.
    async fn add_pools(&self, prefix: &str, count: usize, subnet: Option<String>) -> Result<()> {
        let mut creates = JoinSet::new();
        for number in 0..count {
            let (provider, name, subnet) = (self.clone(), format!("{prefix}{number}"), subnet.clone());
            creates.spawn(async move { without_diagnostics(provider.add_pool(&name, subnet).await?) });
        }
        creates.join_all().await.into_iter().try_for_each(|outcome| outcome.map(drop))
    }
}

fn without_diagnostics(applied: Applied) -> Result<Stored> {
    ensure!(applied.diagnostics.is_empty(), "{:?}", applied.diagnostics);
    Ok(applied.stored)
}

fn expect_diagnostic(applied: &Applied, is_error: bool, words: &str) -> Result<()> {
    let matches =
        |it: &Diagnostic| it.is_error() == is_error && format!("{} {}", it.summary, it.detail).contains(words);
    ensure!(matches!(&applied.diagnostics[..], [only] if matches(only)), "{:?}", applied.diagnostics);
    Ok(())
}

fn subnet() -> Option<String> {
    let group = format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/g");
    Some(format!("{group}/providers/Microsoft.Network/virtualNetworks/n/subnets/s"))
}

async fn ten_operations(fixture: Fixture) -> Result<()> {
    let provider = fixture.provider(json!({}))?;
    for (seconds, noticed_by) in [(40, 47), (7, 10), (1, 2)] {
        fixture.sandbox.set_operation_time(Duration::from_secs(seconds));
        let started = Instant::now();
        provider.add_pools(&format!("s{seconds}n"), 10, None).await?;
        let (took, requests) = (started.elapsed(), fixture.sandbox.take_requests());
        let polls = requests.iter().filter(|request| request.path.contains("/operations/")).count();
        println!("10 operations of {seconds} s: {polls} polls, all noticed after {took:.1?}");
        ensure!((20..=120).contains(&polls) && took.as_secs() < noticed_by, "{polls} polls in {took:?}");
        ensure!(requests.iter().all(|request| request.status != Some(429)), "a request was throttled");
        sleep(Duration::from_secs(60)).await;
    }
    Ok(())
}

async fn unknown_conflict(fixture: Fixture) -> Result<()> {
    let provider = fixture.provider(json!({}))?;
    let conflict = Effect::Reply { status: 409, body: json!({"code": "Novel", "message": "Nobody has seen this."}) };
    fixture.sandbox.inject(Fault::new(conflict.clone()).on("PUT", "agentPools").times(5));
    without_diagnostics(provider.add_pool("passes", None).await?)?;

    fixture.sandbox.inject(Fault::new(conflict).on("PUT", "agentPools").times(1000));
    let started = Instant::now();
    expect_diagnostic(&provider.add_pool("lasts", None).await?, true, "409 Novel")?;
    ensure!((180..240).contains(&started.elapsed().as_secs()), "it took {:?}", started.elapsed());

    // Another operation is waited for, however long it takes.
    fixture.sandbox.clear_faults();
    fixture.sandbox.occupy(&(AKS.cluster_id)(), Duration::from_mins(8))?;
    without_diagnostics(provider.add_pool("waits", None).await?).map(drop)
}

async fn blocked_group(fixture: Fixture) -> Result<()> {
    let provider = fixture.provider(json!({}))?;
    let config = json!({"name": "other", "location": "westeurope"});
    let group = without_diagnostics(provider.apply(GROUP, Stored::default(), config).await?)?;
    fixture.sandbox.inject(Fault::new(Effect::FailOperation).on("DELETE", "resourceGroups"));
    let started = Instant::now();
    let blocked = provider.apply(GROUP, group, Json::Null).await?;
    expect_diagnostic(&blocked, true, "ResourceGroupDeletionBlocked: Resource group 'other' was not deleted")?;
    ensure!(started.elapsed() < Duration::from_secs(1) && !blocked.stored.state.is_null());
    ensure!(without_diagnostics(provider.apply(GROUP, blocked.stored, Json::Null).await?)?.state.is_null());
    Ok(())
}

async fn one_subnet(fixture: Fixture) -> Result<()> {
    fixture.sandbox.set_operation_time(Duration::from_secs(200));
    let provider = fixture.provider(json!({}))?;
    provider.add_pools("p", 3, subnet()).await?;
    ensure!(fixture.requests("PUT", "/agentPools/").len() == 3, "a pool was sent while the network was updating");

    sleep(Duration::from_secs(60)).await;
    let forbidden = Effect::Status { status: 403, retry_after: None };
    fixture.sandbox.inject(Fault::new(forbidden).on("GET", "/virtualNetworks/").times(1000));
    provider.add_pools("blind", 2, subnet()).await?;
    ensure!(fixture.requests("PUT", "/agentPools/").len() == 3, "the second pool did not meet a busy network");
    Ok(())
}

async fn busy_network(fixture: Fixture) -> Result<()> {
    // Two provider blocks share no lock.
    let providers = [fixture.provider(json!({}))?, fixture.provider(json!({}))?];
    fixture.sandbox.set_operation_time(Duration::from_secs(100));
    let (first, second) = tokio::join!(providers[0].add_pool("a", subnet()), providers[1].add_pool("b", subnet()));
    without_diagnostics(first?).and(without_diagnostics(second?))?;
    ensure!(fixture.requests("PUT", "/agentPools/").len() == 3);
    for name in ["a", "b"] {
        let pool = fixture.sandbox.get(&(AKS.pool_id)(name)).context("no pool")?;
        ensure!(pool["properties"]["provisioningState"] == "Succeeded", "{pool}");
    }

    let body = json!({"code": "VirtualNetworkNotInSucceededState", "message": "The network is in Updating state."});
    fixture.sandbox.inject(Fault::new(Effect::Reply { status: 400, body }).on("PUT", "agentPools").times(2));
    without_diagnostics(providers[0].add_pool("c", subnet()).await?).map(drop)
}

async fn early_exchange(fixture: Fixture) -> Result<()> {
    fixture.provider(json!({}))?;
    sleep(Duration::from_secs(1)).await;
    ensure!(fixture.sandbox.take_requests().is_empty(), "a secret, which keeps, was used before it was needed");

    let provider = fixture.provider(json!({"use_oidc": true, "oidc_token": "brief", "client_secret": ""}))?;
    sleep(Duration::from_mins(5)).await;
    ensure!(fixture.requests("POST", "/token").len() == 2, "Resource Manager and the clusters each need a token");
    let body = json!({"error": "invalid_client", "error_description": "AADSTS700024: The assertion has expired."});
    fixture.sandbox.inject(Fault::new(Effect::Reply { status: 401, body }).on("POST", "/token").times(1000));
    sleep(Duration::from_mins(15)).await;
    without_diagnostics(provider.add_pool("late", None).await?).map(drop)
}

async fn overwriting(fixture: Fixture) -> Result<()> {
    let pool = json!({"properties": {"vmSize": "Standard_D2s_v3", "count": 3}});
    ensure!(fixture.sandbox.call(Method::PUT, &(AKS.pool_id)("old"), pool).status == 201);
    let group = json!({"name": "g", "location": "westeurope", "tags": {"by": "us"}});
    let with = |overwrites: bool| {
        let features = json!({"skip_import_check_on_create_and_allow_overwriting_existing_resources": overwrites});
        fixture.provider(json!({"features": [features]}))
    };
    expect_diagnostic(&with(false)?.add_pool("old", None).await?, true, "already exists")?;
    expect_diagnostic(&with(false)?.apply(GROUP, Stored::default(), group.clone()).await?, true, "already exists")?;
    ensure!(fixture.requests("PUT", "").is_empty());

    fixture.sandbox.inject(Fault::new(Effect::FailOperation));
    let failed = with(true)?.add_pool("old", None).await?;
    ensure!(failed.diagnostics.iter().any(Diagnostic::is_error), "{:?}", failed.diagnostics);
    ensure!(failed.stored.state.is_null(), "a pool that we did not create would be tainted");

    let (pool, group) =
        (with(true)?.add_pool("old", None).await?, with(true)?.apply(GROUP, Stored::default(), group).await?);
    expect_diagnostic(&pool, false, "was overwritten").and(expect_diagnostic(&group, false, "was overwritten"))?;
    let stored_field = |id: &str, pointer| fixture.sandbox.get(id).and_then(|object| object.pointer(pointer).cloned());
    ensure!(stored_field(&(AKS.pool_id)("old"), "/properties/count") == Some(1.into()));
    ensure!(stored_field(group.stored.state.get("id").as_str().context("no id")?, "/tags/by") == Some("us".into()));
    Ok(())
}

async fn reconciling(fixture: Fixture) -> Result<()> {
    fixture.sandbox.set_operation_time(Duration::from_secs(30));
    let provider = fixture.provider(json!({}))?;
    let apply = async |prior, label: &str, seconds| {
        fixture.sandbox.inject(Fault::new(Effect::Reconcile { seconds }));
        let config = json!({"name": "new", "location": "us-central1-a", "initial_node_count": 1,
            "resource_labels": {"step": label}});
        let applied = provider.apply("google_container_cluster", prior, config).await?;
        let cluster = fixture.sandbox.get(applied.stored.state.get("id").as_str().context("no id")?);
        anyhow::Ok((applied, cluster.context("no cluster")?["status"].clone()))
    };
    let mut stored = Stored::default();
    for label in ["created", "updated"] {
        let started = Instant::now();
        let (applied, status) = apply(stored, label, 120.0).await?;
        ensure!(status == "RUNNING" && started.elapsed().as_secs() >= 150, "{status} once {label}");
        stored = without_diagnostics(applied)?;
    }
    let (applied, status) = apply(stored, "outlasted", 86_400.0).await?;
    ensure!(status == "RECONCILING" && applied.stored.state.at("resource_labels.step").as_str() == Some("outlasted"));
    expect_diagnostic(&applied, false, "Cluster new may not be ready")
}
