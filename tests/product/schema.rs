//! Our schemas against the pinned upstream's, as the engine reports both.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use poolwright_testkit::{Context, Engine, Result, Trial, UPSTREAMS, Upstream, Workspace, ensure, test};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::differences::{Differences, runs_through};

pub(crate) fn tests() -> impl IntoIterator<Item = Trial> {
    UPSTREAMS.iter().map(|upstream| test(&format!("schema::{}", upstream.ours), || matches_upstream(upstream)))
}

/// One attribute or block. A block and a `list(object)` attribute look the same, as both take block syntax.
#[derive(Debug, Default)]
pub(crate) struct Entry {
    pub ty: String,
    pub settable: bool,
    pub has_children: bool,
    required: bool,
    sensitive: bool,
}

/// The provider block and the types that we serve.
#[derive(Default)]
pub(crate) struct FlatSchema {
    /// By dotted path from `provider`, a resource type or `data.` and a type.
    pub entries: BTreeMap<String, Entry>,
    versions: BTreeMap<String, Value>,
    /// Attributes whose type switches block syntax off for every `list(object)` in their resource.
    block_syntax_breakers: Vec<String>,
}

pub(crate) struct SchemaPair {
    pub ours: FlatSchema,
    pub theirs: FlatSchema,
}

fn matches_upstream(upstream: &Upstream) -> Result<()> {
    let SchemaPair { ours, theirs } = &*schemas(upstream)?;
    let mut faults = Vec::new();
    for (path, their) in &theirs.entries {
        let fault = match ours.entries.get(path) {
            None => "is missing".to_owned(),
            Some(our) if our.ty != their.ty => format!("is {}, and upstream's is {}", our.ty, their.ty),
            Some(our) if our.sensitive != their.sensitive && !our.has_children => {
                format!("has sensitive = {}", our.sensitive)
            }
            Some(our) if our.required && !their.required => "is required, and upstream's is not".to_owned(),
            Some(our) if !our.settable && their.settable => "cannot be set, and upstream's can".to_owned(),
            Some(_) => continue,
        };
        faults.push((path, fault));
    }
    faults.extend(ours.block_syntax_breakers.iter().map(|path| (path, "switches block syntax off".to_owned())));
    for (name, version) in &theirs.versions {
        if ours.versions.get(name) != Some(version) {
            faults.push((name, format!("is {:?}, and upstream's is {version}", ours.versions.get(name))));
        }
    }

    let allowed = Differences::of(upstream.ours)?.schema;
    let stale =
        allowed.iter().flat_map(|it| &it.paths).filter(|path| !faults.iter().any(|(at, _)| runs_through(at, path)));
    let mut report: Vec<_> = stale.map(|path| format!("{path} is listed as a difference, and is none")).collect();
    let unlisted = faults.iter().filter(|(path, _)| !allowed.iter().any(|difference| difference.covers(path)));
    report.extend(unlisted.map(|(path, fault)| format!("{path} {fault}")));
    ensure!(report.is_empty(), "{}", report.join("\n"));
    Ok(())
}

/// Upstream's schema takes seconds to fetch, so the tests share it.
pub(crate) fn schemas(upstream: &Upstream) -> Result<Arc<SchemaPair>> {
    static FETCHED: Mutex<BTreeMap<&str, Arc<SchemaPair>>> = Mutex::new(BTreeMap::new());
    let mut fetched = FETCHED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    if !fetched.contains_key(upstream.name) {
        fetched.insert(upstream.name, Arc::new(fetch(upstream)?));
    }
    Ok(fetched[upstream.name].clone())
}

#[derive(Deserialize)]
struct Report<'a> {
    #[serde(borrow)]
    provider_schemas: BTreeMap<&'a str, Provider<'a>>,
}

#[derive(Deserialize)]
struct Provider<'a> {
    provider: Value,
    #[serde(borrow)]
    resource_schemas: BTreeMap<&'a str, &'a RawValue>,
    #[serde(default)]
    data_source_schemas: BTreeMap<&'a str, &'a RawValue>,
    #[serde(default)]
    resource_identity_schemas: BTreeMap<&'a str, Value>,
}

