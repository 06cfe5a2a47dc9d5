//! The command line of `poolwright check`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use poolwright_check::{CheckOptions, check_plans};

use crate::gate::GateArgs;
use crate::{kubeconfig, providers};

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if nothing fails, 1 if a finding does, and 2 if the input cannot be used.\n\
                        `poolwright rules` lists the codes. The policy or POOLWRIGHT_ALLOW=code,code waives them.")]
pub(crate) struct Args {
    /// What `terraform show -json` or `tofu show -json` wrote for each saved plan, or `-` for standard input
    #[arg(default_value = "-", value_name = "PLAN.json")]
    plans: Vec<PathBuf>,
    /// Say what the plans do to the pods. It takes a list of files, as KUBECONFIG does
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The only context to read [default: for each cluster, the one with its server, or else the current one]
    #[arg(long, requires = "kubeconfig", value_name = "NAME")]
    context: Option<String>,
    #[command(flatten)]
    gate: GateArgs,
    /// The folder that was planned, for its policy and each finding's line [default: the plan's folder, or this one]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Where `terraform init` keeps modules, from that folder
    #[arg(long, env = "TF_DATA_DIR", default_value = ".terraform", value_name = "DIR")]
    data_dir: PathBuf,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    args.gate.refuse_to_overwrite(&args.plans)?;
    let options = CheckOptions {
        plans: args.plans,
        kubeconfig: args.kubeconfig.as_deref().map(kubeconfig::named).transpose()?,
        context: args.context,
        dir: args.dir,
        data_dir: args.data_dir,
        ignored_files: &poolwright_adopt::GENERATED_FILES,
        gate: args.gate.options(),
    };
    let types = providers::resource_types();
    check_plans(&options, &types, |report| args.gate.publish(report, &types))
}
