//! From the difference between prior and planned values to an edit of the API's document.

use super::compare::{Around, counterpart};
use super::{Arg, Codec, Flow, Kind, Table, Type, Update, read};
use crate::{Json, Path, Value, document};

/// A document with the planned difference in it. Whatever else it held is still there.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    /// The edited document.
    pub body: Json,
    /// Only what the document did not already satisfy. With none, there is nothing to send.
    pub changes: Vec<Change>,
}

/// One argument that changes, or one block that comes or goes.
#[derive(Clone, Debug)]
pub struct Change {
    /// The row that changes.
    pub arg: &'static Arg,
    /// Where the value stands in the resource.
    pub path: Path,
    /// `path` up to the first repeated block, so that it exists in both the prior and the planned values.
    pub anchor: Path,
    /// Never [`Update::AsParent`].
    pub update: Update,
    /// The condition that gave `update`, if it was not the row's usual one.
    pub when: Option<&'static str>,
    /// The dotted JSON path from the document's root, without array positions.
    pub field: String,
    /// The nearest [`Arg::via`].
    pub via: Option<Via>,
    /// The prior value. If a repeated block gains an item, this is null and `path` is the item's. If it loses one, this
    /// is the item's body, `after` is null and `path` is the block's.
    pub before: Value,
    /// The planned value. See `before` for the items of a repeated block.
    pub after: Value,
    /// Live entries that the prior state did not show, and that are lost as the API replaces the whole collection.
    pub lost: Vec<String>,
}

/// The call or request field that carries a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Via {
    /// What the row gave to [`Arg::via`].
    pub tag: &'static str,
    /// The JSON path of the row that has the tag.
    pub field: String,
}

impl Patch {
    /// The most drastic update among the changes.
    pub fn update(&self) -> Option<Update> {
        self.changes.iter().map(|change| change.update).max()
    }

    /// Whether the API has to be told.
    pub fn needs_request(&self) -> bool {
        self.update().is_some_and(|update| update > Update::AtCreate)
    }
}

/// What an unknown in the planned values stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnknownMeaning {
    /// At plan: a configured value, which may be anything.
    Change,
    /// At apply: a value that the cloud will choose.
    Stay,
}

/// `prior` is null for a create.
pub(crate) fn patch(table: Table, prior: &Value, planned: &Value, mut body: Json, unknowns: UnknownMeaning) -> Patch {
    let mut patcher = Patcher { unknowns, changes: Vec::new() };
    patcher.block(table, [prior, planned], &mut body, &Scope::root(prior.is_null()));
    Patch { body, changes: patcher.changes }
}

/// What a row takes from the blocks around it.
#[derive(Clone)]
struct Scope {
    path: Path,
    anchor: Option<Path>,
    field: String,
    update: Update,
    when: Option<&'static str>,
    ceiling: Update,
    via: Option<Via>,
    /// The object that the block describes is being created.
    is_new: bool,
}

impl Scope {
    fn root(is_new: bool) -> Self {
        let (path, field) = Default::default();
        Self {
            path,
            anchor: None,
            field,
            update: Update::InPlace,
            when: None,
            ceiling: Update::Replace,
            via: None,
            is_new,
        }
    }

    fn enter(&self, arg: &Arg, before: &Value, after: &Value) -> Self {
        let (mut update, mut when) =
            if arg.update == Update::AsParent { (self.update, self.when) } else { (arg.update, None) };
        if let Some(exception) = arg.changing.exception
            && (exception.test)(before, after)
        {
            (update, when) = (exception.update, Some(exception.when));
        }
        let (path, field) = (self.path.attribute(arg.name), document::join(&self.field, arg.path));
        Self {
            anchor: self.anchor.clone().or_else(|| arg.ty.is_repeated().then(|| path.clone())),
            via: arg.api.via.map(|tag| Via { tag, field: field.clone() }).or_else(|| self.via.clone()),
            update: update.min(self.ceiling),
            ceiling: self.ceiling.min(arg.changing.ceiling),
            is_new: self.is_new,
            path,
            field,
            when,
        }
    }

    fn body(&self, arg: &Arg, position: usize) -> Self {
        Self { path: arg.body_path(&self.path, position), ..self.clone() }
    }

