//! A cluster's identities, keys and admission settings.

use poolwright_model::Type::{Block, Bool, Text};
use poolwright_model::Update::{AsParent, InPlace, RecreatesNodes, Replace};
use poolwright_model::{Arg, Form, Lit, Table, Type, Unset, text_or_default};

use super::common::{NOT_ENABLED, never};
use super::forms::{BETA_ONLY, CHOICE, ENCRYPTION, SECONDS};

#[rustfmt::skip]
pub(super) const SECURITY: Table = &[
    Arg::new("master_auth", Block(MASTER_AUTH), "masterAuth", InPlace, "Certificates for the Kubernetes API.").kept(),
    Arg::new("enable_legacy_abac", Bool, "legacyAbac.enabled", InPlace,
        "Turns attribute-based access control on, beside RBAC.")
        .defaulted(Lit::Bool(false)).via(":setLegacyAbac"),
    Arg::new("enable_shielded_nodes", Bool, "shieldedNodes.enabled", RecreatesNodes,
        "Makes nodes prove their identity to the control plane.")
        .defaulted(Lit::Bool(true)).via("desiredShieldedNodes.enabled"),
    Arg::new("node_creation_config", Block(NODE_CREATION_CONFIG), "nodeCreationConfig", InPlace,
        "How nodes join the cluster.")
        .kept().via("desiredNodeCreationConfig"),
    Arg::new("confidential_nodes", Block(CONFIDENTIAL_CLUSTER), "confidentialNodes", Replace,
        "Encrypts the memory of every node.")
        .kept(),
    Arg::new("workload_identity_config", Block(WORKLOAD_IDENTITY_CONFIG), "workloadIdentityConfig", InPlace,
        "Lets Kubernetes service accounts act as IAM principals.")
        .kept().via("desiredWorkloadIdentityConfig"),
    Arg::new("identity_service_config", Block(IDENTITY_SERVICE_CONFIG), "identityServiceConfig", InPlace,
        "Sign-in through an outside OpenID Connect provider.")
        .kept().off_when_deleted(NOT_ENABLED, never).via("desiredIdentityServiceConfig"),
    Arg::new("authenticator_groups_config", Block(AUTHENTICATOR_GROUPS_CONFIG), "authenticatorGroupsConfig", InPlace,
        "Lets RBAC name Google groups.")
        .kept().via("desiredAuthenticatorGroupsConfig"),
    Arg::new("anonymous_authentication_config", Block(ANONYMOUS_AUTHENTICATION), "anonymousAuthenticationConfig",
        InPlace,
        "Requests without credentials.")
        .kept().via("desiredAnonymousAuthenticationConfig"),
    Arg::new("rbac_binding_config", Block(RBAC_BINDING_CONFIG), "rbacBindingConfig", InPlace,
        "Role bindings to very broad groups.")
        .kept().via("desiredRbacBindingConfig"),
    Arg::new("binary_authorization", Block(BINARY_AUTHORIZATION), "binaryAuthorization", InPlace,
        "Admits only images that a policy allows.")
        .via("desiredBinaryAuthorization"),
    Arg::new("security_posture_config", Block(SECURITY_POSTURE_CONFIG), "securityPostureConfig", InPlace,
        "The security posture dashboard.")
        .kept().via("desiredSecurityPostureConfig"),
    Arg::new("mesh_certificates", Block(MESH_CERTIFICATES), "meshCertificates", InPlace,
        "Certificates for mutual TLS between pods.")
        .kept().off_when_deleted(&[("enable_certificates", Lit::Bool(false))], never).via("desiredMeshCertificates"),
    Arg::new("database_encryption", Block(DATABASE_ENCRYPTION), "databaseEncryption", InPlace,
        "Encrypts Secrets in etcd with a key of yours.")
        .kept().via("desiredDatabaseEncryption"),
    Arg::new("secret_manager_config", Block(SECRET_ADDON), "secretManagerConfig", InPlace,
        "Mounts Secret Manager secrets as volumes.")
        .shown().via("desiredSecretManagerConfig"),
    Arg::new("secret_sync_config", Block(SECRET_ADDON), "secretSyncConfig", InPlace,
        "Copies Secret Manager secrets into Kubernetes Secrets.")
        .via("desiredSecretSyncConfig"),
    Arg::new("user_managed_keys_config", Block(USER_MANAGED_KEYS_CONFIG), "userManagedKeysConfig", InPlace,
        "Your own authorities and keys for the control plane.")
        .via("desiredUserManagedKeysConfig"),
    Arg::new("enable_binary_authorization", Bool, "binaryAuthorization.enabled", InPlace,
        "The older spelling of `binary_authorization`.")
        .deprecated("Use the `binary_authorization` block.").via("desiredBinaryAuthorization.enabled"),
    Arg::local("pod_security_policy_config", Block(POD_SECURITY_POLICY), "Accepted only while it is off."),
    Arg::local("protect_config", Block(PROTECT), "Accepted only while it is off.").cloud_filled(),
    Arg::local("workload_alts_config", Block(WORKLOAD_ALTS), "Accepted only while it is off.").cloud_filled(),
];

