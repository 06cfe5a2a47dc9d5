//! Reads the output of `show -json`. For any other input, says which command to run instead.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use poolwright_model::Json;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

const LARGEST_PLAN: u64 = 512 << 20;
/// serde_json's own limit.
const DEEPEST_NESTING: usize = 128;
const HOW: &str =
    "Make one with `terraform plan -out=tfplan && terraform show -json tfplan > plan.json`, or with `tofu`.";

/// The top level of a plan. The private fields only serve to recognise a state or an event stream given by mistake.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Document<'a> {
    #[serde(borrow)]
    pub resource_changes: Option<Vec<ResourceChange<'a>>>,
    #[serde(borrow)]
    pub configuration: Configuration<'a>,
    /// The root module's variables, each with its `value`.
    #[serde(borrow)]
    pub variables: Lazy<'a>,
    /// Planning stopped at an error, so changes are missing.
    pub errored: bool,
    /// The attributes that the planned changes and outputs are made from.
    pub relevant_attributes: Vec<UsedAttribute>,
    pub format_version: Option<String>,
    planned_values: Option<IgnoredAny>,
    #[serde(rename = "@level")]
    event_level: Option<IgnoredAny>,
    #[serde(alias = "values")]
    lineage: Option<IgnoredAny>,
}

/// One entry of `resource_changes`. `change` is parsed only if the type is one that we check.
#[derive(Deserialize)]
pub(crate) struct ResourceChange<'a> {
    pub address: String,
    #[serde(default)]
    pub module_address: String,
    #[serde(default)]
    pub mode: String,
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub index: Json,
    #[serde(default)]
    pub provider_name: String,
    #[serde(default)]
    pub action_reason: String,
    #[serde(borrow)]
    pub change: &'a RawValue,
}

#[derive(Deserialize)]
pub(crate) struct UsedAttribute {
    pub resource: String,
    /// The path to the attribute, as names and keys. `None` for the resource as a whole.
    #[serde(default)]
    pub attribute: Option<Vec<Json>>,
}

#[derive(Deserialize)]
pub(crate) struct Diff {
    pub actions: Vec<String>,
    #[serde(default)]
    pub before: Json,
    #[serde(default)]
    pub after: Json,
    #[serde(default)]
    pub after_unknown: Json,
    #[serde(default)]
    pub before_sensitive: Json,
    #[serde(default)]
    pub after_sensitive: Json,
    #[serde(default)]
    pub replace_paths: Vec<Vec<Json>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Configuration<'a> {
    #[serde(borrow)]
    pub root_module: Module<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Module<'a> {
    #[serde(borrow)]
    pub resources: Vec<Declaration<'a>>,
    #[serde(borrow)]
    pub module_calls: BTreeMap<String, ModuleCall<'a>>,
    /// The module's variables, each with its `default`.
    #[serde(borrow)]
    pub variables: Lazy<'a>,
}

#[derive(Deserialize)]
pub(crate) struct ModuleCall<'a> {
    #[serde(borrow, default)]
    pub module: Module<'a>,
    #[serde(borrow, default)]
    pub expressions: Lazy<'a>,
    #[serde(borrow, default)]
    pub for_each_expression: Lazy<'a>,
}

#[derive(Deserialize)]
pub(crate) struct Declaration<'a> {
    /// The address without the module's part.
    pub address: String,
    #[serde(borrow, default)]
    pub expressions: Lazy<'a>,
    #[serde(borrow, default)]
    pub for_each_expression: Lazy<'a>,
}

/// JSON that is parsed when it is first needed, which for most of a plan is never. Null if it is missing.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Lazy<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    #[serde(skip)]
    parsed: OnceLock<serde_json::Result<Json>>,
}

impl Lazy<'_> {
    pub(crate) fn parse(&self) -> Result<&Json, &serde_json::Error> {
        self.parsed.get_or_init(|| serde_json::from_str(self.text.map_or("null", RawValue::get))).as_ref()
    }

    /// The parsed value, or null if it cannot be parsed.
    pub(crate) fn json(&self) -> &Json {
        self.parse().unwrap_or(&Json::Null)
    }
}

