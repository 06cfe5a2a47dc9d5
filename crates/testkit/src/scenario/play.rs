//! Carries out a scenario's steps.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use poolwright_sandbox::Method;
use serde_json::Value;

use super::expectations::check_run;
use super::format::{Before, EngineCommand, Scenario, Step};
use crate::pattern::{merge, with_nulls};
use crate::{Engine, ProviderSet, Run, Setup, Workspace, check, kit};

const PLAN_FILE: &str = "step.tfplan";

pub(super) fn play(folder: &Path, engine: Engine, setup: &Setup) -> Result<()> {
    let workspace = Workspace::with(engine, setup)?;
    let steps = Scenario::read(folder, workspace.sandbox.url())?.steps;
    workspace.copy_from(folder)?;
    let mut config: Vec<_> = steps.iter().flat_map(|step| step.config.clone().unwrap_or_default()).collect();
    config.sort();
    config.dedup();

    let mut player = Player { folder, workspace, config, serving: ProviderSet::Ours, ids: BTreeMap::new() };
    player.use_config(&[])?;
    for (number, step) in (1..).zip(&steps) {
        player.step(step).with_context(|| format!("step {number} ({})", step.about))?;
    }
    Ok(())
}

struct Player<'a> {
    folder: &'a Path,
    workspace: Workspace,
    /// The files now in the workspace that belong to some steps only.
    config: Vec<String>,
    serving: ProviderSet,
    /// The last id of each address, so that a step can check an object that has left the state.
    ids: BTreeMap<String, String>,
}

