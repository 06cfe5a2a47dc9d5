//! From a configuration and a prior state to planned values.

use super::compare::{Around, counterpart};
use super::derived::touches;
use super::ownership::{Ownership, body_name};
use super::{Arg, Change, Flow, Kind, RowContext, Table, Type};
use crate::{Json, Path, PathStep, Value, document};

/// Planned values in which what the cloud has yet to choose is still null. So every unknown in them comes from the
/// configuration.
pub(crate) struct Draft {
    pub values: Value,
    maybe_unknown: Vec<MaybeUnknown>,
    deleted: Vec<Deleted>,
}

/// A kept argument that we applied, and that the configuration no longer has.
#[derive(Clone, Debug)]
pub struct Deleted {
    /// The deleted argument.
    pub path: Path,
    /// What the plan's warning says of it.
    pub effect: Deletion,
}

/// What deleting a kept argument does in the cloud.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    /// Nothing: the cloud keeps the value.
    Stays,
    /// The block gets its [`super::Off`] values.
    SwitchedOff,
    /// Whether the block is there is not known until apply.
    MayBeSwitchedOff,
    /// An argument that the value is derived from changes too, so the cloud chooses it again.
    ChosenAgain,
}

/// A value that may have to be planned as unknown.
struct MaybeUnknown {
    arg: &'static Arg,
    path: Path,
    when: When,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum When {
    Always,
    /// Something that the row follows, or is derived from, changes.
    SourceChanged,
    /// Something that it is derived from changes.
    Stale,
}

/// Who decides whether a configured value is a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Planner {
    Us,
    /// A saved plan has decided, so a value that differs is sent even where [`Arg::yields`] would keep the prior one.
    SavedPlan,
}

struct Drafter<'a> {
    planner: Planner,
    ownership: &'a Ownership,
    cluster: &'a Value,
    maybe_unknown: Vec<MaybeUnknown>,
    deleted: Vec<Deleted>,
}

/// A value's path for the engine, and its name for [`Ownership`].
#[derive(Default)]
struct Position {
    path: Path,
    name: String,
}

impl Position {
    fn of(&self, arg: &Arg) -> Self {
        Self { path: self.path.attribute(arg.name), name: document::join(&self.name, arg.name) }
    }

    /// The position of this block's only body.
    fn inside(&self) -> Self {
        Self { path: self.path.index(0), name: self.name.clone() }
    }
}

impl Draft {
    pub(crate) fn new(
        table: Table,
        config: &Value,
        prior: &Value,
        ownership: &Ownership,
        cluster: &Value,
        planner: Planner,
    ) -> Self {
        let mut drafter = Drafter { planner, ownership, cluster, maybe_unknown: Vec::new(), deleted: Vec::new() };
        let values = drafter.block(table, config, prior, &Position::default());
        Self { values, maybe_unknown: drafter.maybe_unknown, deleted: drafter.deleted }
    }

    /// The planned values, with what the cloud will choose as unknown.
    pub(crate) fn finish(&self, changes: &[Change]) -> Value {
        let has_changed_source = |value: &MaybeUnknown| {
            changes.iter().any(|change| touches(change, &value.path, value.arg.omission.follows))
        };
        let is_due = |value: &MaybeUnknown| {
            value.when == When::Always
                || value.is_stale(changes)
                || (value.when == When::SourceChanged && has_changed_source(value))
        };
        self.replacing(is_due, |_| Value::Unknown)
    }

    /// The values for the rules, without those that the cloud will choose again.
    pub(crate) fn without_stale(&self, changes: &[Change]) -> Value {
        self.replacing(
            |value| value.is_stale(changes),
            |arg| if arg.ty.is_block() { arg.ty.zero() } else { Value::Null },
        )
    }

    pub(crate) fn deleted(&self, changes: &[Change]) -> Vec<Deleted> {
        let updated = self.deleted.iter().cloned().map(|Deleted { path, effect }| {
            let is_stale = self.maybe_unknown.iter().any(|value| value.path == path && value.is_stale(changes));
            Deleted { path, effect: if is_stale { Deletion::ChosenAgain } else { effect } }
        });
        updated.collect()
    }