/// `-` is standard input.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let too_large = || anyhow!("the plan is larger than {} MiB. Plan a part of it with `-target`.", LARGEST_PLAN >> 20);
    let mut bytes = Vec::new();
    if path == "-" {
        ensure!(!io::stdin().is_terminal(), "give a plan's JSON as a file or on standard input. {HOW}");
        io::stdin().take(LARGEST_PLAN + 1).read_to_end(&mut bytes).context("standard input cannot be read")?;
    } else {
        let unreadable = || format!("{path:?} cannot be read");
        let file = File::open(path).with_context(unreadable)?;
        ensure!(file.metadata().with_context(unreadable)?.len() <= LARGEST_PLAN, too_large());
        file.take(LARGEST_PLAN + 1).read_to_end(&mut bytes).with_context(unreadable)?;
    }
    ensure!(bytes.len() as u64 <= LARGEST_PLAN, too_large());
    Ok(bytes)
}

/// `was_utf16` is for the message: a plan gets that encoding from PowerShell, which may also have garbled it.
pub(crate) fn parse(text: &str, was_utf16: bool) -> Result<Document<'_>> {
    match text.trim_start() {
        "" => bail!("the input is empty. {HOW}"),
        start if start.starts_with("PK\u{3}\u{4}") => {
            bail!("this is a binary plan file. Run `terraform show -json FILE | poolwright check -`, or with `tofu`.")
        }
        start if start.starts_with("[command]") => bail!(
            "this was written by the wrapper of a GitHub setup action, which adds lines of its own. Set \
             `terraform_wrapper: false` or `tofu_wrapper: false`. {HOW}"
        ),
        start if !start.starts_with('{') => bail!("this is not a plan in JSON, which starts with `{{`. {HOW}"),
        _ => {}
    }
    let mut reader = serde_json::Deserializer::from_str(text);
    let document = Document::deserialize(&mut reader).map_err(|error| match was_utf16 && error.is_syntax() {
        true => garbled(&error),
        false => unusable(&error),
    })?;
    ensure!(document.event_level.is_none(), "this is the event stream of `plan -json`, which lacks the values. {HOW}");
    reader.end().map_err(|error| unusable(&error))?;

    let is_plan = document.resource_changes.is_some() || document.planned_values.is_some();
    ensure!(is_plan || document.lineage.is_none(), "this is a state, not a plan. {HOW}");
    ensure!(is_plan, "this JSON is not a plan: it has neither `resource_changes` nor `planned_values`. {HOW}");
    let major = document.format_version.as_deref().and_then(|version| version.split('.').next()?.parse().ok());
    if let Some(major @ 2_u32..) = major {
        bail!("the plan has format version {major}, and this release reads 1. Upgrade Poolwright.");
    }
    Ok(document)
}

/// PowerShell decodes a program's output by the console's code page, and a double-byte one can swallow a quote.
fn garbled(error: &serde_json::Error) -> anyhow::Error {
    anyhow!(
        "this UTF-16 file is not valid JSON, at line {}, column {}. PowerShell's `>` garbles a plan unless the \
         console's encoding is UTF-8. Run `[Console]::OutputEncoding = [Text.Encoding]::UTF8`, and save the plan \
         again.",
        error.line(),
        error.column()
    )
}

/// Explains a parse error without serde's message, which may quote a sensitive value.
pub(crate) fn unusable(error: &serde_json::Error) -> anyhow::Error {
    let location = format!("line {}, column {}", error.line(), error.column());
    if error.is_eof() {
        anyhow!("the plan is cut short, at {location}. {HOW}")
    } else if error.to_string().starts_with("recursion limit") {
        anyhow!("the plan nests more than {DEEPEST_NESTING} levels deep.")
    } else if error.is_syntax() {
        anyhow!("this is not one valid JSON document, at {location}. {HOW}")
    } else {
        anyhow!("this JSON is not laid out as a plan is, at {location}. {HOW}")
    }
}