impl Player<'_> {
    fn step(&mut self, step: &Step) -> Result<()> {
        self.prepare(step)?;
        let run = self.run(step)?;
        self.remember_ids()?;
        check_run(step, &run)
            .and_then(|()| self.check_objects(step))
            .map_err(|error| anyhow!("{error:#}\n{}", run.report()))?;

        let changes_nothing = matches!(step.run, EngineCommand::Plan | EngineCommand::Validate);
        ensure!(!changes_nothing || run.writes().next().is_none(), "a plan wrote to the cloud\n{}", run.report());
        let applied = step.run == EngineCommand::Apply && run.code == Some(0) && self.serving == ProviderSet::Ours;
        if step.settles.unwrap_or(applied) {
            self.workspace.expect_empty_plan()?;
        }
        Ok(())
    }

    fn use_config(&mut self, files: &[String]) -> Result<()> {
        for name in std::mem::replace(&mut self.config, files.to_vec()) {
            self.workspace.remove(&name).with_context(|| format!("there is no {name}"))?;
        }
        files.iter().try_for_each(|name| self.workspace.write(name, fs::read(self.folder.join(name))?))
    }

    fn prepare(&mut self, step: &Step) -> Result<()> {
        step.config.iter().try_for_each(|files| self.use_config(files))?;
        step.vars.iter().try_for_each(|vars| self.workspace.set_vars(&with_nulls(vars)))?;
        self.serving = step.provider.unwrap_or(self.serving);
        self.workspace.serve_with(self.serving);
        step.limits.iter().for_each(|limits| self.workspace.sandbox.set_limits(limits.clone()));
        self.workspace.clear_env();
        step.env.iter().for_each(|(name, value)| self.workspace.set_env(name, value));
        for (number, before) in (1..).zip(&step.before) {
            self.act(before).with_context(|| format!("before {number}"))?;
            if matches!(before, Before::Edit { .. } | Before::Call { .. }) {
                kit().runtime.block_on(self.workspace.sandbox.settle())?;
            }
        }
        Ok(())
    }

    fn act(&self, before: &Before) -> Result<()> {
        let sandbox = &self.workspace.sandbox;
        let content = |body: &Option<Value>| body.as_ref().map(with_nulls).unwrap_or_default();
        match before {
            Before::Edit { edit, merge: patch } => sandbox.edit(&self.id(edit)?, |object| merge(object, patch)),
            Before::Occupy { occupy, seconds } => {
                sandbox.occupy(&self.id(occupy)?, Duration::try_from_secs_f64(*seconds)?)
            }
            Before::Call { call, body } => {
                let (method, target) = method_and_target(call)?;
                let reply = sandbox.call(method, target, content(body));
                ensure!(reply.is_success(), "{call} answered {}: {}", reply.status, reply.body);
                Ok(())
            }
            Before::Kube { kube, body } => {
                let (method, path) = method_and_target(kube)?;
                self.workspace.kubernetes()?.call(method, path, &content(body)).map(drop)
            }
            Before::Outage { api_outage_seconds } => {
                sandbox.start_api_outage(Duration::try_from_secs_f64(*api_outage_seconds)?);
                Ok(())
            }
            Before::Engine { engine } => self.workspace.run(engine)?.ok().map(drop),
            Before::Poolwright { poolwright } => self.workspace.poolwright(poolwright)?.ok().map(drop),
        }
    }

    fn run(&self, step: &Step) -> Result<Run> {
        let (workspace, sandbox) = (&self.workspace, &self.workspace.sandbox);
        let args =
            |first: &[&str]| first.iter().map(|arg| arg.to_string()).chain(step.args.clone()).collect::<Vec<_>>();
        let mode = if step.run == EngineCommand::Destroy { "-destroy" } else { "-destroy=false" };
        if !step.planned.is_empty() {
            workspace.run(&args(&["plan", mode, "-json", "-out", PLAN_FILE]))?.ok()?;
            check_plan(&step.planned, &workspace.show(PLAN_FILE)?)?;
        }

        step.faults.iter().for_each(|fault| sandbox.inject(fault.clone()));
        let running = workspace.start(&match step.run {
            EngineCommand::Apply | EngineCommand::Destroy => args(&["apply", mode, "-auto-approve", "-json"]),
            EngineCommand::Plan => args(&["plan", "-json"]),
            EngineCommand::Validate => args(&["validate", "-json"]),
        })?;
        if let Some(nth) = step.kill_after_write {
            running.kill_after_write(nth);
        }
        if let Some(nth) = step.interrupt_after_write {
            running.interrupt_after_write(nth);
        }
        let run = running.wait()?;

        ensure!(sandbox.clear_hooks() == 0, "the write to stop after never came\n{}", run.report());
        let unused = sandbox.clear_faults();
        ensure!(unused.is_empty() || run.code != Some(0), "these faults met no request: {unused:?}\n{}", run.report());
        Ok(run)
    }

    fn remember_ids(&mut self) -> Result<()> {
        for (address, attributes) in self.workspace.state()? {
            // On AWS an `id` does not say what kind of object it names, or in which region.
            let id = attributes["arn"].as_str().or(attributes["id"].as_str());
            self.ids.extend(id.map(|id| (address, id.to_owned())));
        }
        Ok(())
    }

    /// Resolves `name`, which is a cloud id, or a resource's address with an optional path after it.
    fn id(&self, name: &str) -> Result<String> {
        if ["/", "projects/", "arn:"].iter().any(|start| name.starts_with(start)) {
            return Ok(name.to_owned());
        }
        let (address, rest) = name.split_at(name.find('/').unwrap_or(name.len()));
        Ok(format!(
            "{}{rest}",
            self.ids.get(address).with_context(|| format!("{address} has never been in the state"))?
        ))
    }

    fn check_objects(&self, step: &Step) -> Result<()> {
        if let Some(pattern) = &step.outputs {
            check(pattern, &self.workspace.outputs()?).context("outputs")?;
        }
        let state = self.workspace.state()?;
        for (address, pattern) in &step.state {
            check(pattern, state.get(address).unwrap_or(&Value::Null)).with_context(|| format!("state {address}"))?;
        }
        for (name, pattern) in &step.cloud {
            let object = self.workspace.sandbox.get(&self.id(name)?).unwrap_or_default();
            check(pattern, &object).with_context(|| format!("cloud {name}"))?;
        }
        for (path, pattern) in &step.kube {
            check(pattern, &self.workspace.kubernetes()?.get(path)?).with_context(|| format!("kube {path}"))?;
        }
        Ok(())
    }
}

fn check_plan(expected: &BTreeMap<String, Value>, plan: &Value) -> Result<()> {
    for (address, pattern) in expected {
        let mut changes = plan["resource_changes"].as_array().into_iter().flatten();
        let change = &changes
            .find(|it| it["address"] == **address)
            .with_context(|| format!("{address} is not in the plan"))?["change"];
        let mut after = change["after"].clone();
        mark_unknown(&mut after, &change["after_unknown"]);
        check(pattern, &after).with_context(|| format!("planned {address}"))?;
    }
    Ok(())
}

fn mark_unknown(value: &mut Value, unknown: &Value) {
    match (value, unknown) {
        (value, Value::Bool(true)) => *value = "<unknown>".into(),
        (Value::Array(items), Value::Array(marks)) => {
            items.iter_mut().zip(marks).for_each(|(it, mark)| mark_unknown(it, mark))
        }
        (Value::Object(entries), Value::Object(marks)) => {
            marks.iter().for_each(|(key, mark)| mark_unknown(entries.entry(key).or_insert(Value::Null), mark));
        }
        _ => {}
    }
}

fn method_and_target(line: &str) -> Result<(Method, &str)> {
    let (method, target) = line.split_once(' ').with_context(|| format!("{line:?} is not a method and a path"))?;
    Ok((method.parse()?, target))
}