    fn change(&self, arg: &'static Arg, before: &Value, after: &Value) -> Change {
        let Self { path, anchor, field, update, when, via, .. } = self.clone();
        let anchor = anchor.unwrap_or_else(|| path.clone());
        Change {
            arg,
            path,
            anchor,
            update,
            when,
            field,
            via,
            before: before.clone(),
            after: after.clone(),
            lost: vec![],
        }
    }
}

struct Patcher {
    unknowns: UnknownMeaning,
    changes: Vec<Change>,
}

impl Patcher {
    /// `around` is the block's prior and planned body, either of which is null where there is none.
    /// Returns whether `json` was written to.
    fn block(&mut self, table: Table, around: Around<'_>, json: &mut Json, scope: &Scope) -> bool {
        let mut is_written = false;
        for arg in table.iter().filter(|arg| arg.flow != Flow::Local && !matches!(arg.kind, Kind::Output)) {
            let [before, after] = around.map(|block| block.get(arg.name));
            let is_untouched = before == after || (arg.is_omitted(before) && arg.is_omitted(after));
            let leaves_choice = arg.leaves_choice(after) && arg.omission.off.is_none();
            if is_untouched || leaves_choice || (after.is_unknown() && self.unknowns == UnknownMeaning::Stay) {
                continue;
            }
            let field = arg.field(json);
            let written = match arg.ty.table() {
                Some(_) if after.is_unknown() => self.unknown_block(arg, before, scope),
                Some(table) if arg.ty.is_repeated() => self.repeated(arg, table, around, &field, scope),
                Some(table) => self.single(arg, table, around, field.into_owned(), scope),
                None => self.leaf(arg, around, &field, scope),
            };
            if let Some(field) = written {
                store(arg, json, field);
                is_written = true;
            }
        }
        is_written
    }

    /// Nothing is known of what the block will hold. Only its own row can say that this replaces the object.
    fn unknown_block(&mut self, arg: &'static Arg, before: &Value, scope: &Scope) -> Option<Json> {
        self.changes.push(scope.enter(arg, before, &Value::Unknown).change(arg, before, &Value::Unknown));
        None
    }

    fn leaf(&mut self, arg: &'static Arg, around: Around<'_>, field: &Json, scope: &Scope) -> Option<Json> {
        let [before, after] = around.map(|block| block.get(arg.name));
        let is_reset = after.is_null() || after.as_str() == Some("") || arg.is_unset_number(after);
        let target = match (is_reset, arg.omission.reset().or(arg.api.absent), arg.ty) {
            (false, _, _) => after.clone(),
            _ if matches!(arg.kind, Kind::Defaulted(_)) => arg.default(),
            (true, Some(reset), _) if arg.omission.reset().is_some() || matches!(arg.ty, Type::Bool) => reset.value(),
            (true, _, Type::Bool | Type::List(_) | Type::Set(_) | Type::Map(_)) => arg.ty.zero(),
            (true, _, _) => Value::Null,
        };
        let is_blind = arg.flow == Flow::WriteOnly && !scope.is_new;
        let live = if is_blind && !before.is_null() { before.clone() } else { arg.decode(field) };
        let target = merge(arg, around, target, &live);

        let meaning = if target.is_null() { arg.decode(&Json::Null) } else { target.clone() };
        let sibling = arg.changing.exception.and_then(|exception| exception.sibling);
        let [from, to] = sibling.map_or([&live, &meaning], |name| around.map(|block| block.get(name)));
        if arg.same(around, &meaning, &live) {
            // A configured zero is sent although the absent field reads as zero, as the cloud's default may differ. It
            // is not sent for an immutable field, where the cloud could take it for a change.
            let may_send = || around[0].is_null() || scope.enter(arg, from, to).update < Update::Rotate;
            return (field.is_null() && !is_reset && may_send()).then(|| arg.api.codec.encode(&target));
        }
        let mut change = scope.enter(arg, from, to).change(arg, &live, after);
        if before.is_null() && !target.has_unknown() {
            let kept = arg.entries_of(&target);
            let lost = arg.entries_of(&live).into_iter().map(|(identity, _)| identity);
            change.lost = lost.filter(|identity| !kept.iter().any(|(own, _)| own == identity)).collect();
        }
        // An import cannot read a write-only value, so giving it one afterwards must not rebuild anything.
        if is_blind && !before.is_null() && before.is_zero() && change.update >= Update::Rotate {
            change.update = Update::AtCreate;
        }
        let is_sent = scope.is_new || change.update != Update::AtCreate;
        self.changes.push(change);
        is_sent.then(|| arg.api.codec.encode(&target))
    }

