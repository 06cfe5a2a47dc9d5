//! The components that GKE runs in a cluster.

use poolwright_model::Type::{Block, Bool, Text};
use poolwright_model::Update::{AsParent, InPlace, RecreatesNodes};
use poolwright_model::{Arg, Codec, Lit, Table};

use super::common::{NOT_ENABLED, is_autopilot, never};
use super::forms::BETA_ONLY;

#[rustfmt::skip]
pub(super) const ADDONS: Table = &[
    Arg::new("addons_config", Block(ADDONS_CONFIG), "addonsConfig", InPlace, "Components that GKE installs and runs.")
        .kept(),
];

#[rustfmt::skip]
const ADDONS_CONFIG: Table = &[
    Arg::new("http_load_balancing", Block(DISABLED), "httpLoadBalancing", AsParent,
        "The controller behind Ingress and network endpoint groups.")
        .kept().via("desiredAddonsConfig.httpLoadBalancing"),
    Arg::new("horizontal_pod_autoscaling", Block(DISABLED), "horizontalPodAutoscaling", AsParent,
        "Metrics for HorizontalPodAutoscalers.")
        .kept().via("desiredAddonsConfig.horizontalPodAutoscaling"),
    Arg::new("network_policy_config", Block(DISABLED), "networkPolicyConfig", AsParent,
        "The control plane's half of `network_policy`.")
        .kept().via("desiredAddonsConfig.networkPolicyConfig"),
    Arg::new("dns_cache_config", Block(ENABLED), "dnsCacheConfig", RecreatesNodes, "A DNS cache on every node.")
        .kept().via("desiredAddonsConfig.dnsCacheConfig"),
    Arg::new("gce_persistent_disk_csi_driver_config", Block(ENABLED), "gcePersistentDiskCsiDriverConfig", AsParent,
        "The volume driver for persistent disks.")
        .kept().via("desiredAddonsConfig.gcePersistentDiskCsiDriverConfig"),
    Arg::new("gcp_filestore_csi_driver_config", Block(ENABLED), "gcpFilestoreCsiDriverConfig", AsParent,
        "The volume driver for Filestore.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.gcpFilestoreCsiDriverConfig"),
    Arg::new("gcs_fuse_csi_driver_config", Block(ENABLED), "gcsFuseCsiDriverConfig", AsParent,
        "The volume driver for Cloud Storage.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.gcsFuseCsiDriverConfig"),
    Arg::new("parallelstore_csi_driver_config", Block(ENABLED), "parallelstoreCsiDriverConfig", AsParent,
        "The volume driver for Parallelstore.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.parallelstoreCsiDriverConfig"),
    Arg::new("lustre_csi_driver_config", Block(LUSTRE_CSI_DRIVER_CONFIG), "lustreCsiDriverConfig", AsParent,
        "The volume driver for Managed Lustre.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.lustreCsiDriverConfig"),
    Arg::new("gke_backup_agent_config", Block(ENABLED), "gkeBackupAgentConfig", AsParent,
        "The agent of Backup for GKE.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.gkeBackupAgentConfig"),
    Arg::new("config_connector_config", Block(ENABLED), "configConnectorConfig", AsParent,
        "Config Connector, which manages Google Cloud from Kubernetes.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.configConnectorConfig"),
    Arg::new("stateful_ha_config", Block(ENABLED), "statefulHaConfig", AsParent,
        "The operator that fails StatefulSets over.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.statefulHaConfig"),
    Arg::new("pod_snapshot_config", Block(ENABLED), "podSnapshotConfig", AsParent, "Snapshots of running pods.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.podSnapshotConfig"),
    Arg::new("slice_controller_config", Block(ENABLED), "sliceControllerConfig", AsParent,
        "The controller of TPU slices.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.sliceControllerConfig"),
    Arg::new("high_scale_checkpointing_config", Block(ENABLED), "highScaleCheckpointingConfig", AsParent,
        "Checkpoints for large training jobs.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.highScaleCheckpointingConfig"),
    Arg::new("slurm_operator_config", Block(ENABLED), "slurmOperatorConfig", AsParent, "The Slurm operator.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.slurmOperatorConfig"),
    Arg::new("node_readiness_config", Block(ENABLED), "nodeReadinessConfig", AsParent, "The node readiness controller.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.nodeReadinessConfig"),
    Arg::new("agent_sandbox_config", Block(ENABLED), "agentSandboxConfig", AsParent, "Agent Sandbox.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.agentSandboxConfig"),
    Arg::new("cloudrun_config", Block(CLOUDRUN_CONFIG), "cloudRunConfig", AsParent, "Knative serving.")
        .kept().off_when_deleted(&[("disabled", Lit::Bool(true))], never).via("desiredAddonsConfig.cloudRunConfig"),
    Arg::new("ray_operator_config", Block(RAY_OPERATOR_CONFIG), "rayOperatorConfig", AsParent,
        "The operator of Ray clusters.")
        .kept().off_when_deleted(NOT_ENABLED, is_autopilot).via("desiredAddonsConfig.rayOperatorConfig"),
    Arg::local("istio_config", Block(ISTIO), "The Istio add-on, which GKE no longer has.").cloud_filled(),
    Arg::local("kalm_config", Block(KALM), "Accepted only while it is off.").cloud_filled(),
];

#[rustfmt::skip]
const DISABLED: Table = &[
    Arg::new("disabled", Bool, "disabled", AsParent, "Turns it off.").required(),
];

#[rustfmt::skip]
pub(super) const ENABLED: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns it on.").required(),
];

#[rustfmt::skip]
const LUSTRE_CSI_DRIVER_CONFIG: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns it on.").required(),
    Arg::new("enable_legacy_lustre_port", Bool, "enableLegacyLustrePort", AsParent,
        "Uses port 6988, as older instances do."),
    Arg::new("disable_multi_nic", Bool, "disableMultiNic", AsParent, "Uses one network interface only."),
];

#[rustfmt::skip]
const CLOUDRUN_CONFIG: Table = &[
    Arg::new("disabled", Bool, "disabled", AsParent, "Turns it off.").required(),
    Arg::new("load_balancer_type", Text, "loadBalancerType", AsParent, "Makes its load balancer internal.")
        .one_of(&["LOAD_BALANCER_TYPE_INTERNAL"]).codec(Codec::Renamed(&[("", "LOAD_BALANCER_TYPE_EXTERNAL")])),
];

#[rustfmt::skip]
const RAY_OPERATOR_CONFIG: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns it on.").required(),
    Arg::new("ray_cluster_logging_config", Block(ENABLED), "rayClusterLoggingConfig", AsParent,
        "Collection of Ray's logs.")
        .kept(),
    Arg::new("ray_cluster_monitoring_config", Block(ENABLED), "rayClusterMonitoringConfig", AsParent,
        "Collection of Ray's metrics.")
        .kept(),
];

#[rustfmt::skip]
const ISTIO: Table = &[
    Arg::retired("disabled", Bool, "GKE no longer has the Istio add-on, so turning it on does nothing.")
        .when_absent(Lit::Bool(true)),
    // Upstream reads no value back for an add-on that is off.
    Arg::local("auth", Text, "Has no effect.").yields(|_| true),
];

const KALM: Table = &[Arg::unsupported("enabled", Bool, BETA_ONLY)];
