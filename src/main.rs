//! The `poolwright` binary: a provider when an engine starts it under a provider's name, and a command line otherwise.

mod adopt;
mod check;
mod forecast;
mod gate;
mod install;
mod kubeconfig;
mod output;
mod providers;
mod restart;
mod rules;
mod sandbox;
mod status;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

/// Terraform and OpenTofu providers for AKS, GKE and EKS node pools and Kubernetes node taints.
#[derive(Parser)]
#[command(name = "poolwright", version)]
enum Command {
    /// Put the providers where Terraform and OpenTofu find them
    Install(install::Args),
    /// Run the rules and the pod forecast on saved plans, from any provider
    Check(check::Args),
    /// Say what draining or tainting some nodes would do to their pods, on any cluster
    Forecast(forecast::Args),
    /// Show each rotation or drain that is under way or was left unfinished
    Status(status::Args),
    /// List the rules, or explain one
    Rules(rules::Args),
    /// Run a command against a local AKS, EKS and GKE
    Sandbox(sandbox::Args),
    /// Route a configuration's clusters, pools and taints to Poolwright, without editing its files
    Adopt(adopt::Args),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Install(args) => install::run(args),
        Command::Check(args) => check::run(args),
        Command::Forecast(args) => forecast::run(args),
        Command::Status(args) => status::run(args),
        Command::Rules(args) => rules::run(args),
        Command::Sandbox(args) => sandbox::run(args),
        Command::Adopt(args) => adopt::run(args),
        Command::Completions { shell } => print_completions(shell),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "poolwright", &mut script);
    output::print(&script)?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let provider = providers::launched_as();
    restart::with_restated_variables(provider);
    let outcome = match provider {
        Some(provider) => provider.serve(),
        None => run(Command::parse()),
    };
    outcome.unwrap_or_else(|error| {
        output::print_to_stderr(&format!("error: {error:#}"));
        // 1 is kept for a command that ran and found a fault.
        ExitCode::from(2)
    })
}
