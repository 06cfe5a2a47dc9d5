//! One cluster and its pools, written from data, and the sandbox's limits around them.

use poolwright_testkit::{Engine, Result, Run, Workspace, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

/// A cloud's TOML file of cases. Each case is merged over its `limits`, `cluster` and `pool`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Cloud {
    pub name: String,
    provider: String,
    cluster_type: String,
    pool_type: String,
    limits: Value,
    cluster: Value,
    pool: Value,
    pub case: Vec<super::cases::Case>,
}

impl Cloud {
    pub(super) fn aks() -> Result<Self> {
        Ok(toml::from_str(include_str!("aks.toml"))?)
    }

    pub(super) fn gke() -> Result<Self> {
        Ok(toml::from_str(include_str!("gke.toml"))?)
    }
}

pub(super) struct Stack<'a> {
    cloud: &'a Cloud,
    pub workspace: Workspace,
}

/// Later layers win, and `"<absent>"` removes a key.
fn merged(layers: &[&Value]) -> Value {
    fn lay(under: &mut Value, over: &Value) {
        match (under, over) {
            (_, Value::Null) => {}
            (Value::Object(under), Value::Object(over)) => {
                over.iter().for_each(|(key, value)| lay(under.entry(key).or_insert(Value::Null), value));
                under.retain(|_, value| value != "<absent>");
            }
            (under, over) => *under = over.clone(),
        }
    }
    let mut all = json!({});
    layers.iter().for_each(|layer| lay(&mut all, layer));
    all
}

/// An object is a block, and a string that starts with `=` an expression.
fn hcl(body: &Value) -> String {
    let line = |(name, value): (&String, &Value)| match value {
        Value::Object(_) => format!("{name} {{\n{}}}\n", hcl(value)),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().map(|item| format!("{name} {{\n{}}}\n", hcl(item))).collect()
        }
        Value::String(text) if text.starts_with('=') => format!("{name} {text}\n"),
        _ => format!("{name} = {value}\n"),
    };
    body.as_object().into_iter().flatten().map(line).collect()
}

impl<'a> Stack<'a> {
    pub(super) fn new(cloud: &'a Cloud, engine: Engine) -> Result<Self> {
        let workspace = Workspace::new(engine)?;
        workspace.add_resource_group("shop")?;
        Ok(Self { cloud, workspace })
    }

    pub(super) fn limit(&self, layers: &[&Value]) -> Result<()> {
        let limits = merged(&[&[&self.cloud.limits], layers].concat());
        self.workspace.sandbox.set_limits(serde_json::from_value(limits)?);
        Ok(())
    }

    /// Each layer may have `provider`, `cluster` and `pools`, the last by resource name.
    pub(super) fn write(&self, layers: &[&Value]) -> Result<()> {
        let (cloud, all) = (self.cloud, merged(layers));
        let provider = hcl(&merged(&[&json!({"forecast": false}), &all["provider"]]));
        let cluster = hcl(&merged(&[&cloud.cluster, &all["cluster"]]));
        let mut text = format!(
            "provider {:?} {{\n{provider}}}\nresource {:?} \"main\" {{\n{cluster}}}\n",
            cloud.provider, cloud.cluster_type
        );
        for (name, pool) in all["pools"].as_object().into_iter().flatten() {
            let pool = hcl(&merged(&[&cloud.pool, &json!({"name": name}), pool]));
            text += &format!("resource {:?} {name:?} {{\n{pool}}}\n", cloud.pool_type);
        }
        if text.contains("terraform_data") {
            text += "resource \"terraform_data\" \"later\" {\ninput = \"x\"\n}\n";
        }
        let network = "/subscriptions/5a4d0000-0000-4000-8000-000000000002/resourceGroups/net/providers/\
                       Microsoft.Network/virtualNetworks/net";
        self.workspace.write("main.tf", text.replace("NETWORK", network))
    }

    /// Applies these layers with no limits, and with preflight off.
    pub(super) fn build(&self, layers: &[&Value]) -> Result<()> {
        self.write(&[layers, &[&json!({"provider": {"preflight": false}})]].concat())?;
        self.workspace.apply()?.ok().map(drop)
    }
}

/// What preflight said in a run, each as "SEVERITY CODE: DETAIL".
pub(super) fn findings(run: &Run) -> Vec<String> {
    let codes = super::cases::codes();
    let found = run.diagnostics.iter().filter_map(|it| {
        let code = codes.iter().find(|code| it.summary.ends_with(&format!("({code})")))?;
        Some(format!("{} {code}: {}", it.severity, it.detail))
    });
    found.collect()
}

/// Fails unless preflight has exactly these findings, each given as the texts that it must contain.
pub(super) fn expect(run: &Run, expected: &[&[&str]]) -> Result<()> {
    let found = findings(run);
    let is_said = |words: &&[&str]| found.iter().any(|it| words.iter().all(|words| it.contains(words)));
    ensure!(
        found.len() == expected.len() && expected.iter().all(is_said),
        "preflight should have said {expected:?}, and said {found:#?}\n{}",
        run.report()
    );
    Ok(())
}
