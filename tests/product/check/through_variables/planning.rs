//! Makes upstream plan many resources at once, and runs `check` on that plan.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use poolwright_model::{Json, Spec, Table, Type};
use poolwright_testkit::{Context, Engine, ProviderSet, Result, Run, Workspace, ensure};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::examples::{Instance, without_outputs};
use super::fitting::Schema;
use super::forms::{self, Form};
use crate::check::PLAN;

pub(super) struct Planner {
    workspace: Workspace,
    types: Vec<&'static str>,
    /// The prior states, by the instance's label.
    states: BTreeMap<String, State>,
}

struct State {
    provider: String,
    attributes: Json,
}

#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Finding {
    pub code: String,
    severity: String,
    argument: Option<String>,
    message: String,
}

/// Upstream's errors and the results of `check`, by the instance's label.
#[derive(Default)]
pub(super) struct Outcome {
    errors: BTreeMap<String, Vec<String>>,
    findings: BTreeMap<String, BTreeSet<Finding>>,
    undecided: BTreeSet<(String, String)>,
}

impl Outcome {
    pub(super) fn errors(&self, instance: &Instance) -> &[String] {
        self.errors.get(&instance.label).map_or(&[], Vec::as_slice)
    }

    pub(super) fn undecided(&self) -> impl Iterator<Item = &String> {
        self.undecided.iter().map(|(_, code)| code)
    }

    pub(super) fn is_undecided(&self, instance: &Instance, code: &str) -> bool {
        self.undecided.contains(&(instance.label.clone(), code.to_owned()))
    }

    pub(super) fn findings(&self, instance: &Instance) -> Vec<&Finding> {
        self.findings.get(&instance.label).into_iter().flatten().collect()
    }
}

