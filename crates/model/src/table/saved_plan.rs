//! Evaluates one rule on a saved plan, in which a value may be unknown, or may be a default that nobody configured.
//!
//! An argument of the rule that may not have been configured is a *doubt*. The rule is tried with and without each
//! doubt, and is undecided unless all attempts agree.

use super::draft::fits_into;
use super::evaluate::{column, is_unchanged};
use super::{Table, Type};
use crate::{Rule, Stage, Subject, Value, document, unknowns};

/// Up to this many doubts are tried in every combination. Only a rule on a whole block has more, and such a rule reads
/// few of them.
const MOST_COMBINED: usize = 8;

pub(crate) enum Outcome {
    Satisfied,
    /// Holds the particulars.
    Broken(String),
    Undecided,
}

/// `most` has all that may have been configured, and `least` only what was.
pub(crate) fn decide(rule: &Rule, table: Table, most: &Subject<'_>, least: &Subject<'_>) -> Outcome {
    if is_unchanged(rule, most) {
        return Outcome::Satisfied;
    }
    let mut outcome = attempt(rule, most);
    if least.config.is_null() {
        // The block itself may not have been configured.
        return agreed(outcome, Outcome::Satisfied);
    }
    // The caller passes one value for both when nothing in the resource is in doubt.
    if std::ptr::eq(most.config, least.config) {
        return outcome;
    }
    let mut doubts = Vec::new();
    for argument in rule.arguments {
        add_doubts(&mut doubts, table, [most.config, least.config], "", argument);
    }
    if doubts.is_empty() {
        return outcome;
    }
    let (mut config, mut planned) = (most.config.clone(), most.planned.clone());
    for omissions in omissions(doubts.len()) {
        for (path, is_omitted) in doubts.iter().zip(omissions) {
            let source = if is_omitted { least } else { most };
            // A new value is sent whether or not it was configured. An unchanged one that was omitted may be chosen
            // again.
            let value = most.planned.at(path);
            let is_new = !value.is_zero() && !value.has_unknown() && value != most.prior.at(path);
            let chosen = if is_new { most } else { source };
            for (values, source) in [(&mut config, source.config), (&mut planned, chosen.planned)] {
                values.at_mut(path).into_iter().for_each(|value| value.clone_from(source.at(path)));
            }
        }
        outcome = agreed(outcome, attempt(rule, &Subject { config: &config, planned: &planned, ..*most }));
        if let Outcome::Undecided = outcome {
            break;
        }
    }
    outcome
}

fn attempt(rule: &Rule, subject: &Subject<'_>) -> Outcome {
    let may_stay = |argument: &&str| {
        let [planned, prior] = [subject.planned, subject.prior].map(|block| column(block, argument));
        let is_unknown = planned.iter().all(|value| value.is_unknown()) && !planned.is_empty();
        is_unknown || (planned.len() == prior.len() && planned.iter().zip(prior).all(|(new, old)| fits_into(new, old)))
    };
    // A rule of the plan stage fires only on a change, and an unknown may turn out to equal the prior value.
    let may_not_fire = || rule.stage == Stage::Plan && !subject.prior.is_null() && rule.arguments.iter().all(may_stay);
    match unknowns::watch(|| (rule.check)(subject)) {
        _ if is_unchanged(rule, subject) => Outcome::Satisfied,
        (None, false) => Outcome::Satisfied,
        (Some(particulars), false) if !may_not_fire() => Outcome::Broken(particulars),
        _ => Outcome::Undecided,
    }
}

/// Combines two attempts. The later message is kept, as it names fewer values that may not have been configured.
fn agreed(earlier: Outcome, later: Outcome) -> Outcome {
    match (earlier, later) {
        (Outcome::Satisfied, Outcome::Satisfied) => Outcome::Satisfied,
        (Outcome::Broken(_), broken @ Outcome::Broken(_)) => broken,
        _ => Outcome::Undecided,
    }
}

/// Adds the dotted paths at which two bodies differ, along `argument` and below it. A repeated block is one doubt.
fn add_doubts(doubts: &mut Vec<String>, table: Table, bodies: [&Value; 2], within: &str, argument: &str) {
    let (name, rest) = argument.split_once('.').unwrap_or((argument, ""));
    let differs = |name| bodies[0].get(name) != bodies[1].get(name);
    if !name.is_empty() && !differs(name) {
        return;
    }
    for arg in table.iter().filter(|arg| arg.name == name || (name.is_empty() && differs(arg.name))) {
        let [most, least] = bodies.map(|body| body.get(arg.name));
        let path = document::join(within, arg.name);
        match (arg.ty, most.items(), least.items()) {
            (Type::Block(inner), [most], [least]) => add_doubts(doubts, inner, [most, least], &path, rest),
            _ if doubts.contains(&path) => {}
            _ => doubts.push(path),
        }
    }
}

/// For each further attempt, which of the doubtful arguments it leaves out. The last leaves out all.
fn omissions(count: usize) -> Vec<Vec<bool>> {
    let pick = |is_omitted: &dyn Fn(usize) -> bool| (0..count).map(is_omitted).collect();
    if count <= MOST_COMBINED {
        return (1..1_usize << count).map(|mask| pick(&|bit| mask >> bit & 1 == 1)).collect();
    }
    let singles = (0..count).flat_map(|one| [pick(&|other| other == one), pick(&|other| other != one)]);
    singles.chain([vec![true; count]]).collect()
}
