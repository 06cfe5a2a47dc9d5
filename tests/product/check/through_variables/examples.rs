//! A resource that breaks each rule: a written case, or else a value outside the limit that a row declares.

use poolwright_model::table::{Kind, rows};
use poolwright_model::testing::rule_cases::{Case, values};
use poolwright_model::{Arg, Json, Limit, Spec, Type, catalogue};
use poolwright_testkit::{Context, Result};
use serde_json::json;

use super::fitting::Fitting;
use super::written_cases::Suite;

/// `ALONE` names a cluster that has no pool in the plan, and `ELSEWHERE` one that is not in the plan.
const ALONE: &str = "c";
const ELSEWHERE: &str = "elsewhere";

pub(super) const NONSENSE: &str = "no such thing";

/// One resource. Each block is a list of bodies.
#[derive(Clone)]
pub(super) struct Instance {
    pub spec: &'static Spec,
    pub label: String,
    pub config: Json,
    /// The configuration that its state came from, and the outputs in that state.
    pub prior: Option<Json>,
}

pub(super) struct Example {
    pub code: String,
    pub broken: Instance,
    /// For a written case, the same resource with its fault corrected.
    pub twin: Option<Instance>,
    /// The name of the row whose limit it breaks.
    pub argument: &'static str,
    pub cluster: Option<Instance>,
    /// Whether it repeats a new resource's case as an update from the corrected twin. The rule may then not fire, as it
    /// may apply only to new resources.
    pub is_repeat: bool,
}

impl Example {
    pub(super) fn instances(&self) -> impl Iterator<Item = &Instance> {
        [&self.broken].into_iter().chain(&self.cluster)
    }
}

pub(super) fn all(suites: Vec<Suite>, fitting: &Fitting) -> Result<Vec<Example>> {
    let mut maker = Maker { fitting, cluster: suites.last().context("there is no suite")?, examples: Vec::new() };
    for suite in &suites {
        // A name with `@` is no argument, but something that a provider reads from the live cluster.
        let is_live =
            |case: &&Case| case.cluster.as_object().is_some_and(|it| it.keys().any(|key| key.starts_with('@')));
        suite.cases.iter().filter(|case| !is_live(case)).try_for_each(|case| maker.add_case(suite, case))?;
    }
    for suite in &suites {
        maker.add_limits(suite)?;
    }
    Ok(maker.examples)
}

struct Maker<'a> {
    fitting: &'a Fitting<'a>,
    cluster: &'a Suite,
    examples: Vec<Example>,
}

impl Maker<'_> {
    fn add_case(&mut self, suite: &Suite, case: &Case) -> Result<()> {
        let (code, label) = (format!("{}/{}", suite.spec.provider, case.code), self.label());
        let base = if case.needs_cluster() { (suite.base)(&label) } else { self.base(suite) };
        let lay = |layers: &[&Json]| self.lay(suite.spec, &code, &base, layers);
        let prior = (!case.prior.is_null()).then(|| lay(&[&case.prior])).transpose()?;
        let broken = Instance { spec: suite.spec, label: label.clone(), config: lay(&[&case.config])?, prior };
        let twin = Instance {
            config: lay(&[&case.config, &case.mend, &self.fitting.mend(suite.spec, &code)])?,
            ..broken.clone()
        };
        let cluster = case.needs_cluster().then(|| self.cluster_of(case, &code, &label)).transpose()?;
        let repeat = (broken.prior.is_none() && cluster.is_none()).then(|| {
            let broken =
                Instance { label: format!("{label}_update"), prior: Some(twin.config.clone()), ..broken.clone() };
            Example { code: code.clone(), broken, twin: None, argument: "", cluster: None, is_repeat: true }
        });
        self.examples.push(Example { code, broken, twin: Some(twin), argument: "", cluster, is_repeat: false });
        self.examples.extend(repeat);
        Ok(())
    }

    /// A cluster that has outputs exists already.
    fn cluster_of(&self, case: &Case, code: &str, name: &str) -> Result<Instance> {
        let spec = self.cluster.spec;
        let whole = self.lay(spec, code, &(self.cluster.base)(name), &[&case.cluster, &json!({"name": name})])?;
        let config = without_outputs(spec, &whole);
        Ok(Instance { spec, label: format!("{name}_cluster"), prior: (config != whole).then_some(whole), config })
    }

    /// Of the rows that share a code, takes the first that upstream has.
    fn add_limits(&mut self, suite: &Suite) -> Result<()> {
        let (spec, rows) = (suite.spec, rows(suite.spec.args));
        for entry in catalogue([&Spec { rules: &[], preflight_rules: &[], ..*spec }]) {
            let is_covered = |it: &Example| it.code == entry.code && self.fitting.is_writable(&it.broken);
            if self.examples.iter().any(is_covered) {
                continue;
            }
            let declaring =
                rows.iter().filter(|row| entry.arguments.contains(&format!("{}.{}", spec.type_name, row.argument)));
            let mut candidates = Vec::new();
            for row in declaring {
                let value = if entry.code.contains("/duplicate-") { twice(row.arg) } else { invalid(row.arg) };
                let config = self.lay(spec, &entry.code, &self.base(suite), &[&json!({&row.argument: value})])?;
                let broken = Instance { spec, label: self.label(), config, prior: None };
                candidates.push(Example {
                    code: entry.code.clone(),
                    broken,
                    twin: None,
                    argument: row.arg.name,
                    cluster: None,
                    is_repeat: false,
                });
            }
            self.examples.extend(candidates.into_iter().min_by_key(|it| !self.fitting.is_writable(&it.broken)));
        }
        Ok(())
    }

    fn label(&self) -> String {
        format!("e{}", self.examples.len())
    }

    fn base(&self, suite: &Suite) -> Json {
        (suite.base)(if std::ptr::eq(suite, self.cluster) { ALONE } else { ELSEWHERE })
    }

    fn lay(&self, spec: &'static Spec, code: &str, base: &Json, layers: &[&Json]) -> Result<Json> {
        let laid = values(spec.args, &[&[base, &self.fitting.beside(spec, code)], layers].concat());
        let mut config = laid.map_err(|fault| anyhow::anyhow!("{code} {fault}"))?.to_json();
        // `timeouts` is held as an object, and written as any other block.
        for arg in spec.args.iter().filter(|arg| matches!(arg.ty, Type::Single(_))) {
            config.get_mut(arg.name).into_iter().for_each(|body| *body = json!([body.take()]));
        }
        self.fitting.complete(spec, &mut config);
        Ok(config)
    }
}

