//! Checks that concern our schema and not the cloud, and that therefore have no rule code and cannot be waived.

use super::{Arg, Flow, Kind, Lit, Table, Type};
use crate::{Diagnostic, Diagnostics, Path, Value};

/// Reports former names, retired and unsupported arguments, and required ones whose absence the engine does not
/// notice. `config` is as the engine sent it.
pub fn notices(table: Table, config: &Value) -> Diagnostics {
    let mut notices = Diagnostics::new();
    add_notices(&mut notices, table, config, &Path::default(), false);
    notices
}

fn add_notices(notices: &mut Diagnostics, table: Table, config: &Value, within: &Path, in_attribute: bool) {
    for arg in table.iter().filter(|arg| !matches!(arg.kind, Kind::Output)) {
        let given: Vec<_> = arg.names().filter(|name| !arg.is_omitted(config.get(name))).collect();
        let path = within.attribute(*given.last().unwrap_or(&arg.name));
        let (argument, current) = (path.argument(), arg.name);
        let mut add = |diagnostic: Diagnostic| notices.push(diagnostic.at(path.clone()));
        let Some(&name) = given.last() else {
            if matches!(arg.kind, Kind::Required) && (in_attribute || !arg.compatibility.former_names.is_empty()) {
                add(Diagnostic::error(format!("Missing {argument}"), format!("`{current}` is required. {}", arg.doc)));
            }
            continue;
        };
        let value = config.get(name);
        if given.iter().filter(|name| !config.get(name).is_unknown()).count() > 1 {
            let detail = format!("`{name}` is the former name of `{current}`. Keep only `{current}`.");
            add(Diagnostic::error(format!("{argument} is set under two names"), detail));
        } else if name != current {
            let detail = format!("It still works. Its current name is `{current}`, and renaming it changes nothing.");
            add(Diagnostic::warning(format!("{argument} is now called {current}"), detail));
        }
        match (arg.refusal(), arg.deprecation()) {
            _ if value.is_unknown() => {}
            _ if (arg.refusal().is_some() || arg.flow == Flow::Local) && is_off(arg, value) => {}
            (Some(why), _) => add(Diagnostic::error(format!("{argument} is not supported"), why)),
            (_, Some(notice)) => add(Diagnostic::warning(format!("{argument} is deprecated"), notice)),
            _ => {}
        }
        if let (Type::Block(_), [_, _, ..]) = (arg.ty, value.items()) {
            add(Diagnostic::error(format!("Too many {argument} blocks"), "Keep one of them."));
        }
        if let Some(inner) = arg.ty.table() {
            let in_attribute = in_attribute || matches!(arg.ty, Type::Objects(_));
            for (position, body) in arg.bodies(value).iter().enumerate() {
                add_notices(notices, inner, body, &arg.body_path(&path, position), in_attribute);
            }
        }
    }
}

/// Whether a value asks for nothing: a zero, the row's word for off, or a block of such values.
fn is_off(arg: &Arg, value: &Value) -> bool {
    match (arg.ty.table(), arg.api.absent) {
        (Some(inner), _) => {
            arg.bodies(value).iter().all(|body| inner.iter().all(|row| is_off(row, body.get(row.name))))
        }
        _ if value.is_empty() || value.is_unknown() => true,
        (None, off) => arg.same([&Value::Null; 2], value, &off.map_or(arg.ty.zero(), Lit::value)),
    }
}
