//! From a patch to the calls that carry it, sent one at a time.

use poolwright_cloud::{Error, Request};
use poolwright_model::table::Patch;
use poolwright_model::{Job, Json, Update, document};

use crate::api::{Api, MAX_CONFLICTS, is_stale};
use crate::name::ClusterName;

pub(crate) struct Call {
    /// Tells this call from the others of its update.
    pub key: &'static str,
    pub request: Request,
}

/// Groups a patch's changes by the first segment of their `via` tags, and builds the request fragment of each group. A
/// tag that starts with `:` names a call of its own, and its value is stored under that tag.
pub(crate) fn fields(patch: &Patch) -> Vec<(&'static str, Json)> {
    let mut groups: Vec<(&str, Json)> = Vec::new();
    let sent = patch.changes.iter().filter(|change| change.update > Update::AtCreate);
    for via in sent.filter_map(|change| change.via.as_ref()) {
        let key = via.tag.split('.').next().unwrap_or(via.tag);
        let position = groups.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
            groups.push((key, Json::Null));
            groups.len() - 1
        });
        // GKE clears a field when its wrapper is empty, and refuses a request with no wrapper.
        match document::get(&patch.body, &via.field).clone() {
            Json::Null => drop(object(document::entry(&mut groups[position].1, key))),
            value => document::set(&mut groups[position].1, via.tag, document::without_grafts(value)),
        }
    }
    groups
}

/// GKE takes a blue-green batch's size as a share or as a count, so the one that is set displaces the other.
pub(crate) fn keep_one_batch_size(Patch { body, changes }: &mut Patch) {
    const SIZES: [&str; 2] = ["batchPercentage", "batchNodeCount"];
    for (set, other) in SIZES.into_iter().zip(SIZES.into_iter().rev()) {
        let chosen = changes.iter().filter(|change| !change.after.is_zero());
        for policy in chosen.filter_map(|change| change.field.strip_suffix(set)) {
            document::take(body, &format!("{policy}{other}"));
        }
    }
}

/// Replaces `json` with an empty object, unless it is an object already.
fn object(json: &mut Json) -> &mut Json {
    if !json.is_object() {
        *json = Json::Object(Default::default());
    }
    json
}

/// Sends each call once. `pending` rereads the object and lists the remaining calls, so each call carries a current
/// etag or fingerprint.
pub(crate) async fn send_all<F>(
    api: &Api,
    cluster: &ClusterName,
    job: &Job,
    pending: impl Fn() -> F,
) -> Result<(), Error>
where
    F: Future<Output = Result<Vec<Call>, Error>>,
{
    let (mut sent, mut conflicts) = (Vec::new(), 0);
    while let Some(Call { key, request }) = pending().await?.into_iter().find(|call| !sent.contains(&call.key)) {
        match api.run(cluster, request, job).await {
            Err(error) if is_stale(&error) && conflicts < MAX_CONFLICTS => conflicts += 1,
            outcome => sent.push(outcome.map(|()| key)?),
        }
    }
    Ok(())
}

pub(crate) fn no_longer_exists(what: impl std::fmt::Display) -> Error {
    Error::OperationFailed(format!("{what} no longer exists. Plan again."))
}
