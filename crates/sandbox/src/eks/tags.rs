//! The tags of clusters and node groups.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::errors::{Error, Result, require};
use super::ids::{Arn, Object, Target};
use super::query;
use super::shapes::{Pairs, from_wire};
use crate::message::Call;

const MAX_TAGS: usize = 50;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TagRequest {
    tags: Pairs,
}

/// Checks the tags that a request sets.
pub(super) fn check(tags: &Pairs) -> Result<()> {
    require(tags.len() <= MAX_TAGS, "A resource has at most 50 tags.")?;
    for (key, value) in tags {
        check_key(key)?;
        require(value.chars().count() <= 256, format!("The value of the tag {key} is over 256 characters long."))?;
    }
    Ok(())
}

fn check_key(key: &str) -> Result<()> {
    require((1..=128).contains(&key.chars().count()), "A tag's key has 1 to 128 characters.")?;
    require(!is_reserved(key), format!("The tag {key} has the reserved prefix aws:."))
}

fn is_reserved(key: &str) -> bool {
    key.to_ascii_lowercase().starts_with("aws:")
}

/// Serves `/tags/ARN`. Its error codes differ from those of EKS's other routes.
pub(super) fn serve(call: &Call, arn: &str, region: &str, clusters: &mut BTreeMap<String, Cluster>) -> Result<Value> {
    let bad_request = |message: String| Error::new(400, "BadRequestException", message);
    if !Arn::parse(arn).is_some_and(|arn| arn.service == "eks" && arn.region == region) {
        return Err(bad_request(format!("{arn} is not the ARN of an EKS resource in {region}.")));
    }
    let tags = find(arn, clusters).ok_or_else(|| Error::new(404, "NotFoundException", format!("No {arn} found.")))?;
    answer(call, tags).map_err(|error| bad_request(error.message))
}

fn find<'a>(arn: &str, clusters: &'a mut BTreeMap<String, Cluster>) -> Option<&'a mut Pairs> {
    let target = Target::parse(arn)?;
    let cluster = clusters.get_mut(target.cluster()?)?;
    match target.object {
        Object::Group(_, name) => {
            let group = &mut cluster.groups.get_mut(name)?.shown;
            (group.nodegroup_arn == arn).then_some(&mut group.tags)
        }
        _ => (cluster.shown.arn == arn).then_some(&mut cluster.shown.tags),
    }
}

fn answer(call: &Call, tags: &mut Pairs) -> Result<Value> {
    match call.method.as_str() {
        "GET" => return Ok(json!({"tags": tags})),
        "POST" => {
            let added = from_wire::<TagRequest>(&call.body)?.tags;
            require(!added.is_empty(), "The request names no tag.")?;
            check(&added)?;
            let kept = tags.keys().filter(|key| !is_reserved(key) && !added.contains_key(*key)).count();
            require(kept + added.len() <= MAX_TAGS, "A resource has at most 50 tags.")?;
            tags.extend(added);
        }
        "DELETE" => {
            let keys = query::repeated(call, "tagKeys");
            require((1..=MAX_TAGS).contains(&keys.len()), "tagKeys names 1 to 50 keys.")?;
            keys.iter().try_for_each(|key| check_key(key))?;
            tags.retain(|key, _| !keys.contains(key));
        }
        method => return Err(Error::request(format!("Tags take no {method}."))),
    }
    Ok(json!({}))
}
