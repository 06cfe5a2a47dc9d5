//! For every rule, upstream's plan gives the same findings whether a value is a literal, or arrives through a module's
//! variable and `dynamic` blocks. A case is planned as a new resource and as an update, and the TOML files beside this
//! one list the rules that cannot get that far.
//!
//! EKS is left out, as hashicorp/aws is too slow to start so often. `check::eks` has it make one plan, with a module.

mod examples;
mod fitting;
mod forms;
mod listed;
mod planning;
mod written_cases;

use std::collections::BTreeSet;

use poolwright_model::{Spec, Value, catalogue};
use poolwright_testkit::{Result, Trial, UPSTREAMS, Upstream, ensure, test};

use self::examples::{Example, Instance, NONSENSE};
use self::fitting::Fitting;
use self::forms::Form;
use self::listed::Listed;
use self::planning::{Outcome, Planner};
use self::written_cases::Suite;

pub(super) fn tests() -> impl IntoIterator<Item = Trial> {
    let providers = [
        (poolwright_aks::RESOURCES, written_cases::aks as fn() -> Vec<Suite>),
        (poolwright_gke::RESOURCES, written_cases::gke),
        (poolwright_kube::RESOURCES, written_cases::kube),
    ];
    UPSTREAMS.iter().zip(providers).map(|(upstream, (specs, suites))| {
        test(&format!("check::through_variables::{}", upstream.ours), move || every_rule(upstream, specs, suites()))
    })
}

/// What became of each rule's examples, by code.
#[derive(Default)]
struct RuleOutcomes {
    found: BTreeSet<String>,
    refused: BTreeSet<String>,
    absent: BTreeSet<String>,
    replaced: BTreeSet<String>,
    undecided: BTreeSet<String>,
    faults: Vec<String>,
}

