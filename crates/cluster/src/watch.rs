//! A view of the cluster that starts from fresh lists and is then kept current, by watches or else by polling.

use std::collections::BTreeMap;
use std::time::Duration;

use poolwright_drain::{ClusterView, Node, Text};
use poolwright_net::jitter;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::client::{BACKOFF, RetryPolicy, escape};
use crate::list::Versioned;
use crate::objects::{Budgets, Nodes, Pods, ReplicaSets, StatefulSets, WatchedKind};
use crate::{Cluster, Error, one_line};

/// The server ends each watch after this long, so a connection that stays silent for much longer is dead.
const WATCH_LENGTH: Duration = Duration::from_secs(60);
const SILENCE_LIMIT: Duration = Duration::from_secs(75);
const SHORTEST_POLL: Duration = Duration::from_secs(1);
/// Between polls, wait this many times as long as the list took, so as not to keep a large cluster's API server busy.
const POLL_REST: u32 = 4;

/// The latest state of a [`Watch`].
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// The objects as they were last listed or watched.
    pub view: ClusterView,
    /// The error of each list that is out of date, by its path. Do not act on the view unless this is empty.
    pub failures: BTreeMap<&'static str, Error>,
}

/// A view of the cluster that background tasks keep current until this is dropped.
pub struct Watch {
    /// Signals each change.
    pub observed: watch::Receiver<Observed>,
    _tasks: JoinSet<()>,
}

impl From<watch::Receiver<Observed>> for Watch {
    fn from(observed: watch::Receiver<Observed>) -> Self {
        Self { observed, _tasks: JoinSet::new() }
    }
}

impl Cluster {
    /// Starts watching. It needs `list` on nodes and pods. It polls if `watch` is forbidden, and skips
    /// any other list that is.
    pub async fn watch(&self) -> Result<Watch, Error> {
        let (sender, observed) = watch::channel(Observed::default());
        let mut tasks = JoinSet::new();
        let reflector = || Reflector { cluster: self.clone(), sender: sender.clone() };
        // Owners are listed after their pods, so that no pod's owner seems to be gone.
        reflector().start::<Nodes>(&mut tasks).await?;
        reflector().start::<Pods>(&mut tasks).await?;
        skip_if_forbidden(reflector().start::<Budgets>(&mut tasks).await)?;
        skip_if_forbidden(reflector().start::<ReplicaSets>(&mut tasks).await)?;
        skip_if_forbidden(reflector().start::<StatefulSets>(&mut tasks).await)?;
        Ok(Watch { observed, _tasks: tasks })
    }

    /// Every Node, as a drain sees it.
    pub async fn list_nodes(&self) -> Result<Vec<Node>, Error> {
        Ok(self.list_as::<Nodes>(RetryPolicy::DEFAULT).await?.0.into_values().collect())
    }

    async fn list_as<K: WatchedKind>(
        &self,
        retry_policy: RetryPolicy,
    ) -> Result<(BTreeMap<Text, K::Item>, String), Error> {
        let mut list = Versioned::<K::Object> { items: Vec::new(), version: String::new() };
        self.collect(K::PATH, "", retry_policy, &mut list).await?;
        let items = list.items.into_iter().map(K::read).filter_map(|(uid, item)| Some((uid, item?)));
        Ok((items.collect(), list.version))
    }
}

fn skip_if_forbidden(started: Result<(), Error>) -> Result<(), Error> {
    match started {
        Err(error @ Error::Forbidden(_)) => {
            log::debug!("the drain goes without a list: {error}");
            Ok(())
        }
        started => started,
    }
}

/// Keeps one list of the view current.
struct Reflector {
    cluster: Cluster,
    sender: watch::Sender<Observed>,
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// The fields that are read from any watch event's object, including a bookmark and an error's Status.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    metadata: EnvelopeMetadata,
    code: u16,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EnvelopeMetadata {
    resource_version: String,
}

impl Reflector {
    async fn start<K: WatchedKind>(self, tasks: &mut JoinSet<()>) -> Result<(), Error> {
        let started = Instant::now();
        let version = self.relist::<K>(RetryPolicy::DEFAULT).await?;
        tasks.spawn(self.follow::<K>(version, started.elapsed()));
        Ok(())
    }

