//! A cluster with the autoscaled pool `web` of two nodes, and the checks that most tests end with.

use std::cell::RefCell;
use std::time::Duration;

use poolwright_testkit::sandbox::objects::{Node, Pod};
use poolwright_testkit::sandbox::{Conditions, Exchange, Method, Sandbox};
use poolwright_testkit::{AvailabilityWatch, Context, Engine, Result, Run, Running, Setup, Workspace, ensure};
use serde_json::{Value, json};

use crate::chaos::clouds::node_groups;
use crate::fixtures::{Kube, PODS, eventually, settle};

pub(super) struct Cloud {
    pub name: &'static str,
    pub engine: Engine,
    pub config: &'static str,
    /// The cluster's address, or its id in the sandbox if the configuration does not manage it.
    pub cluster: &'static str,
    pub pool_type: &'static str,
    /// The pool that the cluster itself declares.
    pub first_pool: &'static str,
    pub pool_label: &'static str,
    /// What comes between a cluster's id and a pool's name.
    pub pool_path: &'static str,
    /// A cluster's pools, each with a `name`.
    pools: fn(&Sandbox, &str) -> Result<Vec<Value>>,
    /// A JSON pointer to the field of a pool that `var.pods` sets.
    generation: &'static str,
    has_autoscaler: fn(&Value) -> bool,
}

pub(super) static AKS: Cloud = Cloud {
    name: "aks",
    engine: Engine::Tofu,
    config: include_str!("aks.tf"),
    cluster: "azurerm_kubernetes_cluster.main",
    pool_type: "azurerm_kubernetes_cluster_node_pool",
    first_pool: "system",
    pool_label: "kubernetes.azure.com/agentpool",
    pool_path: "agentPools",
    pools: |sandbox, cluster| listed(sandbox, cluster, "/properties/agentPoolProfiles"),
    generation: "/maxPods",
    has_autoscaler: |pool| pool["enableAutoScaling"] == true,
};

pub(super) static GKE: Cloud = Cloud {
    name: "gke",
    engine: Engine::Terraform,
    config: include_str!("gke.tf"),
    cluster: "google_container_cluster.main",
    pool_type: "google_container_node_pool",
    first_pool: "default-pool",
    pool_label: "cloud.google.com/gke-nodepool",
    pool_path: "nodePools",
    pools: |sandbox, cluster| listed(sandbox, cluster, "/nodePools"),
    generation: "/maxPodsConstraint/maxPodsPerNode",
    has_autoscaler: |pool| pool["autoscaling"]["enabled"] == true,
};

pub(super) static EKS: Cloud = Cloud {
    name: "eks",
    engine: Engine::Tofu,
    config: include_str!("eks.tf"),
    cluster: "/clusters/main",
    pool_type: "aws_eks_node_group",
    first_pool: "system",
    pool_label: "eks.amazonaws.com/nodegroup",
    pool_path: "node-groups",
    pools: |sandbox, cluster| {
        let mut groups = node_groups(sandbox, cluster)?;
        groups.iter_mut().for_each(|group| group["name"] = group["nodegroupName"].clone());
        Ok(groups)
    },
    generation: "/diskSize",
    has_autoscaler: |group| group["scalingConfig"]["minSize"] == 1 && group["scalingConfig"]["maxSize"] == 5,
};

fn listed(sandbox: &Sandbox, cluster: &str, pointer: &str) -> Result<Vec<Value>> {
    let cluster = sandbox.get(cluster).context("the cluster is gone")?;
    Ok(cluster.pointer(pointer).and_then(Value::as_array).context("no pools")?.clone())
}

pub(super) const FIRST_GENERATION: u64 = 30;
/// In the provider's log once a drain is held up.
pub(super) const DRAIN_WAITS: &str = "The drain of pool web waits";
const POD_START: Duration = Duration::from_millis(800);
const POD_STOP: Duration = Duration::from_millis(300);

