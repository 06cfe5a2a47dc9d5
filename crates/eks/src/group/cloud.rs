//! The calls that rotations, deletions and forecasts make on one cluster's node groups.

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use poolwright_cloud::Error;
use poolwright_cluster::{Access, Cluster};
use poolwright_model::{Diagnostic, Job, Json, Value};
use poolwright_pool::{
    AdjustError, Adjustment, Autoscaler, BudgetHandling, Cloud, DeleteAttempt, Freshness, Kubernetes, Pool, PoolFormat,
};

use super::requests;
use crate::api::{Api, UpdateCall, failed, gone};
use crate::format::{FORMAT, set_bounds};
use crate::id::{ClusterId, GroupId};
use crate::tags::TagChange;

pub(super) struct ClusterGroups<'a> {
    pub api: &'a Api,
    pub cluster: &'a ClusterId,
}

impl ClusterGroups<'_> {
    async fn set_autoscaler(&self, id: &GroupId, pool: &Pool, autoscaler: Autoscaler, job: &Job) -> Result<(), Error> {
        let build = |live: &Json| {
            if !(FORMAT.may_be_same_pool)(&pool.document, live) {
                return Err(gone(id));
            }
            let mut wanted = live.clone();
            set_bounds(&mut wanted, autoscaler.bounds());
            Ok(requests::config_update(live, &wanted, &Value::Null))
        };
        self.api.update(id, &mut self.api.wait_until_idle(id, job).await?, UpdateCall::Config, build, job).await
    }
}

#[async_trait]
impl Cloud for ClusterGroups<'_> {
    fn format(&self) -> &'static PoolFormat {
        &FORMAT
    }

    fn cluster_id(&self) -> String {
        self.cluster.key()
    }

    async fn pools(&self, freshness: Freshness, job: &Job) -> Result<Vec<Pool>, Diagnostic> {
        let read = async {
            let names = self.api.names(self.cluster, freshness, job).await?;
            self.api.groups(self.cluster, names, freshness, job).await
        };
        let unread =
            |error: Error| error.diagnostic(format!("Could not read the node groups of {}", self.cluster.name));
        Pool::read_all(&FORMAT, read.await.map_err(unread)?)
    }

    async fn create(&self, group: Json, job: &Job) -> Result<(), Diagnostic> {
        let id = self.cluster.group((FORMAT.name)(&group).unwrap_or_default());
        let create = async {
            if self.api.group(&id, Freshness::Fresh, job).await?.is_some() {
                return Err(Error::OperationFailed("Someone else has made a node group of that name.".into()));
            }
            self.api.start_create(&id, &requests::recreate_request(group), job).await?;
            self.api.wait_until_created(&id, job).await.map(drop)
        };
        create.await.map_err(failed("create", &id))
    }

    async fn adjust(&self, pool: &Pool, adjustment: &Adjustment, job: &Job) -> Result<(), AdjustError> {
        let id = self.cluster.group(&pool.name);
        let refused = |error: Error| {
            let failure = AdjustError::new(pool, &error);
            // `Api::update` has already retried a 409, so one that arrives here is permanent.
            AdjustError { is_refusal: failure.is_refusal || error.has_status(409), ..failure }
        };
        let live = self.api.group(&id, Freshness::Fresh, job).await.map_err(refused)?;
        let live = live.ok_or_else(|| refused(gone(&id)))?;
        if !(FORMAT.may_be_same_pool)(&pool.document, &live) {
            return Err(AdjustError::later_pool(pool));
        }
        let (mut marks, mut unmarks) = (TagChange::default(), TagChange::default());
        for (key, value) in &adjustment.marks {
            match value {
                Some(value) => drop(marks.set.insert((*key).to_owned(), value.clone())),
                None => unmarks.remove.extend((FORMAT.mark)(&live, key).map(|_| (*key).to_owned())),
            }
        }
        // Tag first: the tag records the old bounds, so they must not change if tagging fails.
        self.api.retag(&id, &live, marks, job).await.map_err(refused)?;
        if let Some(autoscaler) = adjustment.autoscaler {
            self.set_autoscaler(&id, pool, autoscaler, job).await.map_err(refused)?;
        }
        self.api.retag(&id, &live, unmarks, job).await.map_err(refused)
    }

    /// EKS's delete always ignores PodDisruptionBudgets.
    async fn delete(&self, pool: &Pool, _: BudgetHandling, job: &Job) -> Result<DeleteAttempt, Diagnostic> {
        let id = self.cluster.group(&pool.name);
        self.api.delete(&id, &pool.document, job).await.map_err(failed("delete", &id))
    }

    async fn kubernetes(&self, job: &Job) -> Result<Arc<dyn Kubernetes>, String> {
        let cluster = self.api.cluster(self.cluster, job).await.map_err(|error| error.to_string())?;
        let cluster = cluster.ok_or("the cluster does not exist")?;
        let endpoint = cluster["endpoint"].as_str().ok_or("the cluster has no endpoint yet")?;
        let pem = BASE64_STANDARD.decode(cluster["certificateAuthority"]["data"].as_str().unwrap_or_default());
        let pem = pem.ok().and_then(|pem| String::from_utf8(pem).ok()).filter(|pem| !pem.is_empty());
        Ok(Arc::new(Cluster::new(Access {
            host: Some(endpoint.to_owned()),
            ca_certificate: Some(pem.ok_or("EKS gave no certificate authority for the cluster")?),
            token_source: Some(self.api.session.kubernetes_token(&self.cluster.region, &self.cluster.name)),
            ..Access::default()
        })))
    }
}
