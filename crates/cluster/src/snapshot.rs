//! Reading all that a forecast needs. A plan waits for this, so it gives up early and says why.

use std::fmt::Display;
use std::time::Duration;

use poolwright_forecast::{Kind, Snapshot};
use serde::de::IgnoredAny;
use tokio::time::timeout;

use crate::client::{ApiRequest, RetryPolicy};
use crate::list::PageCollector;
use crate::{Cluster, Error};

/// The limits for signing in, and for reading each page.
const STEP: RetryPolicy = RetryPolicy {
    limit: Duration::from_secs(10),
    attempts: 2,
    outage: Duration::ZERO,
    throttling: Duration::from_secs(30),
};
/// The limit for the whole snapshot, which is enough for Kubernetes' maximum of 150,000 pods.
const WHOLE_LIMIT: Duration = Duration::from_secs(120);

struct List<'a>(&'a mut Snapshot, Kind);

impl PageCollector for List<'_> {
    fn add_page(&mut self, page: &[u8]) -> Result<Option<String>, impl Display> {
        self.0.add_page(self.1, page)
    }

    fn start_again(&mut self) {
        self.0.forget(self.1);
    }
}

impl Cluster {
    /// Lists all that a forecast needs. An optional list is skipped if the user may not read it.
    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        let no_credentials = |_| Error::SignIn(format!("no credentials came in {} s", STEP.limit.as_secs()));
        let session = timeout(STEP.limit, self.session(None)).await.map_err(no_credentials)??;
        let slow = |_| Error::Slow { server: session.server.clone(), limit: WHOLE_LIMIT };
        timeout(WHOLE_LIMIT, self.read_lists()).await.map_err(slow)?
    }

    async fn read_lists(&self) -> Result<Snapshot, Error> {
        let mut snapshot = Snapshot::default();
        for kind in Kind::ALL {
            match self.collect(kind.path(), "", STEP, &mut List(&mut snapshot, kind)).await {
                Err(error) if kind == Kind::NodePools => match self.serves_karpenter(&error).await {
                    true => skip_list(&mut snapshot, kind, &error),
                    false => snapshot.add_none(kind),
                },
                Err(error @ (Error::Forbidden(_) | Error::Refused { code: 404, .. })) if !kind.is_required() => {
                    skip_list(&mut snapshot, kind, &error);
                }
                result => result?,
            }
        }
        Ok(snapshot)
    }

    /// Whether Karpenter may be installed, given that listing its NodePools failed. RBAC answers 403 whether or not the
    /// resource exists, so this asks API discovery, which is open to every user.
    async fn serves_karpenter(&self, failure: &Error) -> bool {
        if !matches!(failure, Error::Forbidden(_)) {
            return !failure.has_code(404);
        }
        let group = self.send::<IgnoredAny>(&ApiRequest::get("/apis/karpenter.sh/v1".to_owned()).with(STEP)).await;
        !group.is_err_and(|error| error.has_code(404))
    }
}

fn skip_list(snapshot: &mut Snapshot, kind: Kind, error: &Error) {
    log::info!("the forecast goes without {}: {error}", kind.resource());
    snapshot.forget(kind);
}