pub(super) struct TestEnv {
    pub cloud: &'static Cloud,
    pub workspace: Workspace,
    cluster_id: String,
    kube: Option<Kube>,
    vars: RefCell<Value>,
}

impl TestEnv {
    pub(super) fn with_pods(cloud: &'static Cloud) -> Result<Self> {
        Self::start(cloud, true, cloud.config)
    }

    pub(super) fn start(cloud: &'static Cloud, control_planes: bool, config: &str) -> Result<Self> {
        let eks_clusters = Vec::from_iter(cloud.cluster.strip_prefix("/clusters/").map(str::to_owned));
        let workspace = Workspace::with(cloud.engine, &Setup { control_planes, eks_clusters, ..Setup::default() })?;
        workspace.write("variables.tf", include_str!("variables.tf"))?;
        workspace.write("main.tf", config)?;
        workspace.apply()?.ok()?;
        Self::of(cloud, workspace, control_planes)
    }

    /// For a workspace whose cluster exists.
    pub(super) fn of(cloud: &'static Cloud, workspace: Workspace, has_control_plane: bool) -> Result<Self> {
        workspace.set_env("TF_LOG_PROVIDER", "INFO");
        workspace.sandbox.set_conditions(|it| (it.pod_start, it.pod_stop) = (POD_START, POD_STOP));
        let kube = has_control_plane.then(|| workspace.kubernetes()).transpose()?.map(Kube);
        let vars = RefCell::new(json!({"pods": FIRST_GENERATION}));
        let cluster_id =
            if cloud.cluster.starts_with('/') { cloud.cluster.into() } else { workspace.id(cloud.cluster)? };
        Ok(Self { cloud, cluster_id, workspace, kube, vars })
    }

    /// Removes a case's workloads, conditions and variables, for the next one.
    pub(super) fn clear(&self) -> Result<()> {
        let calm = Conditions { pod_start: POD_START, pod_stop: POD_STOP, ..Conditions::default() };
        self.workspace.sandbox.set_conditions(|conditions| *conditions = calm);
        ensure!(self.workspace.sandbox.clear_faults().is_empty(), "a fault was not used");
        self.remove_workloads()?;
        self.vars.replace(json!({"pods": self.generation()}));
        self.set(json!({}))
    }

    pub(super) fn remove_workloads(&self) -> Result<()> {
        let at_once = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        let kinds = ["apps/deployments", "apps/replicasets", "apps/statefulsets", "apps/daemonsets", "batch/jobs"];
        for (group, kind) in
            kinds.into_iter().chain(["policy/poddisruptionbudgets"]).filter_map(|it| it.split_once('/'))
        {
            self.kube().0.call(Method::DELETE, &format!("/apis/{group}/v1/namespaces/default/{kind}"), &at_once)?;
        }
        self.kube().0.call(Method::DELETE, "/api/v1/namespaces/default/events", &at_once)?;
        eventually("no pod is left", || Ok(self.kube().0.call(Method::DELETE, PODS, &at_once)?["items"] == json!([])))
    }

    pub(super) fn is_aks(&self) -> bool {
        self.cloud.name == "aks"
    }

    #[allow(clippy::expect_used)]
    pub(super) fn kube(&self) -> &Kube {
        self.kube.as_ref().expect("this environment has a control plane")
    }