    fn replacing(&self, is_due: impl Fn(&MaybeUnknown) -> bool, with: fn(&Arg) -> Value) -> Value {
        let mut values = self.values.clone();
        for value in self.maybe_unknown.iter().filter(|value| is_due(value)) {
            if let Some(place) = locate(&mut values, &value.path) {
                *place = with(value.arg);
            }
        }
        values
    }
}

impl MaybeUnknown {
    fn is_stale(&self, changes: &[Change]) -> bool {
        self.when != When::Always && self.arg.is_stale(&self.path, changes)
    }
}

fn locate<'a>(values: &'a mut Value, path: &Path) -> Option<&'a mut Value> {
    path.0.iter().try_fold(values, |value, step| match (value, step) {
        (Value::Map(entries), PathStep::Attribute(name)) => entries.get_mut(name),
        (Value::List(items), PathStep::Index(position)) => items.get_mut(*position),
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
            let value = self.argument(arg, [prior, config], &at.of(arg));
            let is_unchanged = value == *prior.get(arg.name);
            for name in arg.compatibility.former_names {
                let (configured, held) = (config.get(name), prior.get(name));
                let keeps_prior = is_unchanged && (arg.is_omitted(configured) || !arg.is_omitted(held));
                let is_undecided = value.is_unknown() && !arg.is_omitted(held) && configured != held;
                let former = if keeps_prior { held } else { configured };
                planned.set(name, if is_undecided { Value::Unknown } else { former.clone() });
            }
            planned.set(arg.name, if value.is_null() && arg.ty.is_block() { arg.ty.zero() } else { value });
        }
        planned
    }

    fn argument(&mut self, arg: &'static Arg, around: Around<'_>, at: &Position) -> Value {
        let [prior, config] = around;
        let (configured, held) = (config.get(arg.name), prior.get(arg.name));
        let is_inherited = self.ownership.is_inherited(&at.name);
        let yields = match arg.changing.yields {
            _ if self.planner == Planner::SavedPlan && !arg.is_omitted(configured) && configured != held => Some(false),
            Some(test) if !held.is_null() => {
                RowContext::new(around, self.cluster, self.ownership, &at.name).decide(test)
            }
            _ => Some(false),
        };
        let default = arg.default();
        let is_omitted = arg.is_omitted(configured);
        let value = match arg.kind {
            _ if prior.is_null()
                && is_omitted
                && (arg.omission.shown || matches!(arg.kind, Kind::Output | Kind::Kept)) =>
            {
                self.maybe_unknown.push(MaybeUnknown { arg, path: at.path.clone(), when: When::Always });
                return Value::Null;
            }
            Kind::Output => return self.leave(arg, held, at, When::SourceChanged),
            Kind::Kept if is_omitted || (arg.leaves_choice(configured) && !held.is_null()) => {
                self.leave(arg, held, at, if is_omitted { When::SourceChanged } else { When::Stale });
                return if yields == Some(true) { held.clone() } else { self.deletion(arg, around, at) };
            }
            _ if configured.is_unknown() => {
                let known = self.deleted.len();
                self.switched_off(arg, around, at);
                self.deleted[known..].iter_mut().for_each(|it| it.effect = Deletion::MayBeSwitchedOff);
                return Value::Unknown;
            }
            _ if yields == Some(true) => return held.clone(),
            Kind::Defaulted(_) if is_omitted => self.wanted(arg, &default, around, at),
            Kind::Defaulted(_) if arg.means_unset(configured) && arg.same(around, &default, held) => held.clone(),
            _ if !is_omitted => self.wanted(arg, configured, around, at),
            _ if is_inherited => return self.leave(arg, held, at, When::Stale),
            _ if holds_nothing(arg, around, held) => return held.clone(),
            _ => Value::Null,
        };
        // The engine plans again at apply, with nothing unknown, and `Arg::yields` may then keep the prior value.
        if yields.is_none() && value != *held { Value::Unknown } else { value }
    }

    fn wanted(&mut self, arg: &'static Arg, wanted: &Value, around: Around<'_>, at: &Position) -> Value {
        let held = around[0].get(arg.name);
        if let Some(table) = arg.ty.table() {
            return self.bodies(arg, table, around, at);
        }
        let is_unset_already =
            held.is_null() && wanted.is_zero() && !around[0].is_null() && arg.is_read_when_null(self.ownership);
        let is_absent = arg.stands_for_absence(held)
            && arg.flow == Flow::Both
            && (held.is_empty() || !matches!(arg.kind, Kind::Owned) || self.ownership.is_inherited(&at.name));
        let is_reset_already =
            wanted.as_str() == Some("") && arg.omission.reset().is_some_and(|it| arg.same(around, &it.value(), held));
        if is_unset_already
            || is_reset_already
            || arg.same(around, wanted, held)
            || (is_absent && arg.same(around, wanted, &arg.decode(&Json::Null)))
        {
            return held.clone();
        }
        // Once it is known, `wanted` may mean the same as the prior value, whose spelling is then planned.
        if arg.may_become_same(around, wanted, held) && !fits_into(wanted, held) {
            self.maybe_unknown.push(MaybeUnknown { arg, path: at.path.clone(), when: When::Always });
        }
        wanted.clone()
    }

    /// Keeps the prior value of an argument that the cloud chooses, and notes it, and the rows inside it, as unknown if
    /// the arguments that the choice depends on change.
    fn leave(&mut self, arg: &'static Arg, held: &Value, at: &Position, when: When) -> Value {
        let may_go_stale = arg.omission.derivation.is_some() && !(matches!(arg.kind, Kind::Owned) && held.is_zero());
        if may_go_stale || (when == When::SourceChanged && !arg.omission.follows.is_empty()) {
            self.maybe_unknown.push(MaybeUnknown { arg, path: at.path.clone(), when });
        }
        if let (Type::Block(table), [body]) = (arg.ty, held.items()) {
            let inside = at.inside();
            table.iter().for_each(|row| drop(self.leave(row, body.get(row.name), &inside.of(row), When::Stale)));
        }
        held.clone()
    }

    /// The planned value of a kept argument that the configuration omits. It is the prior one, unless we applied a
    /// block that can be switched off.
    fn deletion(&mut self, arg: &'static Arg, around: Around<'_>, at: &Position) -> Value {
        let held = around[0].get(arg.name);
        if !self.ownership.was_applied(&at.name) || holds_nothing(arg, around, held) {
            return held.clone();
        }
        let value = self.switched_off(arg, around, at);
        match arg.omission.off {
            Some(off) if value != *held || off.apply(arg, held) == *held => {}
            // Something inside it is switched off, so only the rest stays.
            None if value != *held => {
                let (body, inside) = (held.block(), at.inside());
                for row in arg.ty.table().unwrap_or_default() {
                    self.deletion(row, [body, &Value::Null], &inside.of(row));
                }
            }
            _ => self.deleted.push(Deleted { path: at.path.clone(), effect: Deletion::Stays }),
        }
        value
    }

    fn switched_off(&mut self, arg: &'static Arg, around: Around<'_>, at: &Position) -> Value {
        let held = around[0].get(arg.name);
        let (Type::Block(table), [body]) = (arg.ty, held.items()) else { return held.clone() };
        if let Some(off) = arg.omission.off.filter(|_| self.ownership.was_applied(&at.name)) {
            let value = off.apply(arg, held);
            return match RowContext::new(around, self.cluster, self.ownership, &at.name).decide(off.unless) {
                _ if value == *held => value,
                None => Value::Unknown,
                Some(true) => held.clone(),
                Some(false) => {
                    self.deleted.push(Deleted { path: at.path.clone(), effect: Deletion::SwitchedOff });
                    value
                }
            };
        }
        let (mut edited, inside) = (body.clone(), at.inside());
        for row in table {
            edited.set(row.name, self.switched_off(row, [body, &Value::Null], &inside.of(row)));
        }
        arg.wrap(vec![edited])
    }

    fn bodies(&mut self, arg: &'static Arg, table: Table, around: Around<'_>, at: &Position) -> Value {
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

        let count_before = self.maybe_unknown.len();
        let pairs = arg.pair(around, wanted, held);
        let mut is_unchanged =
            pairs.iter().flatten().count() == held.iter().filter(|b| !arg.is_ignored_item(around, b)).count();
        let (mut planned, mut may_all_stay) = (Vec::new(), !held_value.is_null());
        for (position, (body, pair)) in wanted.iter().zip(pairs).enumerate() {
            let held_body = counterpart(held, pair);
            let name = body_name(&at.name, arg, held_body, pair.unwrap_or_default());
            let body = self.block(table, body, held_body, &Position { path: arg.body_path(&at.path, position), name });
            is_unchanged &= body == *held_body || arg.is_ignored_item(around, &body);
            may_all_stay &= arg.is_ignored_item(around, &body)
                || fits_into(&body, held_body)
                || (pair.is_none() && body.has_unknown());
            planned.push(body);
        }

        // Upstream's state has no block where the configured one asks for nothing.
        let is_unread = held.is_empty() && !prior.is_null() && self.ownership.is_handed_over();
        if is_unread && !wanted.is_empty() && asks_for_nothing(arg, &Value::List(planned.clone())) {
            self.maybe_unknown.truncate(count_before);
            return held_value.clone();
        }
        // The engines require as many blocks as were configured. And an attribute that goes from null to `[]` must show
        // as a change, since we own the collection from then on.
        let may_keep = if is_attribute {
            !held_value.is_null() || arg.entries.shared || !wanted.is_empty()
        } else {
            wanted.len() == held.len()
        };
        let planned = arg.wrap(planned);
        if is_unchanged && may_keep && !prior.is_null() && planned != *held_value {
            self.maybe_unknown.truncate(count_before);
            return held_value.clone();
        }
        // Once it is known, the list may be the prior one in another order, and the prior order is then planned.
        let is_reordered = arg.ty.is_repeated() && planned.has_unknown() && !fits_into(&planned, held_value);
        if is_reordered && may_keep && may_all_stay {
            self.maybe_unknown.push(MaybeUnknown { arg, path: at.path.clone(), when: When::Always });
        }
        planned
    }
}

