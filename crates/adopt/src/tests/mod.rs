//! What `adopt` writes and prints. The product tests check that both engines accept the files.

mod coverage;
mod downloads;
mod text;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{AdoptOptions, Destination, FileStatus, adopt};

const DESTINATIONS: [Destination; 4] = [
    Destination { name: "aks", replacement: &poolwright_aks::REPLACEMENT },
    Destination { name: "eks", replacement: &poolwright_eks::REPLACEMENT },
    Destination { name: "gke", replacement: &poolwright_gke::REPLACEMENT },
    Destination { name: "kube", replacement: &poolwright_kube::REPLACEMENT },
];

const OVERRIDES: &str = "zz_poolwright_override.tf";
const PROVIDERS: &str = "poolwright_providers.tf";
const GUARD: &str = "poolwright_guard.tf";
const TAINT: &str = "resource \"kubernetes_node_taint\" \"t\" {\n  metadata { name = \"n\" }\n}\n";

struct Folder(tempfile::TempDir);

impl Folder {
    fn with<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, contents)| folder.write(name, contents));
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn run_in(&self, dir: &str, flags: &[&str]) -> Result<(FileStatus, String)> {
        let [undo, check, allow_unsupported] =
            ["--undo", "--check", "--allow-unsupported"].map(|it| flags.contains(&it));
        let [with, without] = ["--with=", "--without="]
            .map(|flag| flags.iter().filter_map(|it| it.strip_prefix(flag)).map(String::from).collect());
        let (dir, data_dir) = (self.0.path().join(dir), ".terraform".into());
        let options = AdoptOptions { dir, data_dir, undo, check, allow_unsupported, with, without };
        let mut out = Vec::new();
        let status = adopt(&options, &DESTINATIONS, &mut out)?;
        let root = self.0.path().canonicalize().unwrap();
        Ok((status, String::from_utf8(out).unwrap().replace(&format!("{}/", root.display()), "")))
    }

    fn run(&self, flags: &[&str]) -> String {
        self.run_in("", flags).unwrap().1
    }

    fn is_up_to_date(&self) -> bool {
        self.run_in("", &["--check"]).unwrap().0 == FileStatus::UpToDate
    }

    /// The text of a generated file, after its heading.
    fn text(&self, name: &str) -> String {
        let text = fs::read_to_string(self.0.path().join(name)).unwrap();
        text.split_once("\n\n").map_or(&*text, |(_, rest)| rest).to_owned()
    }

    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        fn add(dir: &Path, files: &mut BTreeMap<PathBuf, Vec<u8>>) {
            for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    add(&path, files)
                } else {
                    drop(files.insert(path.clone(), fs::read(path).unwrap()))
                }
            }
        }
        let mut files = BTreeMap::new();
        add(self.0.path(), &mut files);
        files
    }

    /// The error, having checked that nothing was written.
    fn refusal(&self) -> String {
        let before = self.files();
        let error = self.run_in("", &[]).unwrap_err();
        assert!(self.files() == before);
        format!("{error:#}")
    }
}

const AZURE: &str = r#"
provider "azurerm" {
  version         = "~> 3.0"
  subscription_id = var.subscription # ours
  features {}
}
provider "azurerm" {
  alias = "west"
  features {}
}
provider "azurerm" {
  alias = "unused"
  features {}
}
resource "azurerm_resource_group" "g" { name = "g" }
resource "azurerm_kubernetes_cluster" "c" { name = "c" }
resource "azurerm_kubernetes_cluster_node_pool" "p" {
  provider = azurerm.west
  priority = "Spot"
}
"#;

