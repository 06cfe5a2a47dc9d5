//! Values that the cloud chose because of another argument, and that go stale when that argument changes.

use super::compare::counterpart;
use super::patch::store;
use super::{Arg, Change, Derivation, Flow, Table, Update, read};
use crate::{Json, Path, PathStep, Value};

impl Arg {
    /// Whether one of `changes` is to an argument from which the cloud derived this row's value at `path`.
    pub(crate) fn is_stale(&self, path: &Path, changes: &[Change]) -> bool {
        self.omission.derivation.is_some_and(|Derivation { sources, matters }| {
            let mut touching = changes.iter().filter(|change| touches(change, path, sources));
            touching.any(|change| change.after.has_unknown() || matters(&change.before, &change.after))
        })
    }
}

/// Whether a change that is sent concerns one of `names`, each a dotted path from a block around `path`.
pub(crate) fn touches(change: &Change, path: &Path, names: &[&str]) -> bool {
    let shared = path.0.iter().zip(&change.path.0).take_while(|(a, b)| a == b).count();
    let is_within = |inner: &str, outer: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let block_starts = (0..=shared).filter(|&start| matches!(change.path.0.get(start), Some(PathStep::Attribute(_))));
    let mut changed = block_starts.map(|start| Path(change.path.0[start..].to_vec()).argument());
    let is_named = |changed: String| names.iter().any(|name| is_within(&changed, name) || is_within(name, &changed));
    change.update != Update::AtCreate && (names.contains(&"*") || changed.any(is_named))
}

/// Takes each stale value that `planned` leaves to the cloud out of its document. Returns whether there was one.
pub(crate) fn drop_stale(table: Table, planned: &Value, changes: &[Change], json: &mut Json, within: &Path) -> bool {
    let mut is_edited = false;
    for arg in table.iter().filter(|arg| arg.flow == Flow::Both && derives(arg)) {
        let (value, path) = (planned.get(arg.name), within.attribute(arg.name));
        let mut field = arg.field(json).into_owned();
        let edited = match (arg.ty.table(), &mut field) {
            (_, Json::Null) => None,
            _ if (value.is_unknown() || arg.is_omitted(value)) && arg.is_stale(&path, changes) => Some(Json::Null),
            (Some(inner), Json::Array(items)) => {
                let pairs = arg.pair([planned; 2], value.items(), &read::views(inner, items));
                let edits = pairs.into_iter().enumerate().filter(|(position, live)| {
                    let (body, path) = (counterpart(value.items(), Some(*position)), path.index(*position));
                    live.is_some_and(|live| drop_stale(inner, body, changes, &mut items[live], &path))
                });
                (edits.count() > 0).then_some(field)
            }
            (Some(inner), _) => {
                drop_stale(inner, value.block(), changes, &mut field, &arg.body_path(&path, 0)).then_some(field)
            }
            (None, _) => None,
        };
        if let Some(field) = edited {
            store(arg, json, field);
            is_edited = true;
        }
    }
    is_edited
}

fn derives(arg: &Arg) -> bool {
    arg.omission.derivation.is_some() || arg.ty.table().is_some_and(|inner| inner.iter().any(derives))
}
