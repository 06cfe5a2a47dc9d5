//! Traces of a hand-over: the changes and warnings in our first plan on upstream's state.

use std::collections::BTreeSet;

use poolwright_model::table::{Kind, rows};
use poolwright_model::{Arg, Json, Spec};
use poolwright_testkit::{Result, Workspace, ensure};

use super::PARALLELISM;

/// Each trace under its dotted argument, which begins with the resource's type.
pub(super) fn of_first_plan(workspace: &Workspace, specs: &[&Spec]) -> Result<Vec<(String, String)>> {
    let run = workspace.run(&["plan", "-json", "-out=plan", PARALLELISM])?;
    ensure!(run.code == Some(0), "{}", Vec::from_iter(run.errors().map(ToString::to_string)).join("\n"));
    let (plan, outputs) = (workspace.show("plan")?, workspace.outputs()?);
    let arguments = |is_due: fn(&Arg) -> bool| -> BTreeSet<String> {
        let all = specs.iter().flat_map(|spec| rows(spec.args).into_iter().map(|row| (spec.type_name, row)));
        all.filter(|(_, row)| is_due(row.arg)).map(|(kind, row)| format!("{kind}.{}", row.argument)).collect()
    };
    let comparer = Comparer { blocks: arguments(|arg| arg.ty.table().is_some()) };
    let attributes = arguments(|arg| matches!(arg.kind, Kind::Output));

    let mut traces = Vec::new();
    for resource in plan["resource_changes"].as_array().into_iter().flatten() {
        let [address, kind] = ["address", "type"].map(|key| resource[key].as_str().unwrap_or_default());
        let (change, output) = (&resource["change"], address.replace('.', "_"));
        let (what, found) = match change["actions"][0].as_str() {
            Some("no-op") => {
                let ours = &plan["output_changes"][&output]["after"];
                ("its output changes", comparer.differences(kind, [&outputs[&output], ours, &Json::Null]))
            }
            Some("update") => {
                let values = ["before", "after", "after_unknown"].map(|key| &change[key]);
                let found = comparer.differences(kind, values).into_iter();
                // A computed attribute may change because an argument does, so prefer to report the argument.
                let (effects, causes): (Vec<_>, Vec<_>) = found.partition(|(name, _)| attributes.contains(name));
                ("the plan changes it", if causes.is_empty() { effects } else { causes })
            }
            _ => ("it replaces the resource", vec![(kind.to_owned(), change["replace_paths"].to_string())]),
        };
        ensure!(!found.is_empty() || change["actions"][0] == "no-op", "{address} changes unseen: {change}");
        traces.extend(found.into_iter().map(|(argument, how)| (argument, format!("{what} in {address}: {how}"))));
    }

    // A warning about a resource that changes is not a separate trace.
    let is_changed = |address: &String| run.actions.contains_key(address);
    for warning in run.warnings().filter(|warning| !warning.address.as_ref().is_some_and(is_changed)) {
        let text = warning.to_string();
        let steps = text.rsplit(' ').next().unwrap_or_default().split('/').filter(|it| it.parse::<u8>().is_err());
        traces.push((format!("warning{}", Vec::from_iter(steps).join(".")), text));
    }
    Ok(traces)
}

struct Comparer {
    /// The engines turn a null block into an empty list as they open a state, whoever its provider is.
    blocks: BTreeSet<String>,
}

impl Comparer {
    /// The values of `before` that `after` does not have. It may have more keys.
    fn differences(&self, argument: &str, [before, after, unknown]: [&Json; 3]) -> Vec<(String, String)> {
        match (before, after) {
            _ if *unknown == true => Vec::new(),
            (Json::Null, Json::Array(bodies)) if bodies.is_empty() && self.blocks.contains(argument) => Vec::new(),
            (Json::Object(fields), Json::Object(_)) if !fields.is_empty() => {
                let of =
                    |key| self.differences(&format!("{argument}.{key}"), [before, after, unknown].map(|it| &it[key]));
                fields.keys().flat_map(of).collect()
            }
            (Json::Array(these), Json::Array(those)) if these.len() == those.len() => {
                let of = |position| self.differences(argument, [before, after, unknown].map(|it| &it[position]));
                (0..these.len()).flat_map(of).collect()
            }
            _ if before == after => Vec::new(),
            _ => vec![(argument.to_owned(), format!("{:.120} to {:.120}", before.to_string(), after.to_string()))],
        }
    }
}
