//! The project's chores.

mod demo;
mod process;
mod release;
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
  test [FILTER]     run the tests of the providers and commands, or those whose names contain FILTER
  docs [--check]    write the generated pages of docs/, or fail if they are stale
  bench [OPTIONS]   time our providers and upstream's; `bench --help` lists the options
  dist [--dev]      write this platform's release files to target/dist and try them; --dev packs a debug build
  join [--key KEY] OUT BUILD...
                    join the target/dist folders of several platforms in OUT, and sign its sums with a gpg key
  index MIRROR      list every version in a network mirror's index, after a release was copied into it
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
        ["dist"] => release::dist("release"),
        ["dist", "--dev"] => release::dist("dev"),
        ["join", "--key", key, out, builds @ ..] => join(out, builds, Some(key)),
        ["join", out, builds @ ..] if !out.starts_with('-') => join(out, builds, None),
        ["index", mirror] if !mirror.starts_with('-') => {
            release::index(Path::new(mirror)).map(|summary| println!("{summary}"))
        }
        ["deny"] => deny(),
        ["test", filter @ ..] => test(filter),
        ["tools"] => tools::install(Need::Tests).map(|tools| println!("{}", tools.dir.display())),
        [] | ["help"] | [.., "-h" | "--help"] => {
            print!("{USAGE}");
            Ok(())
        }
        _ => bail!("cannot make sense of `{}`\n\n{USAGE}", args.join(" ")),
    }
}

fn join(out: &str, builds: &[&str], key: Option<&str>) -> Result<()> {
    if let Some(option) = builds.iter().find(|build| build.starts_with('-')) {
        bail!("`{option}` is no folder. Options come first: cargo xtask join [--key KEY] OUT BUILD...");
    }
    let builds: Vec<&Path> = builds.iter().map(Path::new).collect();
    let key = key.map(|id| release::SigningKey { id, home: None });
    println!("{}", release::join(Path::new(out), &builds, key.as_ref())?);
    Ok(())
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
