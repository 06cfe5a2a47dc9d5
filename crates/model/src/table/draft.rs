//! From a configuration and a prior state to planned values.

use super::compare::{Around, counterpart};
use super::ownership::{Ownership, place};
use super::{Arg, Change, Context, Flow, Kind, Table, Type, Update};
use crate::{Path, Step, Value, document};

/// Planned values in which what the cloud has yet to choose is still null, so that an unknown is always the user's.
pub(crate) struct Draft {
    pub values: Value,
    open: Vec<Open>,
}

/// A value that the cloud chooses: at once, or again when something that it follows changes.
struct Open {
    path: Path,
    is_new: bool,
    follows: &'static [&'static str],
}

struct Drafter<'a> {
    ownership: &'a Ownership,
    cluster: &'a Value,
    open: Vec<Open>,
}

/// Where a block stands, for the engine and for [`Ownership`].
#[derive(Default)]
struct Position {
    path: Path,
    name: String,
}

impl Draft {
    pub fn new(table: Table, config: &Value, prior: &Value, ownership: &Ownership, cluster: &Value) -> Self {
        let mut drafter = Drafter { ownership, cluster, open: Vec::new() };
        let values = drafter.block(table, config, prior, &Position::default());
        Self { values, open: drafter.open }
    }

    /// The planned values, with what the cloud will choose as unknown.
    pub fn finish(&self, changes: &[Change]) -> Value {
        let mut values = self.values.clone();
        let sent = || changes.iter().filter(|change| change.update != Update::AtCreate);
        for open in self.open.iter().filter(|open| open.is_new || sent().any(|change| open.is_moved_by(change))) {
            if let Some(value) = locate(&mut values, &open.path) {
                *value = Value::Unknown;
            }
        }
        values
    }
}

impl Open {
    fn is_moved_by(&self, change: &Change) -> bool {
        let shared = self.path.0.iter().zip(&change.path.0).take_while(|(a, b)| a == b).count();
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let block_starts = (0..=shared).filter(|&start| matches!(change.path.0.get(start), Some(Step::Attribute(_))));
        let mut changed = block_starts.map(|start| Path(change.path.0[start..].to_vec()).argument());
        self.follows.contains(&"*")
            || changed
                .any(|changed| self.follows.iter().any(|name| is_within(&changed, name) || is_within(name, &changed)))
    }
}

fn locate<'a>(values: &'a mut Value, path: &Path) -> Option<&'a mut Value> {
    path.0.iter().try_fold(values, |value, step| match (value, step) {
        (Value::Map(entries), Step::Attribute(name)) => entries.get_mut(name),
        (Value::List(items), Step::Index(position)) => items.get_mut(*position),
        _ => None,
    })
}

