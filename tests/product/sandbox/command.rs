//! `poolwright sandbox`: its command, its environment and its flags.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::{Access, SUBSCRIPTION};
use poolwright_testkit::{Engine, Kubernetes, Setup, Trial, Workspace, kit, test};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::{Kube, aks_cluster, create_aks_cluster, eventually, put_aks_pool, took_at_least};

pub(super) fn tests() -> [Trial; 7] {
    [
        test("sandbox::passes_on_the_exit_code", passes_on_the_exit_code),
        test("sandbox::hides_real_credentials", hides_real_credentials),
        test("sandbox::makes_the_eks_clusters_that_are_missing", makes_the_eks_clusters_that_are_missing),
        test("sandbox::gives_an_eks_cluster_a_kubeconfig", gives_an_eks_cluster_a_kubeconfig),
        test("sandbox::leaves_no_process_behind", leaves_no_process_behind),
        test("sandbox::refuses_flags_that_cannot_work", refuses_flags_that_cannot_work),
        test("sandbox::flags_set_the_conditions", flags_set_the_conditions),
    ]
}

/// A sandbox folder with an AKS cluster that has these pools, and its client's credentials.
fn stored_cluster(pools: &[(&str, Value)]) -> Result<(TempDir, Access)> {
    let dir = tempfile::tempdir()?;
    let workspace = Workspace::with(Engine::Tofu, &Setup { dir: Some(dir.path().into()), ..Setup::default() })?;
    create_aks_cluster(&workspace)?;
    pools.iter().try_for_each(|(name, properties)| put_aks_pool(&workspace, name, properties.clone()))?;
    Ok((dir, workspace.client_access()?))
}

/// A folder to use as `PATH`, with only these programs in it.
fn path_with(programs: &[&str]) -> Result<TempDir> {
    let dir = tempfile::tempdir()?;
    programs.iter().try_for_each(|name| std::os::unix::fs::symlink(kit().program(name), dir.path().join(name)))?;
    Ok(dir)
}

fn sandbox(options: &[&str], command: &[&str]) -> Command {
    let mut sandbox = Command::new(&kit().binary);
    sandbox.arg("sandbox").args(options).arg("--").args(command);
    sandbox
}

fn passes_on_the_exit_code() -> Result<()> {
    let cases: [(&[&str], _); 4] =
        [(&["true"], 0), (&["sh", "-c", "exit 7"], 7), (&["sh", "-c", "kill $$"], 143), (&["./no such program"], 127)];
    for (command, code) in cases {
        let status = sandbox(&[], command).output()?.status;
        ensure!(status.code() == Some(code), "{command:?} gave {status}");
    }
    Ok(())
}

fn gives_an_eks_cluster_a_kubeconfig() -> Result<()> {
    let path = path_with(&["etcd", "kube-apiserver", "kubectl"])?;
    let script = "kubectl --kubeconfig \"${POOLWRIGHT_KUBECONFIGS:?}/shop\" get --raw /version";
    let output = sandbox(&["--eks-cluster=shop"], &["/bin/sh", "-c", script]).env("PATH", path.path()).output()?;
    ensure!(String::from_utf8_lossy(&output.stdout).contains("gitVersion"), "{output:?}");
    Ok(())
}

