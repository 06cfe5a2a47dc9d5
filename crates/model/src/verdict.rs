//! What the checks of all rules are written with.
//!
//! On a saved plan, a check that reads an unknown is undecided. So a check first reads what most often rules it out, and
//! goes through [`at_fault`] where one of several things is enough to break it.

use crate::{Subject, Value, unknowns};

/// The verdict of a rule that has no particulars to give.
pub fn when(broken: bool) -> Option<String> {
    broken.then(String::new)
}

/// The verdict of a rule on values that the plan brings about. An object that runs with them has been accepted.
pub fn newly(subject: &Subject<'_>, is_broken: impl Fn(&Value) -> bool) -> Option<String> {
    when(is_broken(subject.planned) && (subject.prior.is_null() || !is_broken(subject.prior)))
}

/// The verdict of a rule that names everything at fault.
pub fn naming<'a>(culprits: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let quoted: Vec<_> = culprits.into_iter().map(|culprit| format!("{culprit:?}")).collect();
    (!quoted.is_empty()).then(|| format!("This concerns {}.", quoted.join(", ")))
}

/// The items that are each enough to break a rule. Once one is certain, unknowns in the others decide nothing.
pub fn at_fault<T>(items: impl IntoIterator<Item = T>, is_at_fault: impl Fn(&T) -> bool) -> Vec<T> {
    let (mut certain, mut possible, mut is_open) = (Vec::new(), Vec::new(), false);
    for item in items {
        let (is_found, has_read_unknown) = unknowns::watch(|| is_at_fault(&item));
        is_open |= has_read_unknown;
        if is_found {
            if has_read_unknown { &mut possible } else { &mut certain }.push(item);
        }
    }
    if certain.is_empty() && is_open {
        unknowns::note_read();
        return possible;
    }
    certain
}

/// `any`, for a saved plan: an item at fault settles it, whatever is unknown about those before it.
pub fn any_at_fault<T>(items: impl IntoIterator<Item = T>, is_at_fault: impl Fn(&T) -> bool) -> bool {
    !at_fault(items, is_at_fault).is_empty()
}

/// `||`, in the same way.
pub fn either(one: impl Fn() -> bool, other: impl Fn() -> bool) -> bool {
    any_at_fault([&one as &dyn Fn() -> bool, &other], |holds| holds())
}

/// [`at_fault`] for the texts of a list or set.
pub fn texts_at_fault(list: &Value, is_at_fault: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
    at_fault(list.items(), |item| item.as_str().is_some_and(&is_at_fault)).into_iter().filter_map(Value::as_str)
}

/// The configuration, for a rule that a value breaks just as well if it was omitted and stays. A saved plan cannot
/// always tell which of the two an unchanged value is, so there the planned values stand in.
pub fn in_force<'a>(subject: &Subject<'a>) -> &'a Value {
    if subject.is_saved { subject.planned } else { subject.config }
}

/// An output that makes a verdict more exact. While the cloud has yet to report it, the rule decides without it.
pub fn reported<'a>(block: &'a Value, output: &str) -> Option<&'a str> {
    unknowns::watch(|| block.at(output).text()).0
}

/// Known, and more than one of the zeros that stand for "unset" in upstream's plans.
pub fn is_set(block: &Value, path: &str) -> bool {
    let value = block.at(path);
    !value.is_zero() && !value.is_unknown()
}

pub fn is(block: &Value, path: &str, expected: &str) -> bool {
    block.at(path).text().is_some_and(|text| text.eq_ignore_ascii_case(expected))
}

/// Zero if unset.
pub fn number(block: &Value, path: &str) -> i64 {
    block.at(path).as_int().unwrap_or_default()
}
