//! The command line of `poolwright adopt`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use poolwright_adopt::{AdoptOptions, FileStatus, adopt};

use crate::output::print;
use crate::providers::{self, PROVIDERS};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder in which you run `terraform plan`
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Delete the files that `adopt` wrote, which hands everything back to upstream
    #[arg(long)]
    undo: bool,
    /// Change nothing, and exit with 1 if a file is missing or out of date
    #[arg(long)]
    check: bool,
    /// Also route resources that mention an unsupported argument; the plan fails if one is really set
    #[arg(long)]
    allow_unsupported: bool,
    /// Also route to this provider, which the adoption in place does not cover
    #[arg(long, value_name = "PROVIDER", value_parser = provider_names())]
    with: Vec<String>,
    /// Leave this provider's resources with upstream
    #[arg(long, value_name = "PROVIDER", value_parser = provider_names())]
    without: Vec<String>,
    /// Where `terraform init` keeps modules, from DIR
    #[arg(long, env = "TF_DATA_DIR", default_value = ".terraform", value_name = "DIR")]
    data_dir: PathBuf,
}

fn provider_names() -> PossibleValuesParser {
    PossibleValuesParser::new(PROVIDERS.iter().map(|provider| provider.name))
}

pub(crate) fn run(Args { dir, undo, check, allow_unsupported, with, without, data_dir }: Args) -> Result<ExitCode> {
    let options = AdoptOptions { dir, data_dir, undo, check, allow_unsupported, with, without };
    let mut report = Vec::new();
    let status = adopt(&options, &providers::destinations(), &mut report);
    print(&report)?;
    Ok(match status? {
        FileStatus::UpToDate => ExitCode::SUCCESS,
        FileStatus::Stale => ExitCode::FAILURE,
    })
}
