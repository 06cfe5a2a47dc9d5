//! The flags, the output and the exit code that `check` and `forecast` share.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use poolwright_check::{Format, GateOptions, Report, ResourceTypes};

use crate::output::{print, print_to_stderr};
use crate::providers;

#[derive(clap::Args)]
pub(crate) struct GateArgs {
    /// How to show the result
    #[arg(long, value_enum, default_value_t = FormatArg::Text)]
    format: FormatArg,
    /// Also write the result to a file, as in `sarif=check.sarif`. It may be given more than once
    #[arg(long, value_name = "FORMAT=FILE", value_parser = format_and_file)]
    write: Vec<(FormatArg, PathBuf)>,
    /// Exit with 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// Exit with 1 on these findings, whatever their severity. `*` matches anything
    #[arg(long, value_delimiter = ',', value_name = "CODE,...")]
    fail_on: Vec<String>,
    /// What fails and what is allowed [default: poolwright.toml, in the configuration's folder or else in this one]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

fn format_and_file(text: &str) -> Result<(FormatArg, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(_, file)| !file.is_empty());
    let read = parts.and_then(|(format, file)| Some((FormatArg::from_str(format, true).ok()?, file.into())));
    read.ok_or("write text, json, sarif or markdown, then `=` and the file's name")
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatArg {
    /// For people, in colour on a terminal
    Text,
    /// For programs, with every affected pod
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// For a comment on a pull request
    Markdown,
}

impl From<FormatArg> for Format {
    fn from(format: FormatArg) -> Self {
        match format {
            FormatArg::Text => Self::Text,
            FormatArg::Json => Self::Json,
            FormatArg::Sarif => Self::Sarif,
            FormatArg::Markdown => Self::Markdown,
        }
    }
}

impl GateArgs {
    pub(crate) fn options(&self) -> GateOptions {
        GateOptions {
            strict: self.strict,
            fail_on: self.fail_on.clone(),
            policy: self.policy.clone(),
            waivers: providers::waivers(),
            warn: |message| print_to_stderr(&format!("warning: {message}")),
        }
    }

    /// Refuses a `--write` that would overwrite one of these plans.
    pub(crate) fn refuse_to_overwrite(&self, plans: &[PathBuf]) -> Result<()> {
        let plans: HashSet<_> = plans.iter().filter_map(|plan| plan.canonicalize().ok()).collect();
        match self.write.iter().find(|(_, path)| path.canonicalize().is_ok_and(|it| plans.contains(&it))) {
            Some((_, path)) => bail!("--write would overwrite the plan {path:?}. Name another file."),
            None => Ok(()),
        }
    }

    /// Writes the report in each format that was asked for, and ends the process.
    pub(crate) fn publish(&self, report: &Report, types: &ResourceTypes) -> Result<ExitCode> {
        print(&Format::from(self.format).render(report, types)?)?;
        for (format, path) in &self.write {
            let plain = anstream::adapter::strip_bytes(&Format::from(*format).render(report, types)?).into_vec();
            fs::write(path, plain).with_context(|| format!("{path:?} cannot be written"))?;
        }
        // Returning would first free a large plan, value by value.
        std::process::exit(report.fails().into())
    }
}
