//! The token buckets that AKS documents.

use std::collections::HashMap;
use std::time::Duration;

use http::Method;
use tokio::time::Instant;

use super::ids::Target;
use super::{Answer, errors};
use crate::message::Call;

/// For each bucket, when it will be full again.
#[derive(Default)]
pub(super) struct Buckets(HashMap<String, Instant>);

impl Buckets {
    pub(super) fn spend(&mut self, call: &Call, target: Target) -> Answer<()> {
        let own = format!("{} {}", call.method, call.path.to_lowercase());
        let (bucket, size, refill) = match (&call.method, target) {
            (&Method::PUT, Target::Cluster(_) | Target::Pool(..)) => (own, 20, Duration::from_secs(60)),
            (&Method::GET, Target::Cluster(_)) => (own, 60, Duration::from_secs(1)),
            (_, Target::Operation(_) | Target::OperationResult(_)) => ("polls".into(), 200, Duration::from_millis(500)),
            _ if own.contains("/microsoft.containerservice/") => ("others".into(), 60, Duration::from_secs(1)),
            _ => return Ok(()),
        };
        let now = Instant::now();
        let full_at = self.0.entry(bucket).or_insert(now);
        let debt = full_at.saturating_duration_since(now) + refill;
        let excess = debt.saturating_sub(refill * size);
        if !excess.is_zero() {
            return Err(errors::throttled().with_header("retry-after", excess.as_secs_f64().ceil()));
        }
        *full_at = now + debt;
        Ok(())
    }
}
