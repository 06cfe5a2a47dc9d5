//! The project's chores.

mod process;
mod tools;

use std::env;
use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::process::{cargo, run};
use crate::tools::Need;

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  test [FILTER]     run the tests, or those whose names contain FILTER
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
        ["test", filter @ ..] => test(filter),
        ["tools"] => tools::install(Need::Tests).map(|tools| println!("{}", tools.dir.display())),
        [] | ["help" | "-h" | "--help"] => Ok(print!("{USAGE}")),
        _ => bail!("cannot make sense of `{}`\n\n{USAGE}", args.join(" ")),
    }
}

fn test(args: &[&str]) -> Result<()> {
    let tools = tools::install(Need::Tests)?;
    run(cargo("test").args(["--workspace", "--no-fail-fast"]).args(args).envs(tools.environment()?))
}
