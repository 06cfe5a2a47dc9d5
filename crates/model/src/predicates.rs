//! Helpers for writing a [`crate::Rule`]'s `check`.
//!
//! On a saved plan, a check that reads an unknown is undecided. So a check first reads the condition that most often
//! makes it irrelevant, and uses [`at_fault`] where any one of several items breaks the rule.

use crate::{Subject, Value, unknowns};

/// The result of a check that has no details to add to the rule's reason.
pub fn when(broken: bool) -> Option<String> {
    broken.then(String::new)
}

/// Broken only if the plan introduces the fault. The cloud has accepted an object that already runs with it.
pub fn newly(subject: &Subject<'_>, is_broken: impl Fn(&Value) -> bool) -> Option<String> {
    when(is_broken(subject.planned) && (subject.prior.is_null() || !is_broken(subject.prior)))
}

/// Broken if there are culprits, which the message then lists.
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

/// `one() || other()`, where a side that certainly holds settles it, whatever is unknown on the other.
pub fn either(one: impl Fn() -> bool, other: impl Fn() -> bool) -> bool {
    any_at_fault([&one as &dyn Fn() -> bool, &other], |holds| holds())
}

/// [`at_fault`] for the texts of a list or set.
pub fn texts_at_fault(list: &Value, is_at_fault: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
    at_fault(list.items(), |item| item.as_str().is_some_and(&is_at_fault)).into_iter().filter_map(Value::as_str)
}

/// The values for a rule that an omitted value can break too, if the cloud keeps it. In a provider that is the
/// configuration. A saved plan cannot tell a configured value from a kept one, so there it is the planned values.
pub fn in_force<'a>(subject: &Subject<'a>) -> &'a Value {
    if subject.is_saved { subject.planned } else { subject.config }
}

/// Reads an output that only refines a check. An unknown one gives `None` and does not make the rule undecided.
pub fn reported<'a>(block: &'a Value, output: &str) -> Option<&'a str> {
    unknowns::watch(|| block.at(output).text()).0
}

/// Whether the value is known, and is not one of the zero values that mean "unset" in upstream's plans.
pub fn is_set(block: &Value, path: &str) -> bool {
    let value = block.at(path);
    !value.is_zero() && !value.is_unknown()
}

/// Whether the text at `path` is `expected`, in any case.
pub fn is(block: &Value, path: &str, expected: &str) -> bool {
    block.at(path).text().is_some_and(|text| text.eq_ignore_ascii_case(expected))
}

/// Zero if unset.
pub fn number(block: &Value, path: &str) -> i64 {
    block.at(path).as_int().unwrap_or_default()
}
