//! Each rule fires on one plan, whose apply the sandbox refuses. A near-identical twin has no finding, and applies.

use std::collections::BTreeSet;
use std::sync::Arc;

use poolwright_model::{Stage, catalogue};
use poolwright_testkit::{Context, Engine, Result, Trial, ensure, test};
use serde::Deserialize;
use serde_json::{Value, json};

use super::stack::{Cloud, Stack, expect};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Case {
    name: String,
    /// Applied first, with no limits.
    #[serde(default)]
    before: Value,
    #[serde(default)]
    change: Value,
    #[serde(default)]
    limits: Value,
    /// More arguments for the plan.
    #[serde(default)]
    args: Vec<String>,
    /// Text that the one finding must contain, starting with its severity and code. Empty if no rule may fire.
    #[serde(default)]
    says: Vec<String>,
    /// Text of the sandbox's refusal, with preflight off. If `None`, the apply must succeed with preflight on.
    refused: Option<String>,
    /// Skip the apply, as the sandbox cannot show the outcome or a value is made up.
    #[serde(default)]
    plan_only: bool,
    /// `check` gives the same finding on a saved plan.
    #[serde(default)]
    in_check: bool,
    /// The severity and code that `check` gives instead, as it sees more of the plan than a provider does.
    check_says: Option<String>,
    twin: Option<Twin>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Twin {
    #[serde(default)]
    change: Value,
    #[serde(default)]
    limits: Value,
}

pub(super) fn codes() -> BTreeSet<String> {
    let all = catalogue(poolwright_aks::RESOURCES.iter().chain(poolwright_gke::RESOURCES).copied());
    all.into_iter().filter(|rule| rule.stage == Stage::Preflight).map(|rule| rule.code).collect()
}

pub(super) fn tests() -> Result<Vec<Trial>> {
    let clouds = [Cloud::aks()?, Cloud::gke()?].map(Arc::new);
    let with_twin = clouds.iter().flat_map(|cloud| &cloud.case).filter(|case| case.twin.is_some());
    let covered =
        BTreeSet::from_iter(with_twin.filter_map(|case| Some(case.says.first()?.split_once(' ')?.1.to_owned())));
    let mut tests = vec![test("preflight::every_rule_has_a_case_with_a_twin", move || {
        let missing =
            Vec::from_iter(codes().into_iter().filter(|code| !covered.contains(code) && !code.ends_with("skipped")));
        ensure!(missing.is_empty(), "there is none for {missing:?}");
        Ok(())
    })];
    for cloud in clouds {
        for (position, case) in cloud.case.iter().enumerate() {
            // The rules do not depend on the engine, so the two take turns.
            let (cloud, engine) = (cloud.clone(), [Engine::Terraform, Engine::Tofu][position % 2]);
            let name = format!("preflight::{}::{}", cloud.name, case.name);
            tests.push(test(&name, move || cloud.case[position].run(&cloud, engine)));
        }
    }
    Ok(tests)
}

impl Case {
    fn stack<'a>(&self, cloud: &'a Cloud, engine: Engine, twin: Option<&Twin>) -> Result<Stack<'a>> {
        let stack = Stack::new(cloud, engine)?;
        if !self.before.is_null() {
            stack.build(&[&self.before])?;
        }
        stack.limit(&[&self.limits, twin.map_or(&Value::Null, |twin| &twin.limits)])?;
        stack.write(&[&self.before, &self.change, twin.map_or(&Value::Null, |twin| &twin.change)])?;
        Ok(stack)
    }

    fn run(&self, cloud: &Cloud, engine: Engine) -> Result<()> {
        let stack = self.stack(cloud, engine, None)?;
        let says = Vec::from_iter(self.says.iter().map(String::as_str));
        let expected: &[&[&str]] = if says.is_empty() { &[] } else { &[&says] };
        let plan = self.plan(&stack)?;
        expect(&plan, expected)?;
        let is_error = says.first().is_some_and(|it| it.starts_with("error"));
        ensure!((plan.code == Some(0)) != is_error, "{}", plan.report());
        ensure!(!is_error || self.refused.is_some() || self.plan_only, "an error needs the sandbox's refusal");

        if self.refused.is_some() || self.in_check {
            stack.write(&[&self.before, &self.change, &json!({"provider": {"preflight": false}})])?;
            expect(&self.plan(&stack)?.ok()?, &[])?;
        }
        if self.in_check || self.check_says.is_some() {
            let expected = Vec::from_iter(self.check_says.as_ref().or(self.says.first()).cloned());
            ensure!(checked(&stack)? == expected, "`check` found {:?}", checked(&stack)?);
        }
        if !self.plan_only {
            let apply = stack.workspace.run(&["apply", "-json", "saved"])?;
            match &self.refused {
                Some(words) => ensure!(apply.errors().any(|it| it.detail.contains(words)), "{}", apply.report()),
                None => drop(apply.ok()?),
            }
        }
        self.twin.iter().try_for_each(|twin| self.run_twin(cloud, engine, twin).context("the twin"))
    }

    fn run_twin(&self, cloud: &Cloud, engine: Engine, twin: &Twin) -> Result<()> {
        let stack = self.stack(cloud, engine, Some(twin))?;
        expect(&self.plan(&stack)?.ok()?, &[])?;
        ensure!(!self.in_check || checked(&stack)?.is_empty(), "`check` found {:?}", checked(&stack)?);
        if !self.plan_only {
            stack.workspace.run(&["apply", "-json", "saved"])?.ok()?;
        }
        Ok(())
    }

    fn plan(&self, stack: &Stack) -> Result<poolwright_testkit::Run> {
        let args = ["plan", "-json", "-out=saved"].into_iter().chain(self.args.iter().map(String::as_str));
        stack.workspace.run(&Vec::from_iter(args))
    }
}

/// The severity and code of what the preflight rules find in the saved plan.
fn checked(stack: &Stack) -> Result<Vec<String>> {
    stack.workspace.write("plan.json", stack.workspace.show("saved")?.to_string())?;
    let report: Value =
        serde_json::from_str(&stack.workspace.poolwright(&["check", "plan.json", "--format=json"])?.stdout)?;
    let (codes, text) = (codes(), |json: &Value| json.as_str().unwrap_or_default().to_owned());
    let findings = report["findings"].as_array().into_iter().flatten().filter(|it| codes.contains(&text(&it["code"])));
    Ok(findings.map(|it| format!("{} {}", text(&it["severity"]), text(&it["code"]))).collect())
}