pub(super) fn without_outputs(spec: &Spec, values: &Json) -> Json {
    let is_output = |name: &str| spec.args.iter().any(|arg| arg.name == name && matches!(arg.kind, Kind::Output));
    let entries = values.as_object().into_iter().flatten().filter(|(name, _)| !is_output(name));
    entries.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn invalid(arg: &Arg) -> Json {
    let value = match arg.requirement.map(|requirement| requirement.limit) {
        Some(Limit::Range(least, i64::MAX)) => json!(least.min(0) - 1),
        Some(Limit::Range(_, most)) => json!(most + 1),
        Some(Limit::Pattern(..)) => json!("!".repeat(300)),
        Some(Limit::OneOf(_)) | None => json!(NONSENSE),
    };
    match arg.ty {
        Type::List(_) | Type::Set(_) => json!([value]),
        Type::Map(_) => json!({"a": value}),
        _ => value,
    }
}

/// Two items with one identity. A block's other arguments differ, or a set would hold only one of them.
fn twice(arg: &Arg) -> Json {
    let item = |variant: usize| match (arg.ty, arg.ty.table()) {
        (Type::List(Type::Form(form)), _) => json!(form.examples.first()),
        (_, table) => {
            let is_needed = |row: &&Arg| arg.entries.keys.contains(&row.name) || matches!(row.kind, Kind::Required);
            let value = |row: &Arg| valid(row, if arg.entries.keys.contains(&row.name) { 0 } else { variant });
            table.into_iter().flatten().filter(is_needed).map(|row| (row.name, value(row))).collect()
        }
    };
    json!([item(0), item(1)])
}

/// One of a row's valid values.
pub(super) fn valid(arg: &Arg, variant: usize) -> Json {
    let item = match arg.ty {
        Type::List(item) | Type::Set(item) | Type::Map(item) => *item,
        single => single,
    };
    let pick = |texts: &[&str]| json!(texts.get(variant).or(texts.first()).unwrap_or(&"a"));
    let value = match (arg.requirement.map(|requirement| requirement.limit), item) {
        (Some(Limit::OneOf(texts)), _) => pick(texts),
        (Some(Limit::Range(least, _)), _) => json!(least.max(1) + i64::from(variant > 0)),
        (_, Type::Form(form)) => pick(form.examples),
        (_, Type::Bool) => json!(variant > 0),
        (_, Type::Int | Type::Float) => json!(1 + variant),
        _ => pick(&["a", "b"]),
    };
    match arg.ty {
        Type::List(_) | Type::Set(_) => json!([value]),
        Type::Map(_) => json!({"a": value}),
        _ => value,
    }
}
