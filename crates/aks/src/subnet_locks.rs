//! Creates one pool at a time on each subnet.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use poolwright_model::{Job, Json};
use tokio::sync::OwnedMutexGuard;

use crate::arm::Arm;

#[derive(Default)]
pub(crate) struct SubnetLocks(Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>);

impl SubnetLocks {
    /// Locks the pool's subnets, and waits until their networks are idle. AKS accepts two new pools on one subnet at
    /// once, or a pool on a network that is updating, and may then fail the create.
    pub(crate) async fn lock(&self, arm: &Arm, pool: &Json, job: &Job) -> Vec<OwnedMutexGuard<()>> {
        let mut ids: Vec<_> = ["vnetSubnetID", "podSubnetID"]
            .iter()
            .filter_map(|key| pool[key].as_str().map(str::to_lowercase))
            .collect();
        ids.sort();
        ids.dedup();
        let mut guards = Vec::new();
        for id in &ids {
            let lock = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(id.clone()).or_default().clone();
            guards.push(lock.lock_owned().await);
        }
        for id in &ids {
            arm.await_network(id, job).await;
        }
        guards
    }
}