impl Drafter<'_> {
    /// `prior` is null where the block is new.
    fn block(&mut self, table: Table, config: &Value, prior: &Value, at: &Position) -> Value {
        if config.is_unknown() {
            return Value::Unknown;
        }
        let mut planned = Value::Map(Default::default());
        for arg in table {
            let value = self.argument(arg, config, prior, at);
            let is_unchanged = value == *prior.get(arg.name);
            for name in arg.former_names {
                let (configured, held) = (config.get(name), prior.get(name));
                let keeps_prior = is_unchanged && (arg.is_omitted(configured) || !arg.is_omitted(held));
                planned.set(name, if keeps_prior { held } else { configured }.clone());
            }
            planned.set(arg.name, if value.is_null() && arg.ty.is_block() { arg.ty.zero() } else { value });
        }
        planned
    }

    fn argument(&mut self, arg: &Arg, config: &Value, prior: &Value, at: &Position) -> Value {
        let around = [prior, config];
        let (configured, held) = (config.get(arg.name), prior.get(arg.name));
        let default = arg.default();
        let yields =
            !held.is_null() && arg.yields.is_some_and(|test| test(Context { config, prior, cluster: self.cluster }));
        let wanted = match arg.kind {
            Kind::Output => return self.leave_open(arg, prior, at),
            Kind::Kept if arg.is_omitted(configured) => return self.leave_open(arg, prior, at),
            Kind::Kept if arg.leaves_choice(configured) && !held.is_null() => return held.clone(),
            Kind::Defaulted(_) if configured.is_null() => &default,
            _ if arg.shown && prior.is_null() && arg.is_omitted(configured) => return self.leave_open(arg, prior, at),
            _ if arg.is_omitted(configured) => {
                let stays = yields
                    || holds_nothing(arg, around, held)
                    || self.ownership.is_inherited(&document::join(&at.name, arg.name));
                return if stays { held.clone() } else { Value::Null };
            }
            _ => configured,
        };
        match arg.ty.table() {
            _ if wanted.is_unknown() => Value::Unknown,
            _ if yields => held.clone(),
            Some(table) => self.bodies(arg, table, around, at),
            None if arg.same(around, wanted, held) => held.clone(),
            None => wanted.clone(),
        }
    }

    fn leave_open(&mut self, arg: &Arg, prior: &Value, at: &Position) -> Value {
        if prior.is_null() || !arg.follows.is_empty() {
            self.open.push(Open { path: at.path.attribute(arg.name), is_new: prior.is_null(), follows: arg.follows });
        }
        prior.get(arg.name).clone()
    }

    fn bodies(&mut self, arg: &Arg, table: Table, around: Around<'_>, at: &Position) -> Value {
        let [prior, config] = around;
        let held_value = prior.get(arg.name);
        let (wanted, held) = (arg.bodies(config.get(arg.name)), arg.bodies(held_value));
        let is_attribute = matches!(arg.ty, Type::Objects(_));
        // A `dynamic` block over an unknown collection arrives as one item of unknowns, however many there will be.
        if let ([only], true) = (wanted, is_attribute)
            && only.has_unknown()
            && only.entries().all(|(_, value)| value.has_unknown() || value.is_null() || *value == Value::List(vec![]))
        {
            return Value::Unknown;
        }

        let at = Position { path: at.path.attribute(arg.name), name: document::join(&at.name, arg.name) };
        let open_before = self.open.len();
        let pairs = arg.pair(around, wanted, held);
        let mut is_unchanged =
            pairs.iter().flatten().count() == held.iter().filter(|b| !arg.is_idle(around, b)).count();
        let mut planned = Vec::new();
        for (position, (body, pair)) in wanted.iter().zip(pairs).enumerate() {
            let held_body = counterpart(held, pair);
            let name = place(&at.name, arg, held_body, pair.unwrap_or_default());
            let body = self.block(table, body, held_body, &Position { path: arg.body_path(&at.path, position), name });
            is_unchanged &= body == *held_body || arg.is_idle(around, &body);
            planned.push(body);
        }

        // The engines insist on as many blocks as were configured, and a first `[]` takes the collection over.
        let may_keep = if is_attribute {
            !held_value.is_null() || arg.shared || !wanted.is_empty()
        } else {
            wanted.len() == held.len()
        };
        let planned = arg.wrap(planned);
        if is_unchanged && may_keep && !prior.is_null() && planned != *held_value {
            self.open.truncate(open_before);
            return held_value.clone();
        }
        planned
    }
}

/// Whether deleting an owned argument that has this value would change nothing, now or at a later refresh.
fn holds_nothing(arg: &Arg, around: Around<'_>, held: &Value) -> bool {
    match arg.ty {
        _ if arg.is_omitted(held) => true,
        _ if held.is_empty() => arg.shared,
        Type::Block(table) => {
            let is_blank = table.iter().all(|row| row.is_omitted(held.block().get(row.name)));
            is_blank && arg.flow != Flow::Local && !arg.has_presence()
        }
        ty if ty.is_repeated() => held.items().iter().all(|body| arg.is_idle(around, body)),
        ty => arg.injected.is_some() && arg.same(around, &ty.zero(), held),
    }
}