/// Whether `whole` has every known part of `part`, spelt the same and in the same place.
pub(super) fn fits_into(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Unknown, _) => true,
        (Value::List(these), Value::List(those)) => {
            these.len() == those.len() && these.iter().zip(those).all(|(this, that)| fits_into(this, that))
        }
        (Value::Map(these), Value::Map(those)) => {
            these.keys().eq(those.keys()) && these.values().zip(those.values()).all(|(a, b)| fits_into(a, b))
        }
        _ => part == whole,
    }
}

/// Whether deleting an argument that has this value would change nothing, now or at a later refresh.
fn holds_nothing(arg: &Arg, around: Around<'_>, held: &Value) -> bool {
    match arg.ty {
        _ if arg.is_omitted(held) || arg.leaves_choice(held) => true,
        _ if held.is_empty() => arg.entries.shared,
        Type::Block(table) => {
            let is_blank = table.iter().all(|row| row.is_omitted(held.block().get(row.name)));
            is_blank && arg.flow != Flow::Local && !arg.has_presence()
        }
        ty if ty.is_repeated() => held.items().iter().all(|body| arg.is_ignored_item(around, body)),
        ty => arg.entries.injected.is_some() && arg.same(around, &ty.zero(), held),
    }
}

/// Whether a block is empty all the way down, and means nothing by being there.
fn asks_for_nothing(arg: &Arg, value: &Value) -> bool {
    let Some(table) = arg.ty.table().filter(|_| !value.is_empty()) else { return value.is_empty() };
    let is_blank = |body: &Value| {
        let is_off = |row: &Arg| arg.is_block_of_flags() && body.get(row.name).is_zero();
        table.iter().all(|row| is_off(row) || asks_for_nothing(row, body.get(row.name)))
    };
    arg.flow == Flow::Both && !arg.has_presence() && !value.has_unknown() && value.items().iter().all(is_blank)
}
