//! A page for each provider block, resource and data source, from its argument table.

use std::iter::once;

use poolwright_model::table::{Flow, Kind, Row, rows};
use poolwright_model::{Arg, Limit, Severity, Spec, Table, Timeouts, Type, Update};

use super::pages::{codes, table};
use super::{PROVIDERS, Provider};

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Resource,
    /// Nothing is changed through a data source or a provider block.
    Settings,
}

pub(super) fn pages() -> Vec<(String, String)> {
    let mut pages = vec![("README.md".to_owned(), index())];
    for provider in PROVIDERS {
        pages.push((format!("{}.md", provider.name), provider_page(provider)));
        pages.extend(provider.resources.iter().map(|spec| (format!("{}.md", spec.type_name), resource_page(spec))));
        pages.extend(provider.data_sources.iter().map(|spec| (format!("data.{}.md", spec.type_name), data_page(spec))));
    }
    pages
}

fn index() -> String {
    let links = |prefix: &str, specs: &[&Spec]| {
        specs.iter().map(|spec| format!("[`{0}`]({prefix}{0}.md)", spec.type_name)).collect::<Vec<_>>().join(", ")
    };
    let providers = PROVIDERS
        .iter()
        .map(|it| [format!("[{0}]({0}.md)", it.name), links("", it.resources), links("data.", it.data_sources)]);
    let omitted = [
        ("left alone", "It is neither sent nor read back. Deleting it from the configuration resets it."),
        ("a value", "That default applies, and deleting the argument goes back to it."),
        (
            "kept",
            "The cloud or the provider chooses, and the state shows the value. Deleting the argument \
             [mostly changes nothing](../arguments.md).",
        ),
    ];
    let changes = [
        (Update::InPlace, "The object is updated."),
        (Update::RecreatesNodes, "The object is updated, and the cloud recreates its nodes."),
        (Update::Rotate, "The API cannot make the change, so the pool is [rotated](../rotation.md)."),
        (Update::Replace, "The object is destroyed and created again."),
        (Update::AtCreate, "The argument matters only at creation. A later change is recorded, with a warning."),
    ];
    format!(
        "# Reference\n\n{}\n## Reading the tables\n\n{}\n{}",
        table(["provider", "resources", "data sources"], providers),
        table(["if omitted", "meaning"], omitted.map(|(name, meaning)| [name.to_owned(), meaning.to_owned()])),
        table(
            ["a change", "meaning"],
            changes.map(|(update, meaning)| [change(update).to_owned(), meaning.to_owned()])
        ),
    )
}

fn provider_page(Provider { name, sign_in, settings, .. }: &Provider) -> String {
    format!(
        "# The {name} provider\n\nIts `source` is `terraform.local/poolwright/{name}`. [Signing in](../{sign_in}) \
         gives the order in which credentials are tried.\n{}",
        arguments(settings, Subject::Settings)
    )
}

fn heading(prefix: &str, spec: &Spec) -> String {
    let Spec { type_name, doc, provider, example, .. } = spec;
    format!(
        "# {prefix}{type_name}\n\n{doc}\n\nThe [{provider}]({provider}.md) provider serves it. \
         [Reading the tables](README.md#reading-the-tables) \
         explains the columns.\n\n## Example\n\n```hcl\n{}\n```\n",
        example.trim()
    )
}

fn data_page(spec: &Spec) -> String {
    heading("data.", spec) + &arguments(spec.args, Subject::Settings)
}

fn resource_page(spec: &Spec) -> String {
    let mut page = heading("", spec) + &arguments(spec.args, Subject::Resource);
    let Timeouts { create, read, update, delete } = spec.timeouts;
    page += &format!(
        "\n## Time limits\n\nBy default, in minutes: create {create}, read {read}, update {update}, delete {delete}.\n"
    );
    page += "\n## Import\n\nAn `import` block or command takes an id in one of these forms:\n\n";
    page.extend(spec.import_ids.iter().map(|id| format!("- `{id}`\n")));
    if let Some(identity) = spec.identity {
        page += &format!(
            "\nTerraform also takes an `identity` with {}.\n",
            codes(identity.required.iter().chain(identity.optional))
        );
    }
    page
}

