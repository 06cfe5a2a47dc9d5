//! The two ways of writing a resource.

use std::collections::BTreeMap;

use poolwright_model::{Arg, Json, Table};
use poolwright_testkit::{Result, Workspace};
use serde_json::json;

use super::examples::Instance;
use crate::hand_over::resource_config::ResourceConfig;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Literals,
    /// As an instance of a module that serves all resources of its type, so what one omits arrives as null.
    Variables,
}

impl Form {
    /// The module that holds the resource, unless that is the root, and the resource's name in it.
    pub(super) fn module_and_name(self, instance: &Instance) -> (Option<String>, &str) {
        match self {
            Self::Literals => (None, &instance.label),
            Self::Variables => (Some(format!("module.{}[\"{}\"]", instance.spec.type_name, instance.label)), "this"),
        }
    }

    pub(super) fn address(self, instance: &Instance) -> String {
        let (module, name) = self.module_and_name(instance);
        format!("{}{}.{name}", module.map(|module| module + ".").unwrap_or_default(), instance.spec.type_name)
    }
}

pub(super) fn write(workspace: &Workspace, instances: &[(Form, &Instance)]) -> Result<()> {
    let (mut root, mut by_type) = (String::new(), BTreeMap::<_, Vec<_>>::new());
    for &(form, instance) in instances {
        let Instance { spec, label, config, .. } = instance;
        match form {
            Form::Literals => root += &ResourceConfig { spec, label: label.clone(), config: config.clone() }.resource(),
            Form::Variables => by_type.entry(spec.type_name).or_default().push(instance),
        }
    }
    let mut variables = json!({});
    for (kind, instances) in by_type {
        let configs = Vec::from_iter(instances.iter().map(|instance| &instance.config));
        let body = body(instances[0].spec.args, &configs, "var.settings");
        let module = format!("variable \"settings\" {{}}\nresource \"{kind}\" \"this\" {{\n{body}}}\n");
        workspace.write(format!("{kind}/main.tf"), module)?;
        root += &format!("variable \"{kind}\" {{}}\nmodule \"{kind}\" {{\n");
        root += &format!("source = \"./{kind}\"\nfor_each = var.{kind}\nsettings = each.value\n}}\n");
        variables[kind] = instances.iter().map(|instance| (instance.label.clone(), instance.config.clone())).collect();
    }
    workspace.set_vars(&variables)?;
    workspace.write("main.tf", root)
}

/// HCL that reads from `source` each argument and block that any of `bodies` has.
fn body(table: Table, bodies: &[&Json], source: &str) -> String {
    let is_given = |arg: &Arg, value: &Json| !value.is_null() && (arg.ty.table().is_none() || *value != json!([]));
    let used = table.iter().filter(|arg| bodies.iter().any(|body| is_given(arg, &body[arg.name])));
    let lines = used.map(|arg| {
        let name = arg.name;
        let Some(inner) = arg.ty.table() else { return format!("{name} = try({source}.{name}, null)\n") };
        let bodies = Vec::from_iter(bodies.iter().filter_map(|body| body[name].as_array()).flatten());
        let content = body(inner, &bodies, &format!("{name}.value"));
        format!("dynamic \"{name}\" {{\nfor_each = try({source}.{name}, [])\ncontent {{\n{content}}}\n}}\n")
    });
    lines.collect()
}
