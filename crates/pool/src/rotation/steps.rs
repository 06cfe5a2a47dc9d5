//! The steps of a rotation, worked out from what the cloud holds. The plan lists these, and the apply takes them.

use std::time::Duration;

use poolwright_model::table::{Change, Kind};
use poolwright_model::{Diagnostic, Json, Type, Update};

use crate::pool::named;
use crate::settings::{Settings, format_duration};
use crate::{Condition, Pool, PoolFormat};

/// One step of a rotation. Each is safe to repeat.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RotationStep {
    CreateTemporary(String),
    /// Creates the pool with the planned settings.
    Create(String),
    /// Drains an outdated pool onto another, usually the temporary pool, and deletes it.
    Retire {
        pool: String,
        onto: String,
        soak: Duration,
    },
    /// Drains a temporary pool, or another that an earlier run created, onto `onto`, and deletes it.
    Return {
        pool: String,
        onto: String,
    },
    /// Takes our marker off a renamed pool.
    Unmark(String),
}

impl RotationStep {
    pub(crate) fn describe(&self, deletes_first: bool) -> String {
        match self {
            Self::CreateTemporary(pool) if deletes_first => {
                format!("create {pool} with no nodes, to record the rotation")
            }
            Self::CreateTemporary(pool) => format!("create the temporary pool {pool}"),
            Self::Create(pool) => format!("create {pool} as planned"),
            Self::Retire { pool, onto, soak } => {
                let drain =
                    if deletes_first { "evict the pods".to_owned() } else { format!("move the pods to {onto}") };
                let soak =
                    if soak.is_zero() { String::new() } else { format!(", soak for {}", format_duration(*soak)) };
                format!("{drain}{soak}, and delete {pool}")
            }
            Self::Return { pool, onto } if deletes_first => format!("wait for the nodes of {onto}, and delete {pool}"),
            Self::Return { pool, onto } => format!("move the pods to {onto}, and delete {pool}"),
            Self::Unmark(pool) => format!("remove the rotation's marker from {pool}"),
        }
    }
}

/// What the configuration asks of the pool.
pub(crate) struct DesiredPool<'a> {
    /// The pool's name in the state.
    pub name: &'a str,
    pub new_name: &'a str,
    pub document: &'a Json,
    /// The planned changes, relative to the pool as its resource reads it.
    pub changes: &'a [&'a Change],
    pub soak: Duration,
}

impl DesiredPool<'_> {
    fn rebuilding(&self, format: &PoolFormat, least: Update) -> impl Iterator<Item = &Change> {
        let is_rename = |it: &Change| it.arg.name == format.arguments.name && it.before.as_str() == Some(self.name);
        self.changes.iter().copied().filter(move |change| change.update >= least && !is_rename(change))
    }

    /// Tells a temporary pool that was made for these changes from one that was made for others.
    ///
    /// The digest also covers arguments that the changes newly set, even in place. No state records those until the
    /// rotation ends. If the user removed one meanwhile, it would be copied from the temporary pool to the new one as
    /// if someone else had set it.
    pub(crate) fn digest(&self, format: &PoolFormat) -> String {
        let is_newly_set = |it: &&&Change| {
            let may_gain = it.before.is_zero() || is_collection(it);
            it.update == Update::InPlace && matches!(it.arg.kind, Kind::Owned) && may_gain && !it.after.is_zero()
        };
        let entry = |it: &&Change| if is_collection(it) { digest_entry(it) } else { format!("{};", it.arg.name) };
        let newly_set: String = self.changes.iter().filter(is_newly_set).map(entry).collect();
        fnv_1a(&(self.rebuilds(format) + &newly_set))
    }

    /// Whether a pool with this digest suits these changes. One that lacks only the newly set arguments does. Releases
    /// before 0.5.0 wrote only that kind of digest.
    fn is_met_by(&self, format: &PoolFormat, digest: &str) -> bool {
        digest == self.digest(format) || digest == fnv_1a(&self.rebuilds(format))
    }

    fn rebuilds(&self, format: &PoolFormat) -> String {
        self.rebuilding(format, Update::RecreatesNodes).map(digest_entry).collect()
    }
}