/// A section for the top level, and one for each block.
fn arguments(args: Table, subject: Subject) -> String {
    let rows = rows(args);
    let blocks = rows.iter().filter(|row| row.arg.ty.table().is_some_and(|inner| !inner.is_empty()));
    let mut text = "\n## Arguments\n".to_owned();
    for block in once("").chain(blocks.map(|row| row.argument.as_str())) {
        let is_output = |row: &Row| {
            let outputs = rows.iter().filter(|it| matches!(it.arg.kind, Kind::Output));
            outputs.into_iter().any(|it| format!("{}.", row.argument).starts_with(&format!("{}.", it.argument)))
        };
        let mut members: Vec<_> =
            rows.iter().filter(|row| row.argument.rsplit_once('.').unwrap_or_default().0 == block).collect();
        members.sort_by_key(|row| (!matches!(row.arg.kind, Kind::Required), row.arg.name));
        let (outputs, inputs): (Vec<_>, Vec<_>) = members.into_iter().partition(|row| is_output(row));

        if !block.is_empty() {
            text += &format!("\n### {block}\n");
        }
        if !inputs.is_empty() && subject == Subject::Resource {
            let inputs = inputs
                .iter()
                .map(|row| [name(row), type_name(row.arg.ty), omitted(row), changes(row), description(row.arg)]);
            text += &format!("\n{}", table(["argument", "type", "if omitted", "a change", "description"], inputs));
        } else if !inputs.is_empty() {
            let inputs = inputs
                .iter()
                .map(|row| [name(row), type_name(row.arg.ty), setting_omitted(row.arg), description(row.arg)]);
            text += &format!("\n{}", table(["argument", "type", "if omitted", "description"], inputs));
        }
        if !outputs.is_empty() {
            let outputs = outputs.iter().map(|row| [name(row), type_name(row.arg.ty), description(row.arg)]);
            text += &format!("\n{}", table(["read-only attribute", "type", "description"], outputs));
        }
    }
    text
}

fn name(row: &Row) -> String {
    match row.arg.ty.table() {
        Some([_, ..]) => format!("[`{}`](#{})", row.arg.name, row.argument.replace('.', "")),
        _ => format!("`{}`", row.arg.name),
    }
}

fn type_name(ty: Type) -> String {
    match ty {
        Type::Bool => "bool".to_owned(),
        Type::Int | Type::Float => "number".to_owned(),
        Type::Text | Type::Form(_) => "string".to_owned(),
        Type::List(item) => format!("list({})", type_name(*item)),
        Type::Set(item) => format!("set({})", type_name(*item)),
        Type::Map(item) => format!("map({})", type_name(*item)),
        Type::Block(_) | Type::Single(_) => "block".to_owned(),
        Type::Blocks(_) | Type::BlockSet(_) => "blocks".to_owned(),
        _ => "blocks, or list(object)".to_owned(),
    }
}

fn setting_omitted(arg: &Arg) -> String {
    match arg.kind {
        Kind::Required => "required".to_owned(),
        Kind::Defaulted(default) => format!("`{}`", default.value().to_json()),
        _ => String::new(),
    }
}

fn omitted(row: &Row) -> String {
    match row.arg.kind {
        Kind::Owned if row.field.is_some() => "left alone".to_owned(),
        Kind::Kept => "kept".to_owned(),
        _ => setting_omitted(row.arg),
    }
}

fn change(update: Update) -> &'static str {
    match update {
        Update::AsParent | Update::InPlace => "in place",
        Update::AtCreate => "only at create",
        Update::RecreatesNodes => "recreates nodes",
        Update::Rotate => "rotates",
        Update::Replace => "replaces",
    }
}

fn changes(row: &Row) -> String {
    match row.arg.changing.exception {
        _ if row.arg.refusal().is_some() => "not supported".to_owned(),
        Some(exception) => format!("{}; {} when {}", change(row.update), change(exception.update), exception.when),
        None => change(row.update).to_owned(),
    }
}

fn description(arg: &Arg) -> String {
    let limit = arg.requirement.map(|requirement| {
        let verb = if requirement.severity == Severity::Error { "Must" } else { "Should" };
        match requirement.limit {
            Limit::OneOf(values @ [_, _, ..]) => format!("{verb} be one of {}.", codes(values)),
            limit => format!("{verb} be {}.", limit.describe()),
        }
    });
    let notes = [
        limit,
        arg.deprecation().filter(|notice| *notice != arg.doc).map(|notice| format!("Deprecated: {notice}")),
        (!arg.compatibility.former_names.is_empty())
            .then(|| format!("Also accepted as {}.", codes(arg.compatibility.former_names))),
        arg.omission
            .derivation
            .map(|it| format!("If omitted, it may be chosen again when {} changes.", either(it.sources))),
        arg.omission.off.map(|_| "Deleting a block that Poolwright applied switches it off.".to_owned()),
        (arg.flow == Flow::WriteOnly).then(|| "Not read back.".to_owned()),
        arg.sensitive.then(|| "Sensitive.".to_owned()),
    ];
    once(arg.doc.to_owned()).chain(notes.into_iter().flatten()).collect::<Vec<_>>().join(" ")
}

fn either(arguments: &[&str]) -> String {
    match arguments {
        [first @ .., last] if !first.is_empty() => format!("{} or `{last}`", codes(first)),
        _ => codes(arguments),
    }
}