    pub(super) fn watch(&self) -> Result<AvailabilityWatch<'_>> {
        AvailabilityWatch::start(&self.workspace)
    }

    /// Changes some variables, and keeps the others.
    pub(super) fn set(&self, changes: Value) -> Result<()> {
        let mut vars = self.vars.borrow_mut();
        changes.as_object().into_iter().flatten().for_each(|(name, value)| vars[name] = value.clone());
        self.workspace.set_vars(&vars)
    }

    pub(super) fn generation(&self) -> u64 {
        self.vars.borrow()["pods"].as_u64().unwrap_or_default()
    }

    /// Changes the configuration so that the next apply rotates the pool.
    pub(super) fn change_to_rotate(&self) -> Result<()> {
        self.set(json!({"pods": self.generation() + 1}))
    }

    pub(super) fn revert(&self) -> Result<()> {
        self.set(json!({"pods": self.generation() - 1}))
    }

    /// New pods will never be Ready on the nodes that the configuration now asks for.
    pub(super) fn break_new_nodes(&self) {
        let label = ("generation".to_owned(), self.generation().to_string());
        self.workspace.sandbox.set_conditions(|conditions| conditions.broken_nodes = vec![label]);
    }

    pub(super) fn apply(&self) -> Result<Run> {
        self.workspace.apply()
    }

    /// Starts an apply, and returns once its log has `text`.
    pub(super) fn apply_until(&self, text: &str) -> Result<Running<'_>> {
        let mut running = self.workspace.start_apply()?;
        running.wait_for_log(text)?;
        Ok(running)
    }

    /// Whether the apply got as far as that write.
    pub(super) fn kill_after_write(&self, write: usize) -> Result<bool> {
        let running = self.workspace.start_apply()?;
        running.kill_after_write(write);
        let run = running.wait()?;
        let was_killed = self.workspace.sandbox.clear_hooks() == 0;
        if !was_killed {
            run.ok()?;
        }
        Ok(was_killed)
    }

    /// A Deployment that runs only on the pools under test. `spec` is its pods'.
    pub(super) fn deploy(&self, name: &str, replicas: usize, mut spec: Value) -> Result<()> {
        spec["nodeSelector"]["role"] = "web".into();
        self.kube().deploy(name, replicas, spec)?;
        self.kube().await_replicas(name, replicas)
    }

    /// Blocks every drain with a budget on the pod `strict`, until [`Self::release_drain`].
    pub(super) fn hold_drain(&self) -> Result<()> {
        self.deploy("strict", 1, json!({}))?;
        self.kube().guard("strict", json!({"minAvailable": 1}), 1)
    }

    pub(super) fn release_drain(&self) -> Result<()> {
        let budget = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/strict";
        self.kube().patch(budget, json!({"spec": {"minAvailable": 0}}))
    }

    pub(super) fn nodes(&self, pool: &str) -> Result<Vec<Node>> {
        self.kube().nodes(&format!("{}={pool}", self.cloud.pool_label))
    }

    pub(super) fn node_uids(&self, pool: &str) -> Result<Vec<String>> {
        Ok(self.nodes(pool)?.into_iter().map(|node| node.metadata.uid).collect())
    }

    pub(super) fn pod_names(&self, app: &str) -> Result<Vec<String>> {
        Ok(self.kube().ready_pods(app)?.into_iter().map(|pod: Pod| pod.metadata.name).collect())
    }

    /// The messages of Poolwright's Events, oldest first.
    pub(super) fn events(&self) -> Result<Vec<String>> {
        let events = self.kube().0.get("/api/v1/namespaces/default/events?fieldSelector=source=poolwright")?;
        let events = events["items"].as_array().context("no list")?;
        Ok(events.iter().filter_map(|event| event["message"].as_str()).map(str::to_owned).collect())
    }

    pub(super) fn all_pools(&self) -> Result<Vec<Value>> {
        (self.cloud.pools)(&self.workspace.sandbox, &self.cluster_id)
    }

    /// All pools but the one that the cluster itself declares.
    pub(super) fn pools(&self) -> Result<Vec<Value>> {
        Ok(self.all_pools()?.into_iter().filter(|pool| pool["name"] != self.cloud.first_pool).collect())
    }

    pub(super) fn expect_pools(&self, expected: &[&str]) -> Result<()> {
        let pools = self.pools()?;
        let mut names = Vec::from_iter(pools.iter().filter_map(|pool| pool["name"].as_str()));
        names.sort_unstable();
        ensure!(names == expected, "the pools are {names:?}, and not {expected:?}");
        Ok(())
    }

    /// The end of the pool's path, for a fault.
    pub(super) fn path_of(&self, pool: &str) -> String {
        format!("{}/{pool}", self.cloud.pool_path)
    }

    /// Whether a request deletes the pool with its budgets honoured. `None` if none deletes it.
    pub(super) fn deleted_within_budgets(&self, run: &Run, pool: &str) -> Option<bool> {
        let is_about = |it: &&Exchange| it.path.ends_with(&format!("/{}/{pool}", self.cloud.pool_path));
        let delete = run.writes().filter(is_about).find(|request| request.method == "DELETE")?;
        let mut earlier = run.writes().filter(is_about).take_while(|request| request.method != "DELETE");
        Some(match self.is_aks() {
            true => !delete.query.contains_key("ignore-pod-disruption-budget"),
            false => earlier.any(|it| it.body["nodeDrainConfig"]["respectPdbDuringNodePoolDeletion"] == true),
        })
    }

    /// Fails unless the pool's nodes are uncordoned and its autoscaler is on.
    pub(super) fn expect_in_service(&self, pool: &str) -> Result<()> {
        let found = self.pools()?.into_iter().find(|it| it["name"] == pool).context("the pool is gone")?;
        ensure!((self.cloud.has_autoscaler)(&found), "its autoscaler is off: {found:#}");
        let nodes = self.nodes(pool)?;
        ensure!(!nodes.is_empty() && nodes.iter().all(|node| !node.spec.unschedulable), "{nodes:#?}");
        Ok(())
    }

    /// Fails unless the cloud has just the configured pools, no marker of ours is left, and the next plan is empty.
    pub(super) fn expect_finished(&self) -> Result<()> {
        let names = self.vars.borrow().get("pools").cloned().unwrap_or(json!(["web"]));
        self.expect_pools(&Vec::from_iter(names.as_array().into_iter().flatten().filter_map(Value::as_str)))?;
        for pool in self.pools()? {
            let field = |pointer| pool.pointer(pointer).map(Value::to_string).unwrap_or_default();
            ensure!(field(self.cloud.generation).trim_matches('"') == self.generation().to_string(), "{pool:#}");
            ensure!((self.cloud.has_autoscaler)(&pool), "{pool:#}");
        }
        self.expect_no_trace()
    }

    pub(super) fn expect_no_trace(&self) -> Result<()> {
        let pools = json!(self.all_pools()?).to_string();
        ensure!(!pools.contains("\"poolwright-"), "a pool is still marked: {pools}");
        if let Some(kube) = &self.kube {
            settle(&self.workspace)?;
            for node in kube.nodes("kubernetes.io/hostname")? {
                let is_ours = |key: &String| key.contains("poolwright") && !key.starts_with("sandbox");
                let is_marked = node.metadata.annotations.keys().any(|key| is_ours(key) || key.contains("scale-down"));
                ensure!(!is_marked && !node.spec.unschedulable, "a Node is left as {node:#?}");
            }
        }
        self.workspace.expect_empty_plan()
    }
}

fn says_all(diagnostic: &poolwright_testkit::Diagnostic, words: &[&str]) -> bool {
    let text = format!("{}: {}", diagnostic.summary, diagnostic.detail);
    words.iter().all(|word| text.contains(word))
}

pub(super) fn expect_error(run: &Run, words: &[&str]) -> Result<()> {
    ensure!(run.errors().any(|error| says_all(error, words)), "no error says {words:?}\n{}", run.report());
    Ok(())
}

pub(super) fn expect_warning(run: &Run, words: &[&str]) -> Result<()> {
    ensure!(run.warnings().any(|warning| says_all(warning, words)), "no warning says {words:?}\n{}", run.report());
    Ok(())
}

pub(super) fn expect_no_message(run: &Run, words: &str) -> Result<()> {
    ensure!(!run.diagnostics.iter().any(|it| says_all(it, &[words])), "a message says {words:?}\n{}", run.report());
    Ok(())
}