fn is_collection(change: &Change) -> bool {
    change.arg.ty.is_repeated() || matches!(change.arg.ty, Type::List(_) | Type::Set(_) | Type::Map(_))
}

fn digest_entry(change: &Change) -> String {
    format!("{}={};", change.arg.name, change.after.to_json())
}

fn fnv_1a(text: &str) -> String {
    let hash = text.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{hash:08x}")
}

/// The steps that remain. A pool with a marker exists from the first step to the last, so the cloud
/// alone shows whether work is left.
pub(crate) fn steps(
    format: &PoolFormat,
    pools: &[Pool],
    desired: &DesiredPool<'_>,
    settings: &Settings,
) -> Result<Vec<RotationStep>, Diagnostic> {
    let created = format.created_for(&Vec::from_iter(pools.iter().map(|pool| &pool.document)), desired.name);
    let created: Vec<&Pool> = created.iter().filter_map(|pool| named(pools, pool.name)).collect();
    let is_renamed = desired.new_name != desired.name;
    let target = named(pools, desired.new_name);
    let is_temporary = |pool: &Pool| pool.marker.as_ref().is_some_and(|marker| marker.successor != pool.name);
    if is_renamed && target.is_some_and(|pool| is_temporary(pool) || created.iter().all(|own| own.name != pool.name)) {
        return Err(taken(desired.name, desired.new_name, "Choose another name for the pool."));
    }
    // After two renames the changes may be from the first renamed pool, while the second has them already.
    let is_made_as_desired =
        |pool: &Pool| pool.marker.iter().flat_map(|it| &it.changes).any(|digest| desired.is_met_by(format, digest));
    let is_second_rename = created.iter().filter(|pool| !is_temporary(pool)).count() > 1;
    let is_outdated = desired.rebuilding(format, Update::Rotate).next().is_some()
        && !(is_second_rename && target.is_some_and(is_made_as_desired));
    let fit = target.filter(|pool| !is_outdated && (pool.condition != Condition::Failed || created.is_empty()));
    let old = named(pools, desired.name).filter(|_| is_renamed);
    let in_the_way: Vec<&Pool> = old.into_iter().chain(target.filter(|_| fit.is_none())).collect();
    let mut stand_ins: Vec<&Pool> = created.into_iter().filter(|pool| pool.name != desired.new_name).collect();
    if in_the_way.is_empty() && stand_ins.is_empty() && target.is_none() {
        return Ok(Vec::new());
    }

    let mut steps = Vec::new();
    let give_back = |pool: &Pool, onto: &str| RotationStep::Return { pool: pool.name.clone(), onto: onto.to_owned() };
    let carrier = match fit {
        Some(fit) => fit.name.clone(),
        None => {
            // Prefer a pool with nodes. The empty placeholder of a `delete_first` rotation has no room for pods.
            stand_ins.sort_by_key(|pool| pool.is_known_to_be_empty());
            let usable = stand_ins
                .iter()
                .position(|pool| can_stand_in(format, pool, in_the_way.first().copied(), desired, settings));
            let usable = usable.or((in_the_way.is_empty() && !stand_ins.is_empty()).then_some(0));
            if let Some(position) = usable {
                let carrier = stand_ins.remove(position).name.clone();
                steps.extend(stand_ins.drain(..).rev().map(|pool| give_back(pool, &carrier)));
                carrier
            } else {
                let leaving: Vec<&str> = stand_ins.iter().map(|pool| &*pool.name).collect();
                let name = temporary_name(format, pools, &leaving, desired, settings)?;
                let receiver = in_the_way.first().map_or(desired.name, |pool| &pool.name);
                steps.extend(stand_ins.drain(..).rev().map(|pool| give_back(pool, receiver)));
                steps.push(RotationStep::CreateTemporary(name.clone()));
                name
            }
        }
    };
    for (position, pool) in in_the_way.iter().enumerate() {
        let soak = if position == 0 { desired.soak } else { Duration::ZERO };
        steps.push(RotationStep::Retire { pool: pool.name.clone(), onto: carrier.clone(), soak });
    }
    if fit.is_none() {
        steps.push(RotationStep::Create(desired.new_name.to_owned()));
        steps.push(RotationStep::Return { pool: carrier, onto: desired.new_name.to_owned() });
    }
    steps.extend(stand_ins.iter().rev().map(|pool| give_back(pool, desired.new_name)));
    if is_renamed && fit.is_none_or(|pool| pool.marker.is_some()) {
        steps.push(RotationStep::Unmark(desired.new_name.to_owned()));
    }
    Ok(steps)
}