fn hides_real_credentials() -> Result<()> {
    let names = ["ARM_CLIENT_SECRET", "ARM_OIDC_TOKEN", "GOOGLE_CREDENTIALS", "KUBE_CONFIG_PATH", "https_proxy"];
    let of_aws = ["AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "TF_AWS_DEFAULT_TAGS_a"];
    let real = names.iter().chain(&of_aws).map(|name| (name, "real"));
    let output = sandbox(&[], &["env"]).env_clear().envs(real).env("KEPT", "1").output()?;
    let variables = String::from_utf8(output.stdout)?;
    ensure!(variables.contains("KEPT=1") && !variables.contains("=real"), "{variables}");
    ensure!(variables.contains(SUBSCRIPTION) && variables.contains("HTTPS_PROXY=http://127.0.0.1:"), "{variables}");
    let value = |name: &str| variables.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    ensure!(value("AWS_EC2_METADATA_SERVICE_ENDPOINT") == value("HTTPS_PROXY"), "{variables}");
    ensure!(value("AWS_EC2_METADATA_DISABLED") == Some("true"), "{variables}");
    let files_are_absent = r#"for f in "${AWS_CONFIG_FILE:?}" "${AWS_SHARED_CREDENTIALS_FILE:?}"; do
        test ! -e "$f" || exit 1; done"#;
    ensure!(sandbox(&[], &["sh", "-c", files_are_absent]).status()?.success());
    Ok(())
}

fn makes_the_eks_clusters_that_are_missing() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let run = |flags: &[&str]| {
        let options = ["--no-control-planes", "--dir", &dir.path().to_string_lossy()].map(str::to_owned);
        sandbox(&[&options.each_ref().map(String::as_str), flags].concat(), &["true"]).output()
    };
    let open = || Workspace::with(Engine::Tofu, &Setup { dir: Some(dir.path().into()), ..Setup::default() });
    ensure!(run(&["--eks-cluster", "old"])?.status.success());
    open()?.sandbox.edit("/clusters/old", |cluster| cluster["version"] = "1.30".into())?;
    ensure!(run(&["--eks-cluster", "old", "--eks-cluster", "new"])?.status.success());
    let refused = run(&["--eks-cluster", "not/valid"])?;
    ensure!(refused.status.code() == Some(2) && String::from_utf8(refused.stderr)?.contains("--eks-cluster"));

    let workspace = open()?;
    let version = |id| workspace.sandbox.get(id).map(|mut cluster| cluster["version"].take());
    ensure!([version("/clusters/old"), version("/clusters/new")] == [Some("1.30".into()), Some("1.32".into())]);
    Ok(())
}

