//! `poolwright.toml`: what fails a run, what is waived, and which context is for which address.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use jiff::civil::Date;
use poolwright_cluster::one_line;
use poolwright_hcl::{display_path, read_text};
use poolwright_model::{RuleEntry, suggest};
use serde::Deserialize;
use toml::Spanned;

use super::codes::{FORECAST_CODES, UNKNOWN};
use super::pattern::Pattern;
use super::resource_types::ResourceTypes;

const FILE_NAME: &str = "poolwright.toml";
const KEYS: [&str; 9] = ["fail_on", "allow", "context", "code", "address", "workload", "reason", "until", "name"];

#[derive(Default)]
pub(crate) struct Policy {
    pub file: Option<String>,
    pub fail_on: Vec<Pattern>,
    pub waivers: Vec<Waiver>,
    pub contexts: Vec<NamedContext>,
}

pub(crate) struct Waiver {
    /// `file:line` of its `[[allow]]` table.
    pub location: String,
    pub code: Pattern,
    pub address: Option<Pattern>,
    pub workload: Option<Pattern>,
    pub reason: String,
    /// The last day on which the waiver applies.
    pub until: Option<Date>,
}

pub(crate) struct NamedContext {
    /// `file:line` of its `[[context]]` table.
    pub location: String,
    pub address: Pattern,
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PolicyFile {
    fail_on: Vec<Spanned<String>>,
    allow: Vec<Spanned<WaiverEntry>>,
    context: Vec<Spanned<ContextEntry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[allow]] table")]
struct WaiverEntry {
    code: Spanned<String>,
    address: Option<Spanned<String>>,
    workload: Option<Spanned<String>>,
    reason: Spanned<String>,
    until: Option<Spanned<toml::Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[context]] table")]
struct ContextEntry {
    address: String,
    name: String,
}

impl Waiver {
    pub(crate) fn covers(&self, code: &str, address: &str, workload: Option<&str>) -> bool {
        self.code.matches(code)
            && self.address.as_ref().is_none_or(|pattern| pattern.matches(address))
            && self.workload.as_ref().is_none_or(|pattern| workload.is_some_and(|name| pattern.matches(name)))
    }
}

impl Policy {
    /// A dangling symlink counts as a file, so that reading it fails. Skipping it would silently disable the policy.
    pub(crate) fn file_in(dir: &Path) -> Option<PathBuf> {
        let path = if dir == "." { PathBuf::from(FILE_NAME) } else { dir.join(FILE_NAME) };
        path.symlink_metadata().is_ok().then_some(path)
    }

    /// With no file, the policy is empty.
    pub(crate) fn load(path: Option<PathBuf>, types: &ResourceTypes) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let text = read_text(&path)?;
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Reader { name: display_path(&path), text, line_ends, rules: types.rules() }.policy()
    }

    pub(crate) fn context_for(&self, address: &str) -> Option<&NamedContext> {
        self.contexts.iter().find(|context| context.address.matches(address))
    }
}

struct Reader {
    name: String,
    text: String,
    line_ends: Vec<usize>,
    rules: Vec<RuleEntry>,
}

impl Reader {
    fn policy(&self) -> Result<Policy> {
        let PolicyFile { fail_on, allow, context } =
            toml::from_str(&self.text).map_err(|error| self.explain(&error))?;
        let context_of = |written: Spanned<ContextEntry>| {
            let (location, ContextEntry { address, name }) = (self.location(written.span()), written.into_inner());
            NamedContext { location, address: Pattern(address), name }
        };
        Ok(Policy {
            file: Some(self.name.clone()),
            fail_on: fail_on.iter().map(|code| self.codes(code)).collect::<Result<_>>()?,
            waivers: allow.into_iter().map(|waiver| self.waiver(waiver)).collect::<Result<_>>()?,
            contexts: context.into_iter().map(context_of).collect(),
        })
    }

    fn location(&self, span: Range<usize>) -> String {
        format!("{}:{}", self.name, 1 + self.line_ends.partition_point(|end| *end < span.start))
    }

    fn explain(&self, error: &toml::de::Error) -> anyhow::Error {
        let span = error.span().unwrap_or_default();
        let written = self.text.get(span.clone()).unwrap_or_default();
        let message = one_line(error.message());
        let hint = if message.starts_with("unknown field") {
            match suggest(written, KEYS) {
                Some("fail_on") if written == "fail_on" => " Move it above the first table.".to_owned(),
                Some(near) if near != written => format!(" Did you mean `{near}`?"),
                _ => String::new(),
            }
        } else if written.starts_with(['“', '„', '‘']) {
            " Write straight quotes in place of the curly ones.".to_owned()
        } else if message.ends_with("expected a sequence") {
            " Write `fail_on` as a list, and `[[allow]]` and `[[context]]` with double brackets.".to_owned()
        } else {
            String::new()
        };
        anyhow!("{}: {}.{hint}", self.location(span), message.replace(" field `", " key `"))
    }

    fn codes(&self, written: &Spanned<String>) -> Result<Pattern> {
        Pattern::of_codes(written.get_ref(), &self.rules).map_err(|error| error.context(self.location(written.span())))
    }

    fn waiver(&self, written: Spanned<WaiverEntry>) -> Result<Waiver> {
        let location = self.location(written.span());
        let WaiverEntry { code, address, workload, reason, until } = written.into_inner();
        let code = self.codes(&code)?;
        let has_reason = !reason.get_ref().trim().is_empty();
        ensure!(has_reason, "{}: `reason` is empty. Say why this is allowed.", self.location(reason.span()));
        if let Some(workload) = &workload {
            let location = self.location(workload.span());
            ensure!(
                FORECAST_CODES.iter().any(|it| **it != UNKNOWN && code.matches(it.code)),
                "{location}: {code} is not about a workload. Remove `workload`, or narrow the waiver with `address`."
            );
            ensure!(workload.get_ref().contains(['/', '*']), "{location}: write `workload` as \"namespace/name\".");
        }
        let [address, workload] = [address, workload].map(|text| text.map(|text| Pattern(text.into_inner())));
        let until = until.map(|day| self.day(&day)).transpose()?;
        Ok(Waiver { location, code, address, workload, reason: reason.into_inner().trim().to_owned(), until })
    }

    fn day(&self, written: &Spanned<toml::Value>) -> Result<Date> {
        let text = match written.get_ref() {
            toml::Value::String(text) => text.clone(),
            toml::Value::Datetime(day) => day.to_string(),
            _ => String::new(),
        };
        let day = Date::strptime("%Y-%m-%d", text).ok();
        day.ok_or_else(|| anyhow!("{}: `until` must be a day, such as 2027-03-01.", self.location(written.span())))
    }
}
