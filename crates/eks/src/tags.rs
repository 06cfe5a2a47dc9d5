//! `tags`, `tags_all`, and the provider's `default_tags` and `ignore_tags`. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use poolwright_model::{Json, LiveContext, Stored, Value, document};
use serde_json::json;

use crate::fields::strings_at;
use crate::table::NODE_GROUP;

const DEFAULT_VARIABLE: &str = "TF_AWS_DEFAULT_TAGS_";
const OWN: &str = "@tags";
const ALL: &str = "@tagsAll";

pub(crate) type Tags = BTreeMap<String, String>;

pub(crate) struct TagPolicy {
    /// The provider's `default_tags`. `None` while even their keys are unknown.
    defaults: Option<BTreeMap<String, Value>>,
    /// The provider's `ignore_tags`. `None` while they are unknown.
    ignored: Option<Ignored>,
}

struct Ignored {
    keys: BTreeSet<String>,
    prefixes: BTreeSet<String>,
}

/// The tags to set and to remove to reach the planned ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TagChange {
    pub set: Tags,
    pub remove: BTreeSet<String>,
}

impl TagPolicy {
    pub(crate) fn read(block: &Value, variables: &BTreeMap<String, String>) -> Self {
        let from_variables = variables
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix(DEFAULT_VARIABLE)?.to_owned(), value.as_str().into())));
        let written = block.at("default_tags.tags");
        let listed = |argument: &str, variable: &str| {
            let from_variable = variables.get(variable).into_iter().flat_map(|list| list.split(',')).map(str::trim);
            let all = block.get("ignore_tags").at(argument).strings().chain(from_variable);
            all.filter(|item| !item.is_empty()).map(str::to_owned).collect()
        };
        Self {
            defaults: (!written.is_unknown()).then(|| from_variables.chain(entries(written)).collect()),
            ignored: (!block.get("ignore_tags").has_unknown()).then(|| Ignored {
                keys: listed("keys", "TF_AWS_IGNORE_TAGS_KEYS"),
                prefixes: listed("key_prefixes", "TF_AWS_IGNORE_TAGS_KEY_PREFIXES"),
            }),
        }
    }

    fn is_ignored(&self, key: &str) -> bool {
        let is_listed = |it: &Ignored| it.keys.contains(key) || it.prefixes.iter().any(|start| key.starts_with(start));
        is_reserved(key) || self.ignored.as_ref().is_some_and(is_listed)
    }

    /// The `tags_all` that a configuration asks for.
    pub(crate) fn all(&self, prior: &Stored, config: &Value) -> Value {
        let (own, is_known) = (config.get("tags"), self.ignored.is_some());
        let Some(mut all) = self.defaults.clone().filter(|_| is_known && !own.is_unknown()) else {
            return Value::Unknown;
        };
        all.extend(entries(own));
        if own.is_null() && !prior.state.get("tags").is_empty() {
            // An omitted `tags` keeps what it has inherited, and so must `tags_all`.
            let planned = NODE_GROUP.plan(prior, config, LiveContext::default()).planned;
            let kept = entries(planned.get("tags")).filter(|(key, _)| !prior.state.get("tags_all").get(key).is_null());
            all = kept.chain(all).collect();
        }
        all.retain(|key, _| !self.is_ignored(key));
        Value::object(all)
    }

    /// Grafts in what `tags` and `tags_all` are read from. `state` tells which tags came from `default_tags`.
    pub(crate) fn graft(&self, group: &mut Json, state: &Value) {
        let (held, held_all) = (state.get("tags"), state.get("tags_all"));
        let default = |key: &str| self.defaults.as_ref()?.get(key);
        let is_managed = |key: &str| !held_all.get(key).is_null() || default(key).is_some();
        let mut live = strings_at(group, "tags");
        // While `ignore_tags` is unknown, drop every unmanaged tag, so that none looks like drift.
        live.retain(|key, _| !self.is_ignored(key) && (self.ignored.is_some() || is_managed(key)));

        let is_from_defaults = |key: &str, value: &str| {
            held.get(key).is_null() && (!held_all.get(key).is_null() || default(key) == Some(&value.into()))
        };
        let mut own = live.clone();
        own.retain(|key, value| !is_from_defaults(key, value));
        let unread = held.entries().filter(|(key, _)| self.is_ignored(key));
        own.extend(unread.filter_map(|(key, value)| Some((key.to_owned(), value.as_str()?.to_owned()))));

        live.retain(|key, _| !held.is_empty() || held_all.is_null() || is_managed(key));
        document::set(group, OWN, json!(own));
        document::set(group, ALL, json!(live));
    }

    /// Compares a grafted document before and after its patch. Once `tags` is in the state, only the tags that the plan
    /// showed are removed.
    pub(crate) fn change(&self, before: &Json, after: &Json, prior: &Value) -> TagChange {
        let [before, mut set] = [before, after].map(configured);
        let was_shown = |key: &str| {
            prior.get("tags").is_null() || ["tags", "tags_all"].iter().any(|map| !prior.get(map).get(key).is_null())
        };
        let goes = |key: &&String| !set.contains_key(*key) && !self.is_ignored(key) && was_shown(key);
        let remove = before.keys().filter(goes).cloned().collect();
        set.retain(|key, value| before.get(key) != Some(value));
        TagChange { set, remove }
    }
}

impl TagChange {
    pub(crate) fn apply(&self, group: &mut Json) {
        let mut tags = strings_at(group, "tags");
        tags.retain(|key, _| !self.remove.contains(key));
        tags.extend(self.set.clone());
        document::set(group, "tags", json!(tags));
    }
}

/// Only AWS itself may set such a tag.
pub(crate) fn is_reserved(key: &str) -> bool {
    key.starts_with("aws:")
}

/// The tags that a grafted document's `tags` and `tags_all` give.
pub(crate) fn configured(group: &Json) -> Tags {
    strings_at(group, OWN).into_iter().chain(strings_at(group, ALL)).collect()
}

fn entries(tags: &Value) -> impl Iterator<Item = (String, Value)> {
    tags.entries().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.to_owned(), value.clone()))
}
