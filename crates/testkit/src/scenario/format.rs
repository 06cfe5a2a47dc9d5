//! `scenario.toml`. The README beside the scenarios explains each field.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::{AWS_ACCOUNT, Fault, Limits, PROJECT, SUBSCRIPTION};
use serde::Deserialize;
use serde_json::Value;

use crate::{Action, Engine, ProviderSet, Setup};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Scenario {
    #[serde(default = "both_engines")]
    pub engines: Vec<Engine>,
    #[serde(default)]
    pub setup: Setup,
    #[serde(rename = "step")]
    pub steps: Vec<Step>,
}

fn both_engines() -> Vec<Engine> {
    Engine::ALL.into()
}

impl Scenario {
    pub(super) fn read(folder: &Path, sandbox_url: &str) -> Result<Self> {
        let text = fs::read_to_string(folder.join("scenario.toml")).context("cannot read scenario.toml")?;
        let text = text
            .replace("${subscription}", SUBSCRIPTION)
            .replace("${project}", PROJECT)
            .replace("${account}", AWS_ACCOUNT)
            .replace("${sandbox}", sandbox_url);
        let scenario: Self = toml::from_str(&text)?;
        ensure!(!scenario.steps.is_empty() && !scenario.engines.is_empty(), "scenario.toml would run nothing");
        Ok(scenario)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Step {
    pub about: String,

    pub config: Option<Vec<String>>,
    pub vars: Option<Value>,
    pub provider: Option<ProviderSet>,
    pub limits: Option<Limits>,

    pub before: Vec<Before>,
    pub env: BTreeMap<String, String>,
    pub faults: Vec<Fault>,
    pub kill_after_write: Option<usize>,
    pub interrupt_after_write: Option<usize>,
    pub run: EngineCommand,
    pub args: Vec<String>,

    pub actions: Option<BTreeMap<String, Action>>,
    pub planned: BTreeMap<String, Value>,
    pub errors: Vec<ExpectedText>,
    pub warnings: Option<Vec<ExpectedText>>,
    pub never_says: Vec<String>,
    pub writes: Option<Vec<ExpectedRequest>>,
    pub sent: Vec<ExpectedRequest>,
    pub not_sent: Vec<ExpectedRequest>,
    pub max_requests: Option<usize>,
    pub outputs: Option<Value>,
    pub state: BTreeMap<String, Value>,
    pub cloud: BTreeMap<String, Value>,
    pub kube: BTreeMap<String, Value>,
    pub settles: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum EngineCommand {
    #[default]
    Apply,
    Plan,
    Destroy,
    Validate,
}

/// Something that happens outside the step's own run.
#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "edit + merge, occupy + seconds, call, kube, api_outage_seconds, engine or poolwright"
)]
pub(super) enum Before {
    Edit { edit: String, merge: Value },
    Occupy { occupy: String, seconds: f64 },
    Call { call: String, body: Option<Value> },
    Kube { kube: String, body: Option<Value> },
    Outage { api_outage_seconds: f64 },
    Engine { engine: Vec<String> },
    Poolwright { poolwright: Vec<String> },
}

/// The text, or all the texts, that one diagnostic must contain.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub(super) enum ExpectedText {
    One(String),
    All(Vec<String>),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExpectedRequest {
    pub to: Option<String>,
    pub body: Option<Value>,
    pub mentions: Option<String>,
    pub query: Option<Value>,
    pub headers: Option<Value>,
    pub status: Option<u16>,
    pub times: Option<usize>,
}