fn every_rule(upstream: &Upstream, specs: &[&'static Spec], suites: Vec<Suite>) -> Result<()> {
    let listed = Listed::of(upstream.ours)?;
    let mut planner = Planner::new(specs)?;
    let fitting = Fitting::new(planner.schemas()?, &listed);
    let (mut examples, unwritable): (Vec<_>, Vec<_>) =
        examples::all(suites, &fitting)?.into_iter().partition(|example| fitting.is_writable(&example.broken));

    planner.make_states(examples.iter().flat_map(Example::instances))?;
    for example in examples.extract_if(.., |it| !it.instances().all(|instance| planner.has_state_for(instance))) {
        ensure!(example.is_repeat, "{}: upstream refuses the configuration before the update", example.code);
    }
    let indirect = planner.plan(examples.iter().flat_map(Example::instances).map(|it| (Form::Variables, it)))?;
    let (planned, refused): (Vec<_>, Vec<_>) = examples.iter().partition(|it| indirect.errors(&it.broken).is_empty());
    let literals = planned.iter().flat_map(|example| example.instances()).map(|it| (Form::Literals, it));
    let twins = refused.iter().filter_map(|example| example.twin.as_ref()).map(|twin| (Form::Variables, twin));
    let direct = planner.plan(literals.chain(twins))?;

    let mut outcomes = RuleOutcomes::default();
    outcomes.absent.extend(unwritable.into_iter().map(|example| example.code));
    planned.into_iter().for_each(|example| outcomes.add_planned(example, &indirect, &direct));
    refused.into_iter().for_each(|example| outcomes.add_refused(example, &indirect, &direct));
    outcomes.undecided.extend(indirect.undecided().chain(direct.undecided()).cloned());
    outcomes.compare_with(&listed, specs);

    ensure!(outcomes.faults.is_empty(), "{}", outcomes.faults.join("\n"));
    let counts = [&outcomes.found, &outcomes.refused].map(BTreeSet::len);
    eprintln!("{}: {} rules are found both ways, and upstream refuses {}", upstream.ours, counts[0], counts[1]);
    Ok(())
}

impl RuleOutcomes {
    /// A refusal must be for the example's fault: its corrected twin passes, or the error names the argument or its
    /// value.
    fn add_refused(&mut self, example: &Example, broken: &Outcome, twins: &Outcome) {
        if example.is_repeat || self.found.contains(&example.code) || self.replaced.contains(&example.code) {
            return;
        }
        let is_about_value = |error: &String| {
            let is_about_presence =
                ["Missing required", "Conflicting", "Invalid combination"].iter().any(|it| error.starts_with(it));
            !is_about_presence && (error.contains(example.argument) || error.contains(NONSENSE))
        };
        let errors = broken.errors(&example.broken);
        let beside_the_point = match &example.twin {
            Some(twin) => twins.errors(twin),
            None if errors.iter().any(is_about_value) => &[],
            None => errors,
        };
        if !beside_the_point.is_empty() {
            self.faults.push(format!("{}: upstream refuses it for another reason: {beside_the_point:?}", example.code));
        }
        self.refused.insert(example.code.clone());
    }

    fn add_planned(&mut self, example: &Example, indirect: &Outcome, direct: &Outcome) {
        let Example { code, broken, .. } = example;
        for instance in example.instances() {
            let errors = [indirect.errors(instance), direct.errors(instance)].concat();
            let [variables, mut literals] = [indirect, direct].map(|outcome| outcome.findings(instance));
            literals.retain(|finding| instance.prior.is_none() || !indirect.is_undecided(instance, &finding.code));
            if !errors.is_empty() {
                self.faults.push(format!("{code}: upstream refuses {}: {errors:?}", instance.label));
            } else if variables != literals {
                self.faults.push(format!("{code}: literals give {literals:?}, and variables {variables:?}"));
            }
        }
        let codes: BTreeSet<_> = direct.findings(broken).into_iter().map(|finding| &*finding.code).collect();
        if example.cluster.is_none() && broken.prior.is_none() {
            let surplus = Vec::from_iter(codes.iter().filter(|code| !provider_finds(broken, code)));
            self.faults.extend((!surplus.is_empty()).then(|| format!("{code}: only `check` finds {surplus:?}")));
        }
        if codes.contains(&**code) {
            self.found.insert(code.clone());
        } else if !example.is_repeat && codes.contains("plan/replacement") {
            self.replaced.insert(code.clone());
        } else if !example.is_repeat {
            self.faults.push(format!("{code}: it is not found in {}", broken.config));
        }
    }

    fn compare_with(&mut self, listed: &Listed, specs: &[&'static Spec]) {
        let written = &(&self.found | &self.replaced) | &self.refused;
        self.absent = &self.absent - &written;
        let offline = Vec::from_iter(specs.iter().map(|spec| Spec { preflight_rules: &[], ..**spec }));
        let all: BTreeSet<_> = catalogue(&offline).into_iter().map(|entry| entry.code).collect();
        let untried = &all - &(&written | &self.absent);
        let lists = [
            ("refused", &self.refused, listed.refused.clone()),
            ("absent", &self.absent, listed.absent.clone()),
            ("replaced", &self.replaced, listed.replaced.clone()),
            ("undecided", &self.undecided, listed.undecided.clone()),
            ("live", &untried, listed.live.clone()),
        ];
        for (name, actual, listed) in lists {
            let (missing, stale) = (actual - &listed, &listed - actual);
            self.faults.extend((!missing.is_empty()).then(|| format!("`{name}` lacks {missing:?}")));
            self.faults.extend((!stale.is_empty()).then(|| format!("`{name}` should not have {stale:?}")));
        }
    }
}

fn provider_finds(new: &Instance, code: &str) -> bool {
    let cluster = new.spec.type_name.ends_with("node_pool").then_some(&Value::Null);
    new.spec.evaluate_create(&Value::from(&new.config), cluster).iter().any(|finding| finding.code == code)
}