#[rustfmt::skip]
const MASTER_AUTH: Table = &[
    Arg::new("client_certificate_config", Block(CLIENT_CERTIFICATE_CONFIG), "clientCertificateConfig", Replace,
        "The legacy client certificate.")
        .kept(),
    Arg::output("client_certificate", Text, "clientCertificate", "That certificate, as base64 PEM."),
    Arg::output("client_key", Text, "clientKey", "Its key, as base64 PEM.").sensitive(),
    Arg::output("cluster_ca_certificate", Text, "clusterCaCertificate",
        "The cluster's certificate authority, as base64 PEM."),
    Arg::unsupported("username", Text, NO_PASSWORDS),
    // Our existing states mark `password` as sensitive, and the engines would plan an update if the mark were dropped.
    Arg::unsupported("password", Text, NO_PASSWORDS).sensitive(),
];

#[rustfmt::skip]
const CLIENT_CERTIFICATE_CONFIG: Table = &[
    Arg::new("issue_client_certificate", Bool, "issueClientCertificate", AsParent, "Issues one.").required(),
];

#[rustfmt::skip]
const NODE_CREATION_CONFIG: Table = &[
    Arg::new("node_creation_mode", Text, "nodeCreationMode", AsParent,
        "Whether the kubelet or the control plane creates each Node.")
        .required().one_of(&["VIA_KUBELET", "VIA_CONTROL_PLANE"]),
];

#[rustfmt::skip]
const CONFIDENTIAL_CLUSTER: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Uses Confidential VMs.").required(),
    Arg::new("confidential_instance_type", Text, "confidentialInstanceType", AsParent,
        "The processor technology that does the encryption.")
        .one_of(&["SEV", "SEV_SNP", "TDX"]),
];

#[rustfmt::skip]
const WORKLOAD_IDENTITY_CONFIG: Table = &[
    Arg::new("workload_pool", Text, "workloadPool", AsParent, "The identity pool, `PROJECT.svc.id.goog`.")
        .formerly(&["identity_namespace"]),
];

#[rustfmt::skip]
const IDENTITY_SERVICE_CONFIG: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns Identity Service for GKE on.").shown(),
];

#[rustfmt::skip]
const AUTHENTICATOR_GROUPS_CONFIG: Table = &[
    Arg::new("security_group", Text, "securityGroup", AsParent, "The group of groups, `gke-security-groups@DOMAIN`.")
        .required(),
];

#[rustfmt::skip]
const ANONYMOUS_AUTHENTICATION: Table = &[
    Arg::new("mode", Text, "mode", AsParent, "`LIMITED` admits them to health checks only.")
        .required().one_of(&["ENABLED", "LIMITED"]),
];

#[rustfmt::skip]
const RBAC_BINDING_CONFIG: Table = &[
    Arg::new("enable_insecure_binding_system_unauthenticated", Bool, "enableInsecureBindingSystemUnauthenticated",
        AsParent,
        "Allows bindings to `system:anonymous` and `system:unauthenticated`.")
        .unset(Unset::Upstream(Lit::Bool(true))),
    Arg::new("enable_insecure_binding_system_authenticated", Bool, "enableInsecureBindingSystemAuthenticated", AsParent,
        "Allows bindings to `system:authenticated`.")
        .unset(Unset::Upstream(Lit::Bool(true))),
];

#[rustfmt::skip]
const BINARY_AUTHORIZATION: Table = &[
    Arg::new("evaluation_mode", Text, "evaluationMode", AsParent, "Whether the project's policy is enforced.")
        .unset(Unset::Upstream(Lit::Text("DISABLED"))).one_of(&["DISABLED", "PROJECT_SINGLETON_POLICY_ENFORCE"]),
    Arg::new("enabled", Bool, "enabled", AsParent, "The older switch for the same; prefer `evaluation_mode`."),
];