#[test]
fn it_routes_once_and_undoes_byte_for_byte() {
    let folder = Folder::with(&[("main.tf", AZURE)]);
    let before = folder.files();
    assert!(!folder.is_up_to_date() && folder.files() == before);

    let report = folder.run(&[]);
    assert!(report.contains("Routed azurerm_kubernetes_cluster_node_pool.p (main.tf:17) to aks.west."), "{report}");
    assert_eq!(
        folder.text(PROVIDERS),
        "provider \"aks\" {\n  subscription_id = var.subscription # ours\n  features {}\n}\n\n\
         provider \"aks\" {\n  alias = \"west\"\n  features {}\n}\n"
    );
    assert_eq!(
        folder.text(OVERRIDES),
        r#"terraform {
  required_providers {
    aks = {
      source = "terraform.local/poolwright/aks"
    }
  }
}

resource "azurerm_kubernetes_cluster" "c" {
  provider = aks
}

resource "azurerm_kubernetes_cluster_node_pool" "p" {
  provider = aks.west
}
"#
    );

    let adopted = folder.files();
    assert!(folder.run(&[]).contains("No file needed to change.") && folder.is_up_to_date());
    assert!(folder.files() == adopted);
    assert!(folder.run(&["--undo"]).contains("Upstream REPLACES a Spot pool"));
    assert!(folder.files() == before);
}

#[test]
fn undoing_warns_of_a_drain_timeout_of_zero() {
    for (minutes, is_warned) in [(0, true), (30, false)] {
        let settings = format!("upgrade_settings {{ drain_timeout_in_minutes = {minutes} }}");
        let pool = format!("resource \"azurerm_kubernetes_cluster_node_pool\" \"p\" {{\n  {settings}\n}}\n");
        let default_pool = format!("default_node_pool {{\n  {settings}\n}}");
        let cluster = format!("resource \"azurerm_kubernetes_cluster\" \"c\" {{\n  {default_pool}\n}}\n");
        let folder = Folder::with(&[("main.tf", pool + &cluster)]);
        folder.run(&[]);
        let report = folder.run(&["--undo"]);
        assert_eq!(report.contains("REPLACES THE CLUSTER"), is_warned, "{report}");
        assert_eq!(report.contains("REPLACES a pool whose `drain_timeout_in_minutes`"), is_warned, "{report}");
    }
}

#[test]
fn it_follows_the_configuration_as_it_changes() {
    let folder = Folder::with(&[("main.tf", AZURE)]);
    folder.run(&[]);
    let checked_out_on_windows = fs::read_to_string(folder.0.path().join(PROVIDERS)).unwrap().replace('\n', "\r\n");
    folder.write(PROVIDERS, checked_out_on_windows);
    assert!(folder.is_up_to_date());

    folder.write("main.tf", AZURE.replace("var.subscription", "var.other"));
    assert!(folder.run(&["--check"]).contains("poolwright_providers.tf is out of date."));
    folder.write("main.tf", "");
    folder.run(&[]);
    assert_eq!(folder.files().len(), 1);
}

#[test]
fn a_deleted_resource_keeps_the_provider_block_that_destroys_it() {
    let folder = Folder::with(&[("main.tf", AZURE)]);
    folder.run(&[]);
    let copies = folder.text(PROVIDERS);
    folder.write("main.tf", AZURE.split_once("resource ").unwrap().0);
    folder.run(&[]);
    assert!(folder.text(PROVIDERS) == copies && folder.is_up_to_date());
    assert!(folder.text(OVERRIDES).contains("poolwright/aks") && !folder.text(OVERRIDES).contains("resource"));
}

#[test]
fn an_adopted_resource_is_handed_back_only_on_request() {
    let folder = Folder::with(&[("main.tf", AZURE)]);
    folder.run(&[]);
    folder.write("main.tf", AZURE.replace("priority", "novel = 1\npriority"));
    let refusal = folder.refusal();
    assert!(refusal.starts_with("azurerm_kubernetes_cluster_node_pool.p ("), "{refusal}");
    assert!(refusal.contains("main.tf:17) is adopted, and would now fall back"), "{refusal}");
    assert!(folder.run(&["--undo"]).contains("Upstream REPLACES a Spot pool"));
    assert!(folder.run(&[]).contains("Left azurerm_kubernetes_cluster_node_pool.p"));
}