    fn single(
        &mut self,
        arg: &'static Arg,
        table: Table,
        around: Around<'_>,
        mut field: Json,
        scope: &Scope,
    ) -> Option<Json> {
        let [before, after] = around.map(|block| block.get(arg.name));
        let scope = scope.enter(arg, before, after);
        let is_wanted = !arg.is_omitted(after);
        let is_switched = arg.has_presence() && arg.is_present(&field) != is_wanted;
        if is_switched {
            self.changes.push(scope.change(arg, before, after));
            if field.is_null() {
                field = Json::Object(Default::default());
            }
            arg.api.switch.inspect(|flag| document::set(&mut field, flag, is_wanted));
        }
        let is_written = self.block(table, [before.block(), after.block()], &mut field, &scope.body(arg, 0));
        let is_removed = !is_wanted && matches!(arg.api.codec, Codec::Custom { .. });
        (is_switched || is_written).then_some(if is_removed { Json::Null } else { field })
    }

    fn repeated(
        &mut self,
        arg: &'static Arg,
        table: Table,
        around: Around<'_>,
        field: &Json,
        scope: &Scope,
    ) -> Option<Json> {
        let [before, after] = around.map(|block| block.get(arg.name));
        let scope = scope.enter(arg, before, after);
        let changes_before = self.changes.len();
        let items = field.as_array().map_or(&[][..], Vec::as_slice);
        let views = read::views(table, items);
        let in_prior = arg.pair(around, after.items(), before.items());
        let in_live = arg.pair(around, after.items(), &views);

        let mut array = Vec::new();
        for (position, body) in after.items().iter().enumerate().filter(|(_, body)| !arg.is_ignored_item(around, body))
        {
            let scope = scope.body(arg, position);
            if let Some(live) = in_live[position] {
                let mut item = items[live].clone();
                self.block(table, [counterpart(before.items(), in_prior[position]), body], &mut item, &scope);
                array.push(item);
            } else {
                self.changes.push(scope.change(arg, &Value::Null, body));
                array.push(patch(table, &Value::Null, body, Json::Object(Default::default()), self.unknowns).body);
            }
        }

        let ours = arg.pair(around, before.items(), &views);
        for (position, view) in views.iter().enumerate().filter(|(position, _)| !in_live.contains(&Some(*position))) {
            let is_ours = ours.contains(&Some(position));
            if arg.is_ignored_item(around, view) || (arg.entries.shared && !is_ours) {
                array.push(items[position].clone());
            } else {
                let lost = if is_ours { vec![] } else { vec![arg.identity(view)] };
                self.changes.push(Change { lost, ..scope.change(arg, view, &Value::Null) });
            }
        }
        (self.changes.len() > changes_before).then_some(Json::Array(array))
    }
}

/// A collection's wanted entries, and the live ones that are not ours to remove.
fn merge(arg: &Arg, around: Around<'_>, target: Value, live: &Value) -> Value {
    if target.is_unknown() || (!arg.entries.shared && arg.entries.injected.is_none()) {
        return target;
    }
    let mut entries = arg.entries_of(&target);
    entries.retain(|(identity, _)| !arg.is_injected(around, identity));
    let ours: Vec<String> =
        arg.entries_of(around[0].get(arg.name)).iter().chain(&entries).map(|(own, _)| own.clone()).collect();
    let stays =
        |identity: &String| arg.is_injected(around, identity) || (arg.entries.shared && !ours.contains(identity));
    arg.collect(entries.into_iter().chain(arg.entries_of(live).into_iter().filter(|(identity, _)| stays(identity))))
}

pub(super) fn store(arg: &Arg, json: &mut Json, field: Json) {
    let Codec::Custom { write, .. } = arg.api.codec else { return document::set(json, arg.path, field) };
    let mut place = document::get(json, arg.path).clone();
    write(field, &mut place);
    document::set(json, arg.path, place);
}