fn leaves_no_process_behind() -> Result<()> {
    let (dir, _) = stored_cluster(&[])?;
    let programs = path_with(&["etcd", "kube-apiserver"])?;
    let running = || -> Result<usize> {
        let listed = String::from_utf8(Command::new("ps").args(["-A", "-ww", "-o", "args="]).output()?.stdout)?;
        Ok(listed.lines().filter(|line| line.contains(&*programs.path().to_string_lossy())).count())
    };

    for signal in [Signal::TERM, Signal::KILL] {
        let mut command = sandbox(&["--dir", &dir.path().to_string_lossy()], &["/bin/sh", "-c", "echo up; read _"]);
        let mut child = command.env("PATH", programs.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let keeps_command_waiting = child.stdin.take();
        BufReader::new(child.stdout.take().context("no output")?).read_line(&mut String::new())?;
        ensure!(running()? >= 2, "no control plane was started");
        kill_process(Pid::from_child(&child), signal)?;
        let status = child.wait()?;
        ensure!(signal == Signal::KILL || status.code() == Some(143), "the command was not told to stop: {status}");
        drop(keeps_command_waiting);
        eventually("the control plane ends", || Ok(running()? == 0))?;
    }
    Ok(())
}

fn refuses_flags_that_cannot_work() -> Result<()> {
    let (nothing, no_scheduler) = (path_with(&[])?, path_with(&["etcd", "kube-apiserver"])?);
    let refuses = |options: &str, path: &TempDir, words: &str| {
        let options: Vec<_> = options.split(' ').collect();
        let output = sandbox(&options, &["/bin/sh", "-c", "echo ran"]).env("PATH", path.path()).output()?;
        let complaint = String::from_utf8(output.stderr)?;
        let names_the_flag = complaint.contains(options[0]) && complaint.contains(words);
        ensure!(
            output.status.code() == Some(2) && output.stdout.is_empty() && names_the_flag,
            "{options:?}: {complaint}"
        );
        Ok(())
    };
    for (options, words) in [
        ("--pod-start-seconds -1", "not negative"),
        ("--operation-seconds 1e18", "at most"),
        ("--pod-stop-seconds 3s", "a number of seconds"),
        ("--node-join-seconds inf", "a number of seconds"),
        ("--scale-down-seconds NaN --autoscaler", "a number of seconds"),
        ("--scale-down-seconds 1", "--autoscaler"),
        ("--broken-nodes agentpool", "one Node label"),
        ("--broken-nodes =web", "one Node label"),
        ("--not-ready-nodes a=b,c=d", "one Node label"),
        ("--api-outage 5", "two numbers"),
        ("--api-outage 5:0", "longer than 0"),
        ("--autoscaler", "kube-scheduler"),
    ] {
        refuses(options, &no_scheduler, words)?;
    }
    for options in [
        "--pod-start-seconds 0",
        "--pod-stop-seconds 1",
        "--broken-nodes a=b",
        "--node-join-seconds 1",
        "--not-ready-nodes a=",
        "--autoscaler",
        "--api-outage 0:1",
    ] {
        refuses(options, &nothing, "put etcd and kube-apiserver on PATH")?;
        refuses(&format!("{options} --no-control-planes"), &no_scheduler, "or --no-control-planes")?;
    }
    Ok(())
}

fn flags_set_the_conditions() -> Result<()> {
    let elastic = json!({"enableAutoScaling": true, "minCount": 0, "maxCount": 1});
    let (dir, client) = stored_cluster(&[("broken", json!({})), ("silent", json!({})), ("elastic", elastic)])?;
    let flags = "--pod-start-seconds 1.5 --pod-stop-seconds 1 --node-join-seconds 3 --api-outage 0:4 --api-outage 1:1 \
                 --broken-nodes no=such --broken-nodes agentpool=broken --not-ready-nodes agentpool=silent \
                 --autoscaler --scale-down-seconds 0.5 --dir";
    let folder = dir.path().to_string_lossy();
    let options: Vec<_> = flags.split_whitespace().chain([&*folder]).collect();
    let mut command = sandbox(&options, &["/bin/sh", "-c", "echo up; read _; exit 0"]);
    // The command, and with it the sandbox, ends when its input is closed.
    let mut child =
        command.env("PATH", kit().tools.join("bin")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    BufReader::new(child.stdout.take().context("no output")?).read_line(&mut String::new())?;

    let ports: Value = serde_json::from_slice(&std::fs::read(dir.path().join("ports.json"))?)?;
    let address = format!("127.0.0.1:{}", ports["ports"][aks_cluster().to_lowercase()]).parse()?;
    eventually("the API is away", || Ok(TcpStream::connect(address).is_err()))?;
    eventually("the API is back", || Ok(TcpStream::connect(address).is_ok()))?;
    let kube = Kube(Kubernetes::new(Access { address, ..client })?);

    let started = Instant::now();
    for pool in ["system", "broken", "elastic"] {
        kube.run_pod(pool, json!({}), json!({"nodeSelector": {"agentpool": pool}}))?;
    }
    kube.await_ready("system")?;
    took_at_least(started, 1.5)?;
    kube.await_waiting("broken", "ImagePullBackOff")?;
    ensure!(kube.nodes("agentpool=silent")?.iter().map(|node| node.is_not_ready()).eq([true]));
    eventually("a node is added", || Ok(kube.nodes("agentpool=elastic")?.len() == 1))?;
    took_at_least(started, 3.0)?;

    kube.await_ready("elastic")?;
    let started = Instant::now();
    kube.delete_pod("elastic")?;
    kube.await_gone("elastic")?;
    took_at_least(started, 1.0)?;
    eventually("the node is removed", || Ok(kube.nodes("agentpool=elastic")?.is_empty()))?;
    ensure!(child.wait()?.success());
    Ok(())
}
