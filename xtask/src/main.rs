//! The project's chores.

mod demo;
mod dist;
mod process;
mod tools;

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Result, bail};

use crate::process::{cargo, repository, run};
use crate::tools::Need;

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  demo [EXAMPLE]    watch OpenTofu plan and apply the examples, with no cloud
  test [FILTER]     run the tests, or those whose names contain FILTER
  docs [--check]    write the generated pages of docs/, or fail if they are stale
  bench [OPTIONS]   time our providers and upstream's; `bench --help` lists the options
  dist [--dev]      write the release files to target/dist and try them; --dev packs an unoptimised build
  deny              check the dependencies' licences and sources
  tools             install the pinned engines, Kubernetes and upstream providers, and print their folder
";

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    match dispatch(&args.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(args: &[&str]) -> Result<()> {
    match args {
        ["demo", example @ ..] if example.len() < 2 => demo::start(example.first().copied()),
        ["demo-in-sandbox", scratch, example @ ..] => demo::walk(Path::new(scratch), example.first().copied()),
        ["docs"] => docs("write"),
        ["docs", "--check"] => docs("check"),
        ["bench", options @ ..] => bench(options),
        ["dist"] => dist::dist("release"),
        ["dist", "--dev"] => dist::dist("dev"),
        ["deny"] => deny(),
        ["test", filter @ ..] => test(filter),
        ["tools"] => tools::install(Need::Tests).map(|tools| println!("{}", tools.dir.display())),
        [] | ["help" | "-h" | "--help"] => {
            print!("{USAGE}");
            Ok(())
        }
        _ => bail!("cannot make sense of `{}`\n\n{USAGE}", args.join(" ")),
    }
}

fn test(args: &[&str]) -> Result<()> {
    let tools = tools::install(Need::Tests)?;
    run(cargo("test").args(["--workspace", "--no-fail-fast"]).args(args).envs(tools.environment()?))
}

/// The pages come from the providers' tables, which only the main workspace can read.
fn docs(mode: &str) -> Result<()> {
    let tools = tools::install(Need::Tests)?;
    let mut command = cargo("test");
    command.args(["--workspace", "--test", "product", "manual::generated"]);
    run(command.env("POOLWRIGHT_DOCS", mode).envs(tools.environment()?))
}

fn bench(options: &[&str]) -> Result<()> {
    let tools = tools::install(Need::Tests)?;
    run(cargo("bench").args(["--bench", "speed", "--"]).args(options).envs(tools.environment()?))
}

/// Advisories are left out, as they would make an old commit fail on a later day.
fn deny() -> Result<()> {
    let tools = tools::install(Need::Policy)?;
    let mut command = Command::new("cargo-deny");
    command.current_dir(repository()).args(["--locked", "check", "bans", "licenses", "sources"]);
    run(command.envs(tools.environment()?))
}
