//! A walk through examples/ with OpenTofu. Each step checks what it shows, so the demo is also a test.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::process::{build, capture, copy_files, repository, run, transcript};
use crate::tools::{self, Need};

/// The demo's sandbox starts no pod on nodes of this size.
const BAD_SIZE: &str = "Standard_E8s_v5";

type Chapter = fn(&Example) -> Result<()>;

const CHAPTERS: &[(&str, &str, Chapter)] = &[
    ("aks-taints", "An AKS pool's taints change in place", aks_taints),
    ("gke-taints", "GKE taints as a list, and deleting them", gke_taints),
    ("aks-spot", "What AKS would refuse fails at plan", aks_spot),
    ("aks-image-cleaner", "What you did not set is left alone", aks_image_cleaner),
    ("node-taints", "One taint key with two effects", node_taints),
    ("aks-workload", "What happens to the pods", aks_workload),
    ("eks-drain", "An EKS group is drained before it goes", eks_drain),
];

fn aks_taints(example: &Example) -> Result<()> {
    example.create("a cluster with an autoscaled pool")?;
    example.apply(&[r#"taints=["gpu=yes:NoSchedule"]"#], &["updated in-place", "0 to destroy"])
}

fn gke_taints(example: &Example) -> Result<()> {
    example.create("a cluster, and a pool with `taint = var.taints`")?;
    example.refuse(&[r#"taints=[{key="dedicated",value="batch",effect="NoSchedule"}]"#], &["NO_SCHEDULE"])?;
    example.apply(&["taints=null"], &["updated in-place", "0 to destroy"])
}

fn aks_spot(example: &Example) -> Result<()> {
    example.refuse(&["max_surge=1"], &["aks/spot-max-surge"])?;
    example.create("the same Spot pool with `max_surge = null`")
}

fn aks_image_cleaner(example: &Example) -> Result<()> {
    let plan = example.tofu(&["plan"], &[])?;
    ensure!(!plan.contains("image_cleaner"), "the plan mentions the image cleaner:\n{plan}");
    println!("\nThe plan for a new cluster has {} lines, and none mentions the image cleaner.", plan.lines().count());
    example.create("that cluster")?;
    example.apply(&["team=search"], &["1 to change"])
}

fn node_taints(example: &Example) -> Result<()> {
    example.create("a cluster, and on its Node the key `maintenance` with both NoSchedule and NoExecute")?;
    example.apply(&[r#"effects=["NoSchedule"]"#], &["updated in-place"])?;
    example.refuse(&[r#"effects=["NoSchedule","NoSchedule"]"#], &["maintenance"])
}

fn aks_workload(example: &Example) -> Result<()> {
    example.create("a cluster with a pool labelled disk=ssd")?;
    fs::write(example.dir.join("kubeconfig"), example.tofu(&["output", "-raw", "kubeconfig"], &[])?)?;
    example.kubectl("apply -f workload.yaml")?;
    example.show_pods()?;
    println!("\nA NoExecute taint evicts at once, past every disruption budget. The plan says whom:");
    example.plan(&[r#"taints=["reserved=yes:NoExecute"]"#], &["shop/checkout", "stranded"])?;
    println!("\nThe plan asks the cloud too. This subscription has too little quota for a rotation to large nodes:");
    example.refuse(&["vm_size=Standard_D16s_v5"], &["aks/quota-limit", "standardDSv5Family"])?;
    println!("\nAKS cannot change a pool's VM size, so the pool is rotated, within the budgets:");
    example.apply(&["vm_size=Standard_D8s_v5"], &["updated in-place", "vm_size", "0 to destroy", "moved"])?;
    example.show_pods()?;
    println!("\nIn this sandbox no image can be pulled on nodes of the size {BAD_SIZE}. One pod tries them:");
    example.fail_to_apply(
        &[&format!("vm_size={BAD_SIZE}"), "drain_timeout=5s"],
        &["was rolled back", "ImagePullBackOff"],
    )?;
    example.show_pods()?;
    // Deleting a pool honours budgets too, and these pods would have nowhere to go.
    example.kubectl("delete poddisruptionbudget checkout").map(drop)
}

fn eks_drain(example: &Example) -> Result<()> {
    example.create("a node group, in a cluster that the sandbox provides")?;
    let kubeconfigs = env::var_os("POOLWRIGHT_KUBECONFIGS").context("the EKS cluster has no control plane")?;
    fs::copy(Path::new(&kubeconfigs).join("shop"), example.dir.join("kubeconfig"))?;
    example.kubectl("apply -f workload.yaml")?;
    example.show_pods()?;
    println!("\nEKS lowers a count with no regard for disruption budgets. The plan says so:");
    example.plan(&["nodes=1"], &["shop/checkout", "broken"])?;
    println!("\nUpstream would delete this group, undrained, to change its instance type. Here it is rotated:");
    example.apply(&["instance_type=m7i.xlarge"], &["updated in-place", "0 to destroy", "moved"])?;
    example.show_pods()?;
    example.kubectl("delete poddisruptionbudget checkout").map(drop)
}

/// Builds and installs the providers, and runs [`walk`] inside the sandbox.
pub fn start(only: Option<&str>) -> Result<()> {
    let names: Vec<_> = CHAPTERS.iter().map(|(name, ..)| *name).collect();
    ensure!(only.is_none_or(|only| names.contains(&only)), "the examples are {}", names.join(", "));
    let tools = tools::install(Need::Demo)?;
    let poolwright = build("dev")?;
    let scratch = tempfile::tempdir()?;
    capture(Command::new(&poolwright).args(["install", "--dir"]).arg(scratch.path().join("mirror")))?;

    // The user's own CLI configuration could send the engine to other providers.
    let cli_config = scratch.path().join("empty.tfrc");
    fs::write(&cli_config, "")?;

    let mut sandbox = Command::new(&poolwright);
    sandbox.args([
        "sandbox",
        "--pod-start-seconds=1",
        "--eks-cluster=shop",
        &format!("--broken-nodes=node.kubernetes.io/instance-type={BAD_SIZE}"),
    ]);
    sandbox.arg("--limits").arg(repository().join("examples/limits.toml"));
    sandbox.arg("--").arg(env::current_exe()?).arg("demo-in-sandbox").arg(scratch.path()).args(only);
    run(sandbox.env("TF_CLI_CONFIG_FILE", cli_config).envs(tools.environment()?))
}

pub fn walk(scratch: &Path, only: Option<&str>) -> Result<()> {
    ensure!(env::var_os("POOLWRIGHT_SANDBOX").is_some(), "this would use a real cloud; run `cargo xtask demo`");
    for (number, (name, title, chapter)) in (1..).zip(CHAPTERS).filter(|(_, it)| only.is_none_or(|only| only == it.0)) {
        println!("\n━━━ {number}. {title} (examples/{name})");
        let example = Example { dir: scratch.join(name) };
        copy_files(&repository().join("examples").join(name), &example.dir)?;
        example.tofu(&["init", "-plugin-dir=../mirror"], &[])?;
        chapter(&example).with_context(|| format!("examples/{name}"))?;
        // Each cluster has a control plane of its own, which would go on using memory.
        example.tofu(&["destroy", "-auto-approve"], &[])?;
    }
    println!("\nThat was real OpenTofu and a real Kubernetes control plane, against local stand-ins for the clouds.");
    Ok(())
}

/// A copy of one example.
struct Example {
    dir: PathBuf,
}

impl Example {
    fn command(&self, args: &[&str], vars: &[&str]) -> Command {
        let mut command = Command::new("tofu");
        command.current_dir(&self.dir).env("TF_IN_AUTOMATION", "1").env("TF_INPUT", "0");
        command.args(args.first()).arg("-no-color").args(args.iter().skip(1));
        command.args(vars.iter().map(|var| format!("-var={var}")));
        command
    }

    fn tofu(&self, args: &[&str], vars: &[&str]) -> Result<String> {
        capture(&mut self.command(args, vars))
    }

    fn create(&self, what: &str) -> Result<()> {
        println!("\n$ tofu apply    # {what}");
        self.finish(&self.tofu(&["apply", "-auto-approve"], &[])?, &[])
    }

    fn plan(&self, vars: &[&str], expected: &[&str]) -> Result<()> {
        announce("plan", vars);
        let plan = self.tofu(&["plan", "-concise", "-out=saved"], vars)?;
        show(&plan, expected)?;
        ensure!(!plan.contains("uncertain"), "the forecast should know each pod's fate");
        Ok(())
    }

    fn apply(&self, vars: &[&str], expected: &[&str]) -> Result<()> {
        self.plan(vars, expected)?;
        announce("apply", vars);
        self.finish(&self.tofu(&["apply", "saved"], &[])?, vars)
    }

    fn finish(&self, applied: &str, vars: &[&str]) -> Result<()> {
        applied.lines().filter(|line| line.starts_with("Apply complete!")).for_each(|line| println!("{line}"));
        self.tofu(&["plan", "-detailed-exitcode"], vars).context("the next plan is not empty")?;
        println!("The next plan is empty.");
        Ok(())
    }

    fn refuse(&self, vars: &[&str], expected: &[&str]) -> Result<()> {
        announce("plan", vars);
        let output = self.command(&["plan", "-concise"], vars).output()?;
        ensure!(!output.status.success(), "the plan should have failed:\n{}", transcript(&output));
        show(&String::from_utf8_lossy(&output.stderr), expected)
    }

    fn fail_to_apply(&self, vars: &[&str], expected: &[&str]) -> Result<()> {
        announce("apply", vars);
        let output = self.command(&["apply", "-auto-approve"], vars).output()?;
        ensure!(!output.status.success(), "the apply should have failed:\n{}", transcript(&output));
        show(&String::from_utf8_lossy(&output.stderr), expected)
    }

    fn kubectl(&self, args: &str) -> Result<String> {
        let mut command = Command::new("kubectl");
        command.current_dir(&self.dir).args(["--kubeconfig=kubeconfig", "--cache-dir=cache", "--namespace=shop"]);
        capture(command.args(args.split(' ')))
    }

    fn show_pods(&self) -> Result<()> {
        self.kubectl("rollout status deployment --timeout=2m")?;
        println!("\n$ kubectl get pods");
        print!(
            "{}",
            self.kubectl("get pods -o custom-columns=NAME:metadata.name,STATUS:status.phase,NODE:spec.nodeName")?
        );
        Ok(())
    }
}

fn announce(verb: &str, vars: &[&str]) {
    println!("\n$ tofu {verb}{}", vars.iter().map(|var| format!(" -var '{var}'")).collect::<String>());
}

/// Prints a plan without its legend.
fn show(output: &str, expected: &[&str]) -> Result<()> {
    let body = output.split_once("following actions:\n").map_or(output, |(_, body)| body);
    println!("{}", body.trim_matches('\n'));
    expected.iter().try_for_each(|words| {
        ensure!(body.contains(words), "the output should have said {words:?}");
        Ok(())
    })
}