#[test]
fn a_test_that_mocks_upstream_comes_with_a_warning() {
    let folder = Folder::with(&[("main.tf", AZURE), ("tests/a.tftest.hcl", "mock_provider \"azurerm\" {}")]);
    assert!(folder.run(&[]).contains("Warning: tests/a.tftest.hcl mocks or configures providers."));
}

#[test]
fn a_configuration_with_nothing_to_route_is_told_what_would_be() {
    let report = Folder::with(&[("main.tf", "resource \"azurerm_resource_group\" \"g\" {}")]).run(&[]);
    let kinds = "AKS or GKE cluster, node pool, EKS node group or node taint";
    assert_eq!(report, format!("This configuration declares no {kinds}.\nNo file needed to change.\n"));
}

#[test]
fn a_file_saved_on_windows_gives_the_same_result() {
    let clean = Folder::with(&[("main.tf", AZURE)]);
    let saved = Folder::with(&[("main.tf", format!("\u{feff}{}", AZURE.replace('\n', "\r\n").trim_end()))]);
    assert_eq!(saved.run(&[]), clean.run(&[]));
    assert_eq!(
        [PROVIDERS, OVERRIDES].map(|name| saved.text(name)),
        [PROVIDERS, OVERRIDES].map(|name| clean.text(name))
    );
}

#[test]
fn json_and_override_files_merge_as_they_do_for_upstream() {
    let json = r#"{
      "provider": {"kubernetes": [{"alias": "b", "config_paths": ["${var.file}"], "//": "a comment"}]},
      "resource": {"kubernetes_node_taint": {"t": {"metadata": [{"name": "n"}]}}},
      "resource": [{"kubernetes_node_taint": {"u": {"provider": "kubernetes.b"}}}]
    }"#;
    let overrides = "provider \"kubernetes\" {\n  alias = \"b\"\n  token = <<-EOT\n    x\n  EOT\n}\n\
                     resource \"kubernetes_node_taint\" \"t\" { provider = kubernetes.b }\n";
    let folder = Folder::with(&[("main.tf.json", json), ("override.tf", overrides)]);
    assert_eq!(folder.run(&[]).matches("to kube.b.").count(), 2);

    let copy: serde_json::Value = serde_json::from_str(&folder.text("poolwright_providers.tf.json")).unwrap();
    assert_eq!(copy["provider"][0]["kube"]["config_paths"][0], "${var.file}");
    assert!(
        folder.text(OVERRIDES).ends_with("provider \"kube\" {\n  alias = \"b\"\n  token = <<-EOT\n    x\n  EOT\n}\n")
    );
    folder.run(&["--undo"]);
    assert_eq!(folder.files().len(), 2);
}

#[test]
fn counterparts_are_passed_wherever_their_originals_are() {
    let root = r#"
      provider "google" { project = "a" }
      provider "google" {
        alias = "b"
      }
      module "outer" {
        source    = "./outer"
        providers = { gcp = google.b, random = random }
      }"#;
    let outer = r#"
      terraform {
        required_providers { gcp = { source = "HashiCorp/google" } }
      }
      module "inner" { source = "example/pools/google" }"#;
    let inner = r#"
      resource "google_container_node_pool" "stable" { name = "a" }
      resource "google_container_node_pool" "beta" { provider = google-beta }"#;
    let folder = Folder::with(&[("main.tf", root), ("outer/main.tf", outer)]);
    assert!(folder.refusal().contains("module.outer.module.inner. Run\n  terraform get"));

    folder.write(
        ".terraform/modules/modules.json",
        r#"{"Modules": [{"Key": "outer.inner", "Dir": ".terraform/modules/x"}]}"#,
    );
    folder.write(".terraform/modules/x/main.tf", inner);
    assert!(folder.run(&[]).contains("Before a fresh `init`"));
    assert_eq!(
        folder.text(PROVIDERS),
        "provider \"gke\" {\n  alias = \"b\"\n}\n\nprovider \"gke\" {\n  alias = \"google_beta\"\n}\n"
    );
    let words = |name: &str| folder.text(name).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words(OVERRIDES).contains("{ gcp = google.b gke = gke.b gke.google_beta = gke.google_beta random = random }")
    );
    let outer = words("outer/zz_poolwright_override.tf");
    assert!(
        outer.contains("configuration_aliases = [gke.google_beta]")
            && outer.contains("{ gke.google_beta = gke.google_beta }")
    );

    fs::remove_file(folder.0.path().join(".terraform/modules/x").join(OVERRIDES)).unwrap();
    assert!(
        folder.run(&["--check"]).contains("modules/x/zz_poolwright_override.tf is missing.") && !folder.is_up_to_date()
    );
}

