//! Warnings about effects that a plan's diff, or a successful apply, does not show.

use crate::table::{Change, Deleted, Deletion};
use crate::{Diagnostic, Diagnostics, Update};

pub(crate) fn about_change(subject: &str, change: &Change) -> Option<Diagnostic> {
    let argument = change.path.argument();
    let warning = match &change.lost[..] {
        [] if change.update == Update::AtCreate => Diagnostic::warning(
            format!("Changing {argument} does nothing to {subject}"),
            "It is used only when the object is created. The new value is recorded, and nothing is sent.",
        ),
        [] => return None,
        lost => Diagnostic::warning(
            format!("Setting {argument} on {subject} removes {}", lost.join(", ").escape_debug()),
            format!(
                "The argument stands for the whole collection, and these were set elsewhere. To keep them, add them \
                 to `{argument}`."
            ),
        ),
    };
    Some(warning.at(change.anchor.clone()))
}

pub(crate) fn about_deleted(subject: &str, deleted: &[Deleted]) -> Diagnostics {
    let warning = |effect| {
        let arguments = list(deleted.iter().filter(|it| it.effect == effect).map(|it| it.path.argument()))?;
        let (summary, detail) = match effect {
            Deletion::SwitchedOff => (
                format!("Deleting {arguments} switches that off on {subject}"),
                "An earlier apply switched it on. To keep it on, put the block back.",
            ),
            Deletion::MayBeSwitchedOff => (
                format!("The apply may switch {arguments} off on {subject}"),
                "Whether the block is there is not known until apply. If it is not, the feature is switched off.",
            ),
            Deletion::ChosenAgain => (
                format!("Deleting {arguments} lets the cloud choose again on {subject}"),
                "Its choice depends on another argument that changes. To keep the value, put it back.",
            ),
            Deletion::Stays => (
                format!("Deleting {arguments} changes nothing on {subject}: the value stays"),
                "It is left as the cloud has it. To change it, write the value that you want. This warning ends when \
                 the argument is back, or with the next change to the resource.",
            ),
        };
        Some(Diagnostic::warning(summary, detail))
    };
    let effects = [Deletion::SwitchedOff, Deletion::MayBeSwitchedOff, Deletion::ChosenAgain, Deletion::Stays];
    effects.into_iter().filter_map(warning).collect()
}

pub(crate) fn about_ineffective(subject: &str, flag: &str) -> Diagnostic {
    Diagnostic::warning(
        format!("{flag} = false has no effect on {subject} yet"),
        "The state has false, which is how the provider that wrote it records that the flag was never set, and the \
         cloud has it on. To turn it off, apply it as true, which sends nothing, and then as false.",
    )
}

/// `dropped_changes` are the changes that a write asked for, and of which the read after it shows nothing.
pub(crate) fn about_dropped(subject: &str, dropped_changes: &[Change]) -> Option<Diagnostic> {
    let arguments = list(dropped_changes.iter().map(|change| change.path.argument()))?;
    Some(Diagnostic::warning(
        format!("The cloud did not keep {arguments} on {subject}"),
        "It accepted the request, but does not show this afterwards, so the next plan will try again. Such a setting \
         mostly has no effect without another one. Set that too, or remove this one.",
    ))
}

fn list(arguments: impl Iterator<Item = String>) -> Option<String> {
    let arguments = Vec::from_iter(std::collections::BTreeSet::from_iter(arguments));
    (!arguments.is_empty()).then(|| arguments.join(", "))
}
