//! When a plan asks the cloud's catalogue for a machine's size, and what it makes of the answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use poolwright_cluster::{Error, Event, NodeEdit, Watch};
use poolwright_drain::{EvictionOutcome, Node, Removal};
use poolwright_forecast::{self as forecast, Allocatable, Kind, Shape, Snapshot, Span};
use poolwright_model::Type::Text;
use poolwright_model::Update::{InPlace, RecreatesNodes};
use poolwright_model::{Arg, Diagnostic, Job, Json, Spec, Stop, Stored, Value};
use serde_json::json;

use super::FORMAT;
use crate::{
    AdjustError, Adjustment, BudgetHandling, Cloud, DeleteAttempt, Freshness, Kubernetes, MachineSize, Pool,
    PoolFormat, PoolManager, PoolResource,
};

static SPEC: Spec = Spec::new(
    "fake",
    "fake_pool",
    0,
    &[
        Arg::new("name", Text, "name", InPlace, ""),
        Arg::new("machine", Text, "machine", RecreatesNodes, ""),
        Arg::new("image", Text, "image", RecreatesNodes, ""),
    ],
    "",
);

/// A machine has four CPUs unless the catalogue says otherwise.
pub(super) fn describe(pool: &Json) -> forecast::Pool {
    let cpus = MachineSize::grafted_in(pool).map_or(4, |size| size.cpus);
    let allocatable = Allocatable {
        machine_cpus: cpus,
        machine_memory_mib: 1024,
        millicpus: Span::exactly(u64::from(cpus) * 1000),
        memory_mib: Span::UNKNOWN,
        ephemeral_storage_mib: Span::UNKNOWN,
        gpus: Span::UNKNOWN,
        disk_driver: "disks",
        disks: Span::UNKNOWN,
    };
    let text = |key: &str| pool[key].as_str().map(str::to_owned);
    let shape = Shape { machine: text("machine"), allocatable: Some(allocatable), ..Shape::default() };
    forecast::Pool { name: text("name"), shape, ..forecast::Pool::default() }
}

fn live_pool() -> Json {
    json!({"name": "web", "machine": "old", "image": "old"})
}

struct Fake {
    listed_cpus: Option<u32>,
    asked: AtomicUsize,
}

#[async_trait]
impl Cloud for Fake {
    fn format(&self) -> &'static PoolFormat {
        &FORMAT
    }

    fn cluster_id(&self) -> String {
        "main".to_owned()
    }

    async fn pools(&self, _: Freshness, _: &Job) -> Result<Vec<Pool>, Diagnostic> {
        Pool::read_all(&FORMAT, vec![live_pool()])
    }

    async fn create(&self, _: Json, _: &Job) -> Result<(), Diagnostic> {
        unreachable!("a plan only reads")
    }

    async fn adjust(&self, _: &Pool, _: &Adjustment, _: &Job) -> Result<(), AdjustError> {
        unreachable!("a plan only reads")
    }

    async fn delete(&self, _: &Pool, _: BudgetHandling, _: &Job) -> Result<DeleteAttempt, Diagnostic> {
        unreachable!("a plan only reads")
    }

    async fn kubernetes(&self, _: &Job) -> Result<Arc<dyn Kubernetes>, String> {
        Ok(Arc::new(OnePod))
    }

    fn machine_size(&self, pool: &Json) -> Option<MachineSize> {
        assert_eq!(pool["machine"], "new");
        self.asked.fetch_add(1, Ordering::Relaxed);
        self.listed_cpus.map(|cpus| MachineSize { cpus, memory_mib: 1024, gpus: None, max_data_disks: None })
    }
}

/// A cluster whose only pod asks for three CPUs.
struct OnePod;

#[async_trait]
impl Kubernetes for OnePod {
    async fn snapshot(&self) -> Result<Snapshot, Error> {
        let room = json!({"allocatable": {"cpu": "4", "pods": "30"}});
        let node = json!({"metadata": {"name": "web-1", "labels": {"pool": "web"}}, "status": room});
        let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "controller": true});
        let spec = json!({"nodeName": "web-1", "containers": [{"resources": {"requests": {"cpu": "3"}}}]});
        let pod = json!({"metadata": {"name": "db-0", "ownerReferences": [owner]}, "spec": spec});
        let mut snapshot = Snapshot::default();
        for (kind, object) in [(Kind::Nodes, node), (Kind::Pods, pod)] {
            snapshot.add_page(kind, json!({"items": [object]}).to_string().as_bytes()).unwrap();
        }
        Ok(snapshot)
    }

    async fn list_nodes(&self) -> Result<Vec<Node>, Error> {
        unreachable!("a plan takes only a snapshot")
    }

    async fn watch(&self) -> Result<Watch, Error> {
        unreachable!("a plan takes only a snapshot")
    }

    async fn change_node(&self, _: &str, _: NodeEdit) -> Result<(), Error> {
        unreachable!("a plan only reads")
    }

    async fn remove_pod(&self, _: &Removal) -> EvictionOutcome {
        unreachable!("a plan only reads")
    }

    async fn read_progress(&self, _: &str, _: &str) -> Result<Option<String>, Error> {
        unreachable!("a plan takes only a snapshot")
    }

    async fn write_progress(&self, _: &str, _: &str, _: Option<&str>) -> Result<(), Error> {
        unreachable!("a plan only reads")
    }

    async fn record_event(&self, _: &Event) -> Result<(), Error> {
        unreachable!("a plan only reads")
    }
}

/// The warnings of a plan that changes one argument, and how often it asked the catalogue.
async fn plan(changed: &str, listed_cpus: Option<u32>, forecasts: bool) -> (String, usize) {
    let mut config = live_pool();
    config[changed] = "new".into();
    let prior = Stored { state: Value::from(&live_pool()), ..Stored::default() };
    let mut plan = SPEC.plan(&prior, &Value::from(&config), Default::default());
    let resource =
        PoolResource { spec: &SPEC, format: &FORMAT, block: None, pools: |it| vec![it.clone()], relocation: None };
    let (manager, cloud) = (PoolManager::default(), Fake { listed_cpus, asked: AtomicUsize::new(0) });
    manager.configure(&Value::from(&json!({"forecast": forecasts})));
    let job = Job::new(Stop::default(), Duration::from_secs(60));
    let warnings = manager.review(&resource, &cloud, &mut plan, &job).await;
    (warnings.into_iter().map(|warning| warning.detail).collect(), cloud.asked.into_inner())
}

#[tokio::test]
async fn the_catalogue_comes_before_the_name() {
    let (by_name, asked) = plan("machine", None, true).await;
    assert!(by_name.contains("1 of 1 moved") && asked == 1, "{by_name}");
    let (listed, asked) = plan("machine", Some(2), true).await;
    assert!(listed.contains("1 of 1 stranded") && asked == 1, "{listed}");
}

#[tokio::test]
async fn it_is_asked_only_for_a_forecast_of_a_new_machine_type() {
    let (same_machine, asked) = plan("image", Some(2), true).await;
    assert!(same_machine.contains("1 of 1 moved") && asked == 0, "{same_machine}");
    assert_eq!(plan("machine", Some(2), false).await, (String::new(), 0));
}
