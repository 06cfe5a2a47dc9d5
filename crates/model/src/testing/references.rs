//! Finds the names in a [`Spec`] that no row declares. At run time such a name would just read as null.

use std::collections::BTreeSet;

use crate::table::{Row, rows};
use crate::{Spec, document};

/// Each name that a row, a rule or the spec itself refers to and that its table lacks, with where it is written.
pub fn dangling_references(spec: &Spec) -> Vec<String> {
    let rows = rows(spec.args);
    let declared: BTreeSet<&str> = rows.iter().map(|row| &*row.argument).collect();
    let references = rows.iter().flat_map(of_row).chain(of_rules(spec));
    let dangling = references.filter(|it| !it.blocks.iter().any(|at| declared.contains(&*document::join(at, it.name))));
    dangling.map(|it| format!("{}: {} names {}", spec.type_name, it.owner, it.name)).collect()
}

struct Reference<'a> {
    /// The row or rule that holds the name.
    owner: &'a str,
    name: &'a str,
    /// The dotted paths of the blocks in which the name is looked up. Empty text is the resource itself.
    blocks: Vec<&'a str>,
}

fn of_row(Row { arg, argument, .. }: &Row) -> Vec<Reference<'_>> {
    let outwards: Vec<&str> = argument.rmatch_indices('.').map(|(dot, _)| &argument[..dot]).chain([""]).collect();
    let reference = |name, blocks| Reference { owner: argument, name, blocks };

    let sources = arg.omission.derivation.map_or(&[][..], |derivation| derivation.sources);
    let around = arg.omission.follows.iter().chain(sources).copied().filter(|name| *name != "*");
    let sibling = arg.changing.exception.and_then(|exception| exception.sibling);
    let off_values = arg.omission.off.into_iter().flat_map(|off| off.values).map(|(name, _)| *name);
    let inside = arg.entries.keys.iter().copied().chain(off_values);

    let around = around.map(|name| reference(name, outwards.clone()));
    let sibling = sibling.map(|name| reference(name, vec![outwards[0]]));
    around.chain(sibling).chain(inside.map(|name| reference(name, vec![argument]))).collect()
}

fn of_rules<'a>(spec: &Spec) -> impl Iterator<Item = Reference<'a>> {
    let rules = spec.rules.iter().flat_map(|set| set.rules.iter().map(|rule| (set.under, rule.code, rule.arguments)));
    let preflight = spec.preflight_rules.iter();
    let preflight = preflight.flat_map(|(under, rules)| rules.iter().map(|rule| (*under, rule.code, rule.arguments)));
    rules.chain(preflight).flat_map(|(under, owner, arguments)| {
        arguments.iter().map(move |name| Reference { owner, name, blocks: vec![under] })
    })
}