/// Whether a pool that an earlier run created can take the pods of `leaving`.
fn can_stand_in(
    format: &PoolFormat,
    pool: &Pool,
    leaving: Option<&Pool>,
    desired: &DesiredPool<'_>,
    settings: &Settings,
) -> bool {
    let Some(leaving) = leaving else { return pool.condition != Condition::Failed };
    let lacks_room = pool.is_known_to_be_empty() && pool.bounds.is_none() && !leaving.is_known_to_be_empty();
    // A pool made for other changes may have the very settings that the user has since taken back.
    let changes = pool.marker.as_ref().and_then(|marker| marker.changes.as_ref());
    let is_current = changes.is_none_or(|changes| desired.is_met_by(format, changes));
    pool.condition != Condition::Failed
        && (settings.deletes_first || !lacks_room)
        && (is_current || leaving.condition == Condition::Failed)
}

/// Chooses the temporary pool's name, which no other pool may have. The pools in `leaving` will be gone by then.
fn temporary_name(
    format: &PoolFormat,
    pools: &[Pool],
    leaving: &[&str],
    desired: &DesiredPool<'_>,
    settings: &Settings,
) -> Result<String, Diagnostic> {
    let names = pools.iter().map(|pool| &*pool.name).filter(|name| !leaving.contains(name));
    let names: Vec<&str> = names.chain([desired.name, desired.new_name]).collect();
    match &settings.temporary_name {
        Some(given) if names.contains(&&**given) => Err(taken(
            desired.name,
            given,
            "Change `temporary_name_for_rotation`, or delete that line to have a name derived.",
        )),
        Some(given) => Ok(given.clone()),
        None => Ok(format.free_name(&names, desired.new_name, desired.document)),
    }
}

fn taken(pool: &str, name: &str, cure: &str) -> Diagnostic {
    let detail =
        format!("The name {name} is taken, and a pool that this rotation did not create is never touched. {cure}");
    Diagnostic::error(format!("Pool {pool} cannot be rotated"), detail)
}

#[cfg(test)]
mod tests {
    use poolwright_model::{Arg, Spec, Table};
    use serde_json::json;

    use super::*;
    use crate::tests::FORMAT;

    const TABLE: Table = &[
        Arg::new("machine", Type::Text, "machine", Update::Rotate, ""),
        Arg::new("max", Type::Int, "max", Update::InPlace, ""),
    ];
    static POOL: Spec = Spec::new("test", "pool", 0, TABLE, "");

    fn with_desired<T>(planned: Json, look: impl Fn(&DesiredPool) -> T) -> T {
        let live = json!({"machine": "small"});
        let patch = POOL.patch(&(&live).into(), &planned.into(), live);
        let changes = Vec::from_iter(&patch.changes);
        look(&DesiredPool { name: "a", new_name: "a", document: &patch.body, changes: &changes, soak: Duration::ZERO })
    }

    #[test]
    fn a_temporary_pool_with_a_setting_that_was_taken_back_is_not_used() {
        let is_used = |made_for: Json, wanted: Json| {
            let digest = with_desired(made_for, |desired| desired.digest(&FORMAT));
            with_desired(wanted, |desired| desired.is_met_by(&FORMAT, &digest))
        };
        let (plain, bounded) = (json!({"machine": "large"}), json!({"machine": "large", "max": 5}));
        assert!(!is_used(bounded.clone(), plain.clone()));
        assert!(is_used(plain, bounded.clone()));
        assert!(is_used(bounded, json!({"machine": "large", "max": 9})));
    }
}