impl Planner {
    pub(super) fn new(specs: &[&'static Spec]) -> Result<Self> {
        let workspace = Workspace::new(Engine::Tofu)?;
        workspace.serve_with(ProviderSet::Upstream);
        Ok(Self { workspace, types: specs.iter().map(|spec| spec.type_name).collect(), states: BTreeMap::new() })
    }

    pub(super) fn schemas(&self) -> Result<BTreeMap<String, Schema>> {
        #[derive(Deserialize)]
        struct All<'a> {
            #[serde(borrow)]
            provider_schemas: BTreeMap<String, Provider<'a>>,
        }
        #[derive(Deserialize)]
        struct Provider<'a> {
            #[serde(borrow)]
            resource_schemas: BTreeMap<String, &'a RawValue>,
        }
        let declare = |kind| format!("resource \"{kind}\" \"any\" {{}}\n");
        self.workspace.write("main.tf", String::from_iter(self.types.iter().map(declare)))?;
        let text = self.workspace.run(&["providers", "schema", "-json"])?.ok()?.stdout;
        let all = serde_json::from_str::<All>(&text)?.provider_schemas.into_values().flat_map(|it| it.resource_schemas);
        let ours = all.filter(|(kind, _)| self.types.contains(&&**kind));
        ours.map(|(kind, schema)| Ok((kind, serde_json::from_str(schema.get())?))).collect()
    }

    /// A state is what upstream plans for the prior configuration, with the zeros that it stores for all the rest.
    pub(super) fn make_states<'a>(&mut self, instances: impl Iterator<Item = &'a Instance>) -> Result<()> {
        #[derive(Deserialize)]
        struct Plan {
            resource_changes: Vec<Entry>,
        }
        #[derive(Deserialize)]
        struct Entry {
            address: String,
            provider_name: String,
            change: Change,
        }
        #[derive(Deserialize)]
        struct Change {
            after: Json,
        }
        let earlier =
            |it: &Instance| Some(Instance { config: without_outputs(it.spec, it.prior.as_ref()?), ..it.clone() });
        let existing = Vec::from_iter(instances.filter_map(earlier));
        if existing.is_empty() {
            return Ok(());
        }
        self.run_plan(&Vec::from_iter(existing.iter().map(|instance| (Form::Variables, instance))))?;
        let by_address: BTreeMap<_, _> = existing.iter().map(|it| (Form::Variables.address(it), it)).collect();
        for entry in serde_json::from_str::<Plan>(&self.show()?)?.resource_changes {
            let instance = by_address.get(&entry.address).context("an unknown resource")?;
            let mut attributes = with_zeros(instance.spec.args, entry.change.after);
            let all = instance.prior.iter().filter_map(Json::as_object).flatten();
            for (output, value) in all.filter(|(name, _)| instance.config.get(name).is_none()) {
                attributes[output] = value.clone();
            }
            attributes["id"] = instance.label.clone().into();
            self.states.insert(instance.label.clone(), State { provider: entry.provider_name, attributes });
        }
        Ok(())
    }

    /// Whether upstream accepted the prior configuration, if there is one.
    pub(super) fn has_state_for(&self, instance: &Instance) -> bool {
        instance.prior.is_none() || self.states.contains_key(&instance.label)
    }

    /// The engine goes on past a resource that upstream refuses, and saves the others' changes.
    pub(super) fn plan<'a>(&self, instances: impl Iterator<Item = (Form, &'a Instance)>) -> Result<Outcome> {
        #[derive(Deserialize)]
        struct Report {
            findings: Vec<Addressed>,
            undecided: Vec<Undecided>,
        }
        #[derive(Deserialize)]
        struct Undecided {
            address: Option<String>,
            code: String,
        }
        #[derive(Deserialize)]
        struct Addressed {
            address: Option<String>,
            #[serde(flatten)]
            finding: Finding,
        }
        let instances = Vec::from_iter(instances);
        let labels: BTreeMap<_, _> = instances.iter().map(|(form, it)| (form.address(it), &it.label)).collect();
        let label = |address: &Option<String>| labels.get(address.as_ref()?).map(|label| (*label).clone());
        let (run, mut outcome) = (self.run_plan(&instances)?, Outcome::default());
        for error in run.errors() {
            let label = label(&error.address).with_context(|| format!("an error in no instance: {error}"))?;
            outcome.errors.entry(label).or_default().push(error.to_string());
        }
        fs::write(self.workspace.dir().join(PLAN), self.show().with_context(|| run.report())?)?;
        let checked = self.workspace.poolwright(&["check", PLAN, "--format=json"])?;
        ensure!(matches!(checked.code, Some(0 | 1)), "{}", checked.report());
        let Report { findings, undecided } = serde_json::from_str(&checked.stdout)?;
        outcome.undecided.extend(undecided.into_iter().filter_map(|it| Some((label(&it.address)?, it.code))));
        for Addressed { address, finding } in findings {
            if let Some(label) = label(&address) {
                outcome.findings.entry(label).or_default().insert(finding);
            }
        }
        Ok(outcome)
    }

    fn run_plan(&self, instances: &[(Form, &Instance)]) -> Result<Run> {
        forms::write(&self.workspace, instances)?;
        let resources = instances.iter().filter_map(|(form, instance)| {
            let (State { provider, attributes }, (module, name)) =
                (self.states.get(&instance.label)?, form.module_and_name(instance));
            Some(json!({
                "module": module, "mode": "managed", "type": instance.spec.type_name, "name": name,
                "provider": format!("provider[\"{provider}\"]"),
                "instances": [{"schema_version": instance.spec.version, "attributes": attributes}],
            }))
        });
        let state = json!({"version": 4, "serial": 1, "lineage": "written", "resources": Vec::from_iter(resources)});
        self.workspace.write("terraform.tfstate", state.to_string())?;
        // A run that fails early saves nothing, and must not be taken for the one before.
        self.workspace.write("tfplan", "")?;
        self.workspace.run(&["plan", "-json", "-refresh=false", "-out=tfplan"])
    }

    fn show(&self) -> Result<String> {
        Ok(self.workspace.run(&["show", "-json", "tfplan"])?.ok()?.stdout)
    }
}

fn with_zeros(table: Table, mut body: Json) -> Json {
    for arg in table.iter().filter(|arg| !matches!(arg.ty, Type::Single(_))) {
        body[arg.name] = match (arg.ty.table(), body[arg.name].take()) {
            (_, Json::Null) => arg.ty.zero().to_json(),
            (Some(inner), Json::Array(bodies)) => bodies.into_iter().map(|body| with_zeros(inner, body)).collect(),
            (_, value) => value,
        };
    }
    body
}