fn fetch(upstream: &Upstream) -> Result<SchemaPair> {
    let Upstream { name, ours, version, .. } = upstream;
    let source = upstream.our_source();
    // OpenTofu does not ask for identities.
    let workspace = Workspace::new(Engine::Terraform)?;
    let requirements = format!(
        "{ours} = {{ source = {source:?} }}\n{name} = {{ source = \"hashicorp/{name}\", version = {version:?} }}"
    );
    workspace.write("main.tf", format!("terraform {{\nrequired_providers {{\n{requirements}\n}}\n}}\n"))?;
    let text = workspace.run(&["providers", "schema", "-json"])?.ok()?.stdout;

    let mut providers = serde_json::from_str::<Report>(&text)?.provider_schemas;
    let ours = providers.remove(&*source).context("our provider has no schema")?;
    let theirs = providers.into_values().next().context("upstream has no schema")?;
    Ok(SchemaPair { ours: FlatSchema::new(&ours, &ours)?, theirs: FlatSchema::new(&theirs, &ours)? })
}

impl FlatSchema {
    fn new(provider: &Provider, served: &Provider) -> Result<Self> {
        let mut flat = Self::default();
        flat.add_block("provider", &provider.provider["block"]);
        let kinds = [
            ("", &served.resource_schemas, &provider.resource_schemas),
            ("data.", &served.data_source_schemas, &provider.data_source_schemas),
        ];
        for (prefix, served, schemas) in kinds {
            for name in served.keys() {
                let schema: Value =
                    serde_json::from_str(schemas.get(name).with_context(|| format!("upstream has no {name}"))?.get())?;
                flat.add_block(&format!("{prefix}{name}"), &schema["block"]);
                flat.versions.insert(format!("{prefix}{name} schema version"), schema["version"].clone());
                if let Some(identity) = provider.resource_identity_schemas.get(name) {
                    flat.versions.insert(format!("{name} identity version"), identity["version"].clone());
                    flat.versions.insert(
                        format!("{name} identity"),
                        members(&identity["attributes"]).map(|(name, _)| &**name).collect(),
                    );
                }
            }
        }
        Ok(flat)
    }

    fn add_block(&mut self, parent: &str, block: &Value) {
        for (name, attribute) in members(&block["attributes"]) {
            let path = format!("{parent}.{name}");
            let flag = |name| attribute[name] == true;
            let ty = describe(&attribute["type"]);
            if ty == "object" || ty.starts_with("map of object") || ty.starts_with("list of list of list") {
                self.block_syntax_breakers.push(path.clone());
            }
            self.add_attribute(&path, &attribute["type"], flag("optional") || flag("required"), flag("sensitive"));
            self.entries.entry(path).or_default().required = flag("required");
        }
        for (name, nested) in members(&block["block_types"]) {
            let path = format!("{parent}.{name}");
            self.add_block(&path, &nested["block"]);
            let ty = nested["nesting_mode"].as_str().filter(|mode| *mode != "single");
            let entry = Entry {
                ty: ty.map_or("object".to_owned(), |mode| format!("{mode} of object")),
                settable: true,
                has_children: true,
                required: nested["min_items"].as_u64() > Some(0),
                sensitive: false,
            };
            self.entries.insert(path, entry);
        }
    }

    fn add_attribute(&mut self, path: &str, ty: &Value, settable: bool, sensitive: bool) {
        let object = if ty[0] == "object" { ty } else { &ty[1] };
        let has_children = object[0] == "object";
        for (name, ty) in members(&object[1]) {
            self.add_attribute(&format!("{path}.{name}"), ty, settable, sensitive);
        }
        self.entries
            .insert(path.to_owned(), Entry { ty: describe(ty), settable, has_children, required: false, sensitive });
    }
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn describe(ty: &Value) -> String {
    match ty[0].as_str() {
        None => ty.as_str().unwrap_or("nested").to_owned(),
        Some("object") => "object".to_owned(),
        Some(collection) => format!("{collection} of {}", describe(&ty[1])),
    }
}