#[test]
fn it_takes_a_free_name_and_reuses_what_was_adopted_by_hand() {
    let taken = format!("terraform {{\n required_providers {{ kube = {{ source = \"a/b\" }} }}\n}}\n{TAINT}");
    assert!(Folder::with(&[("main.tf", taken)]).run(&[]).contains("to poolwright-kube."));

    let by_hand = |file: &str| {
        let text = format!(
            "terraform {{\n required_providers {{ k = {{ source = \"terraform.local/poolwright/kube\" }} }}\n}}\n\
             provider \"kubernetes\" {{ config_path = \"a\" }}\n\
             provider \"k\" {{\n  config_path   = \"{file}\"\nforecast = false\n}}\n\
             resource \"kubernetes_node_taint\" \"u\" {{ provider = k }}\n{TAINT}"
        );
        Folder::with(&[("main.tf", text)])
    };
    let same = by_hand("a");
    assert!(same.run(&[]).contains("Kept kubernetes_node_taint.u"));
    assert_eq!(same.text(OVERRIDES), "resource \"kubernetes_node_taint\" \"t\" {\n  provider = k\n}\n");
    assert!(by_hand("another-cluster").run(&[]).contains("the provider block at main.tf:5 differs from upstream's"));
}

#[test]
fn a_provider_block_of_the_users_may_have_rotation_defaults() {
    let by_hand = |extra: &str| {
        let text = format!(
            "terraform {{\n required_providers {{ gke = {{ source = \"terraform.local/poolwright/gke\" }} }}\n}}\n\
             provider \"google\" {{ project = \"a\" }}\nprovider \"gke\" {{\nproject = \"a\"\n{extra}\n}}\n\
             resource \"google_container_node_pool\" \"p\" {{}}\n"
        );
        Folder::with(&[("main.tf", text)]).run(&[])
    };
    let dynamic = |name: &str| format!("dynamic \"{name}\" {{\nfor_each = [1]\ncontent {{}}\n}}");
    for extra in ["rotation { soak = \"5m\" }".to_owned(), dynamic("rotation")] {
        assert!(by_hand(&extra).contains("Routed"), "{extra}");
    }
    assert!(by_hand(&dynamic("batching")).contains("differs from upstream's"));
}

#[test]
fn an_override_of_the_users_adds_to_our_copy() {
    let main = format!("provider \"kubernetes\" {{ config_path = \"a\" }}\n{TAINT}");
    let folder = Folder::with(&[("main.tf", &*main), ("my_override.tf", "provider \"kube\" { forecast = false }")]);
    assert!(folder.run(&[]).contains("Routed"));
    assert_eq!(folder.text(PROVIDERS), "provider \"kube\" {\n  config_path = \"a\"\n}\n");
}

