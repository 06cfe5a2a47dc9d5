//! The forecast, made again once the nodes that are to take the pods are really there.

use poolwright_drain::{DrainPolicy, Stranded};
use poolwright_forecast::{ClusterChange, DrainMode, Fate, forecast};
use poolwright_model::Job;

use super::Retirement;
use crate::Kubernetes;
use crate::failure::Failure;
use crate::operation::Operation;

impl Operation<'_> {
    /// Fails if a pod would be stranded. If stranding is allowed, it instead has the drain still wait for the pods that
    /// an autoscaler will make room for. If no forecast can be made, only the drain's health checks protect the pods.
    pub(super) async fn recheck(
        &self,
        kubernetes: &dyn Kubernetes,
        retirement: &Retirement<'_>,
        policy: &mut DrainPolicy,
        job: &Job,
    ) -> Result<(), Failure> {
        let name = &retirement.retired.pool.name;
        let snapshot = match self.until_ended("Kubernetes", job, kubernetes.snapshot()).await? {
            Ok(snapshot) => snapshot,
            Err(error) => {
                log::warn!("No forecast could be made for the drain of pool {name}: {error}");
                return Ok(());
            }
        };
        let pools = self.pools(job).await?;
        let mut pools = self.format.pools(pools.iter().map(|pool| &pool.document));
        pools.auto_provisioning = self.cloud.auto_provisioning(job).await;
        let change = ClusterChange::DeletePool { name: name.clone(), drain: DrainMode::HonoursAnnotations };
        let forecast = forecast(&snapshot, &pools, &[change]);
        if let Stranded::IsIgnored { except } = &mut policy.stranded {
            let workloads = |fate| forecast.with_fate(fate).map(|pod| (pod.namespace.clone(), pod.workload.clone()));
            except.extend(workloads(Fate::Scales));
            for workload in workloads(Fate::Stranded) {
                except.remove(&workload);
            }
            return Ok(());
        }
        let groups = forecast.groups();
        let stranded = groups.iter().filter(|group| group.example.fate == Fate::Stranded);
        match Vec::from_iter(stranded.map(ToString::to_string)) {
            lines if lines.is_empty() => Ok(()),
            lines => Err(Failure::Stranded { lines, notes: forecast.notes }),
        }
    }
}
