//! `poolwright rules`: lists the rules, or explains one.

use std::process::ExitCode;

use anyhow::{Context, Result};
use poolwright_check::{no_such_rule, severity_name};
use poolwright_model::{RuleEntry, Stage, Waivers};

use crate::output::print;
use crate::providers;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A rule's code, such as aks/spot-max-surge, or its first part, such as aks
    code: Option<String>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let (rules, wanted) = (providers::resource_types().rules(), args.code.unwrap_or_default().to_lowercase());
    let text = match rules.iter().find(|rule| rule.code == wanted) {
        Some(rule) => explain(rule),
        None => {
            let is_wanted = |rule: &&RuleEntry| wanted.is_empty() || rule.code.split('/').next() == Some(&wanted);
            list(&rules.iter().filter(is_wanted).collect::<Vec<_>>()).with_context(|| no_such_rule(&wanted, &rules))?
        }
    };
    print(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn list(rules: &[&RuleEntry]) -> Option<String> {
    let width = rules.iter().map(|rule| rule.code.len()).max()?;
    let line =
        |rule: &&RuleEntry| format!("{:width$}  {:7}  {}\n", rule.code, severity_name(rule.severity), rule.reason);
    Some(rules.iter().map(line).collect())
}

fn explain(RuleEntry { code, severity, stage, arguments, reason, cure, source }: &RuleEntry) -> String {
    let when = match stage {
        Stage::Validate => "in `validate`, whatever the state",
        Stage::Plan if arguments.is_empty() => "in `poolwright check`",
        Stage::Plan => "in `plan`, when one of its arguments changes",
        Stage::Preflight => {
            "in `plan`, when a change asks the cloud for more or for something new (see docs/preflight.md)"
        }
        Stage::Destroy => "in `plan`, when the resource is to be destroyed",
    };
    let arguments: String = arguments.iter().map(|argument| format!("Argument: {argument}\n")).collect();
    format!(
        "{code} ({})\n\n{reason}\n{cure}\n\nFires:    {when}\n{arguments}Source:   {source}\nWaive:    {}={code}\n",
        severity_name(*severity),
        Waivers::VARIABLE
    )
}