#[test]
fn what_cannot_be_served_stays_with_the_reason() {
    let pool = |body: &str| format!("resource \"google_container_node_pool\" \"p\" {{\n{body}\n}}\n");
    let cases = [
        (pool("node_config {\n dynamic \"taint\" {\n content { novel = 1 }\n }\n}"), "main.tf:4 sets \"novel\", which"),
        (pool("") + "output \"o\" { value = google_container_node_pool.p[0].node_config[*].novel }", "reads \"novel\""),
        (pool("") + "provider \"google\" { novel = 1 }", "main.tf:4 sets \"novel\""),
        (
            pool("") + "import {\n to = google_container_node_pool.p\n provider = google\n}",
            "the import block at main.tf:4",
        ),
        (pool("") + "terraform {\n required_providers { google = { source = \"fork/google\" } }\n}", "\"fork/google\""),
    ];
    for (text, reason) in cases {
        let folder = Folder::with(&[("main.tf", text)]);
        let report = folder.run(&[]);
        assert!(report.contains("Left google_container_node_pool.p") && report.contains(reason), "{report}");
        assert_eq!(folder.files().len(), 1);
    }

    let root = "provider \"kubernetes\" { novel = 1 }\nmodule \"m\" { source = \"./m\" }";
    assert!(Folder::with(&[("main.tf", root), ("m/main.tf", TAINT)]).run(&[]).contains("Left kubernetes_node_taint.t"));
    let late = "resource \"kubernetes_node_taint\" \"t\" { provider = kubernetes }";
    assert!(Folder::with(&[("main.tf", TAINT), ("zzz_override.tf", late)]).run(&[]).contains("rename that file"));
}

#[test]
fn a_beta_argument_keeps_a_resource_with_upstream_unless_it_is_allowed() {
    let on_demand = "dynamic \"cluster_telemetry\" {\n for_each = var.telemetry\n content { type = \"ENABLED\" }\n}";
    let folder =
        Folder::with(&[("main.tf", format!("resource \"google_container_cluster\" \"c\" {{\n{on_demand}\n}}"))]);
    assert!(folder.run(&[]).contains("main.tf:2 sets \"cluster_telemetry\". Only GKE's beta API"));
    assert!(folder.run(&["--allow-unsupported"]).contains("Routed google_container_cluster.c"));
}

#[test]
fn a_shared_module_comes_with_a_warning() {
    let folder =
        Folder::with(&[("prod/main.tf", "module \"m\" { source = \"../shared\" }"), ("shared/main.tofu", TAINT)]);
    assert!(folder.run_in("prod", &[]).unwrap().1.contains("Warning: shared lies outside this configuration."));
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let deepest = format!("a = {}{}", "[".repeat(60), "]".repeat(60));
    assert!(Folder::with(&[("main.tf", deepest)]).run(&[]).contains("declares no"));
    let cases = [
        ("m/b.tf", "a = 1\nresource \"x\" {\n  b = = 2\n}".to_owned(), "m/b.tf:3: "),
        ("m/b.tf.json", "{\n\"resource\": ,\n}".into(), "m/b.tf.json:2: "),
        ("m/b.tf.json", "[]".into(), "not a JSON object"),
        ("m/b.tf", format!("a = {}", "[".repeat(100_000)), "at most 64 nested levels"),
        ("m/b.tf.json", format!("{{\n\"a\": {}{}}}", "[".repeat(9000), "]".repeat(9000)), "json:2: brackets nest more"),
        ("m/b.tf", " ".repeat(17 << 20), "larger than 16 MiB"),
        ("m/b.tf.json", r#"{"module": {"a\" {}": {}}}"#.into(), "is not a valid name"),
        ("m/b.tf", "resource \"kubernetes_node_taint\" \"u\" { provider = \"a b\" }".into(), "expected a provider"),
        ("m/b.tf", "module \"again\" { source = \"../\" }".into(), "calls itself"),
        ("m/b.tf", "module \"gone\" { source = \"./gone\" }".into(), "m/b.tf:1: the module's folder"),
        ("m/zz_poolwright_override.tf", "# mine".into(), "was not written by `poolwright adopt`"),
        (".terraform/modules/modules.json", "{".into(), "is damaged"),
    ];
    for (name, text, expected) in cases {
        let root = format!("{TAINT}module \"m\" {{ source = \"./m\" }}");
        let message = Folder::with(&[("main.tf", root), ("m/a.tf", TAINT.into()), (name, text)]).refusal();
        assert!(message.contains(expected), "{message}");
    }
    assert!(Folder::with(&[("notes.txt", "")]).refusal().contains("holds no .tf file"));
}