    async fn follow<K: WatchedKind>(self, mut version: String, mut list_time: Duration) {
        let mut may_watch = true;
        loop {
            let started = Instant::now();
            if may_watch {
                match self.watch::<K>(&mut version).await {
                    Ok(()) if started.elapsed() >= SHORTEST_POLL => continue,
                    Err(Error::Forbidden(_)) => may_watch = false,
                    Err(error) if !error.has_code(410) => self.report::<K>(error),
                    _ => {}
                }
            }
            loop {
                // Capped, as `list_time` may include an outage that the list waited out.
                let rest = (list_time * POLL_REST).clamp(SHORTEST_POLL, WATCH_LENGTH);
                // Listing is costly, so after a broken watch wait the backoff's longest delay before listing again.
                sleep(if may_watch { jitter(BACKOFF.cap) } else { rest }).await;
                let started = Instant::now();
                match self.relist::<K>(RetryPolicy::ONCE).await {
                    Ok(listed) => break (version, list_time) = (listed, started.elapsed()),
                    Err(error) => self.report::<K>(error),
                }
            }
        }
    }

    fn report<K: WatchedKind>(&self, error: Error) {
        self.sender.send_modify(|observed| drop(observed.failures.insert(K::PATH, error)));
    }

    async fn relist<K: WatchedKind>(&self, retry_policy: RetryPolicy) -> Result<String, Error> {
        let (items, version) = self.cluster.list_as::<K>(retry_policy).await?;
        self.sender.send_modify(|observed| {
            *K::items_mut(&mut observed.view) = items;
            observed.failures.remove(K::PATH);
        });
        Ok(version)
    }

    /// Follows one watch to its end, and moves `version` along.
    async fn watch<K: WatchedKind>(&self, version: &mut String) -> Result<(), Error> {
        let (from, seconds) = (escape(version).to_string(), WATCH_LENGTH.as_secs());
        let path =
            format!("{}?watch=true&allowWatchBookmarks=true&resourceVersion={from}&timeoutSeconds={seconds}", K::PATH);
        let silent = |_| Error::Slow { server: "the API server".to_owned(), limit: SILENCE_LIMIT };
        let mut stream = timeout(SILENCE_LIMIT, self.cluster.stream(path)).await.map_err(silent)??;
        let mut pending = Vec::new();
        while let Some(chunk) = timeout(SILENCE_LIMIT, stream.chunk()).await.map_err(silent)?? {
            let complete = chunk.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| pending.len() + end + 1);
            pending.extend_from_slice(&chunk);
            for line in pending[..complete].split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
                *version = self.apply::<K>(line)?;
            }
            pending.drain(..complete);
        }
        Ok(())
    }

    /// Applies one watch event to the view, and returns its resource version.
    fn apply<K: WatchedKind>(&self, line: &[u8]) -> Result<String, Error> {
        let malformed = |error: serde_json::Error| Error::Malformed {
            server: "the API server".to_owned(),
            cause: one_line(&error.to_string()),
        };
        let WatchEvent { r#type: kind, object } = serde_json::from_slice(line).map_err(malformed)?;
        let Envelope { metadata, code, message } = serde_json::from_str(object.get()).map_err(malformed)?;
        match kind {
            "ERROR" => return Err(Error::Refused { code, message: one_line(&message) }),
            "BOOKMARK" => {}
            _ => {
                let (uid, item) = K::read(serde_json::from_str(object.get()).map_err(malformed)?);
                self.sender.send_if_modified(|observed| {
                    let items = K::items_mut(&mut observed.view);
                    match item.filter(|_| kind != "DELETED") {
                        Some(item) if items.get(&uid) == Some(&item) => false,
                        Some(item) => {
                            items.insert(uid, item);
                            true
                        }
                        None => items.remove(&uid).is_some(),
                    }
                });
            }
        }
        Ok(metadata.resource_version)
    }
}