#[rustfmt::skip]
const SECURITY_POSTURE_CONFIG: Table = &[
    Arg::new("mode", Type::Form(&CHOICE), "mode", AsParent, "The level of configuration auditing.")
        .kept().one_of(&["DISABLED", "BASIC", "ENTERPRISE", "MODE_UNSPECIFIED"]),
    Arg::new("vulnerability_mode", Type::Form(&CHOICE), "vulnerabilityMode", AsParent,
        "The level of vulnerability scanning.")
        .kept()
        .one_of(&[
            "VULNERABILITY_DISABLED", "VULNERABILITY_BASIC", "VULNERABILITY_ENTERPRISE",
            "VULNERABILITY_MODE_UNSPECIFIED",
        ]),
];

#[rustfmt::skip]
const MESH_CERTIFICATES: Table = &[
    Arg::new("enable_certificates", Bool, "enableCertificates", AsParent, "Issues them. Needs Workload Identity.")
        .required(),
];

#[rustfmt::skip]
const DATABASE_ENCRYPTION: Table = &[
    Arg::new("state", Type::Form(&ENCRYPTION), "state", AsParent, "Whether they are encrypted.")
        .required().one_of(&["ENCRYPTED", "ALL_OBJECTS_ENCRYPTION_ENABLED", "DECRYPTED"]),
    Arg::new("key_name", Text, "keyName", AsParent, "The Cloud KMS key."),
];

#[rustfmt::skip]
const SECRET_ADDON: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns the add-on on.").required(),
    Arg::new("rotation_config", Block(ROTATION_CONFIG), "rotationConfig", AsParent, "Picks up new versions of secrets.")
        .kept(),
];

#[rustfmt::skip]
const ROTATION_CONFIG: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns rotation on.").required(),
    Arg::new("rotation_interval", Type::Form(&Form::GO_DURATION), "rotationInterval", AsParent,
        "The time between checks.")
        .kept().codec(SECONDS),
];

#[rustfmt::skip]
const USER_MANAGED_KEYS_CONFIG: Table = &[
    Arg::new("cluster_ca", Text, "clusterCa", Replace, "The CA pool for the cluster's authority."),
    Arg::new("etcd_api_ca", Text, "etcdApiCa", Replace, "The CA pool for etcd's clients."),
    Arg::new("etcd_peer_ca", Text, "etcdPeerCa", Replace, "The CA pool for etcd's members."),
    Arg::new("aggregation_ca", Text, "aggregationCa", Replace, "The CA pool for aggregated APIs."),
    Arg::new("service_account_signing_keys", Type::TEXT_SET, "serviceAccountSigningKeys", AsParent,
        "The key versions that sign service account tokens."),
    Arg::new("service_account_verification_keys", Type::TEXT_SET, "serviceAccountVerificationKeys", AsParent,
        "The key versions that verify them."),
    Arg::new("control_plane_disk_encryption_key", Text, "controlPlaneDiskEncryptionKey", AsParent,
        "The key that encrypts the control plane's disks.")
        .kept(),
    Arg::output("control_plane_disk_encryption_key_versions", Type::TEXT_SET, "controlPlaneDiskEncryptionKeyVersions",
        "The versions of that key in use.")
        .follows(&["control_plane_disk_encryption_key"]),
    Arg::new("gkeops_etcd_backup_encryption_key", Text, "gkeopsEtcdBackupEncryptionKey", AsParent,
        "The key that encrypts GKE's own etcd backups."),
];

const NO_PASSWORDS: &str = "GKE 1.19 removed basic authentication. Delete the argument, or leave it empty.";

#[rustfmt::skip]
const POD_SECURITY_POLICY: Table =
    &[Arg::unsupported("enabled", Bool, "Kubernetes 1.25 removed PodSecurityPolicy. Use Pod Security Admission.")];

const NOW_POSTURE: &str = "Only GKE's beta API has this setting. Use `security_posture_config`, its successor.";

const OFF: Type = text_or_default!("DISABLED", "MODE_UNSPECIFIED", "WORKLOAD_VULNERABILITY_MODE_UNSPECIFIED");

#[rustfmt::skip]
const PROTECT: Table = &[
    Arg::local("workload_config", Block(WORKLOAD_CONFIG), "Auditing.").cloud_filled(),
    Arg::unsupported("workload_vulnerability_mode", OFF, NOW_POSTURE).cloud_filled(),
];

#[rustfmt::skip]
const WORKLOAD_CONFIG: Table = &[
    Arg::unsupported("audit_mode", OFF, NOW_POSTURE),
];

const WORKLOAD_ALTS: Table = &[Arg::unsupported("enable_alts", Bool, BETA_ONLY)];
