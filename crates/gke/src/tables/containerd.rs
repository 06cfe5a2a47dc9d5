//! Container runtime settings.

use poolwright_model::Type::{Block, Blocks, Bool, Text};
use poolwright_model::Update::AsParent;
use poolwright_model::{Arg, Form, Table, Type};

use super::forms::SECONDS;

#[rustfmt::skip]
pub(super) const CONTAINERD: Table = &[
    Arg::new("private_registry_access_config", Block(PRIVATE_REGISTRY_ACCESS_CONFIG), "privateRegistryAccessConfig",
        AsParent,
        "Trust in registries that use a private certificate authority."),
    Arg::new("writable_cgroups", Block(WRITABLE_CGROUPS), "writableCgroups", AsParent,
        "Lets containers manage their own cgroups."),
    Arg::new("registry_hosts", Blocks(REGISTRY_HOSTS), "registryHosts", AsParent,
        "Mirrors and connection settings of one registry."),
];

#[rustfmt::skip]
const PRIVATE_REGISTRY_ACCESS_CONFIG: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Turns that trust on.").required(),
    Arg::new("certificate_authority_domain_config", Blocks(AUTHORITY), "certificateAuthorityDomainConfig", AsParent,
        "One authority and the hosts that it vouches for."),
];

#[rustfmt::skip]
const AUTHORITY: Table = &[
    Arg::new("fqdns", Type::TEXTS, "fqdns", AsParent,
        "The registries' host names or addresses, each with an optional port.")
        .required(),
    Arg::new("gcp_secret_manager_certificate_config", Block(AUTHORITY_SECRET), "gcpSecretManagerCertificateConfig",
        AsParent,
        "Where the authority's certificate is kept.")
        .required(),
];

#[rustfmt::skip]
const AUTHORITY_SECRET: Table = &[
    Arg::new("secret_uri", Text, "secretUri", AsParent, "The secret version that holds it.").required(),
];

#[rustfmt::skip]
const WRITABLE_CGROUPS: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Mounts cgroups writable.").required(),
];

#[rustfmt::skip]
const REGISTRY_HOSTS: Table = &[
    Arg::new("server", Text, "server", AsParent, "The registry's host name.").required(),
    Arg::new("hosts", Blocks(HOSTS), "hosts", AsParent, "A host to try for that registry, in order."),
];

#[rustfmt::skip]
const HOSTS: Table = &[
    Arg::new("host", Text, "host", AsParent, "The host's name or URL.").required(),
    Arg::new("capabilities", Type::TEXTS, "capabilities", AsParent, "What the host is used for.")
        .one_of(&["HOST_CAPABILITY_PULL", "HOST_CAPABILITY_RESOLVE", "HOST_CAPABILITY_PUSH"]),
    Arg::new("override_path", Bool, "overridePath", AsParent, "Takes the URL's path as the root of the registry API."),
    Arg::new("dial_timeout", Type::Form(&Form::GO_DURATION), "dialTimeout", AsParent,
        "How long a connection attempt may take.")
        .codec(SECONDS),
    Arg::new("header", Blocks(HEADER), "header", AsParent, "A header sent with every request."),
    Arg::new("ca", Blocks(SECRET), "ca", AsParent, "An authority that the host's certificate may come from."),
    Arg::new("client", Blocks(CLIENT), "client", AsParent, "A client certificate to present."),
];

#[rustfmt::skip]
const HEADER: Table = &[
    Arg::new("key", Text, "key", AsParent, "The header's name.").required(),
    Arg::new("value", Type::TEXTS, "value", AsParent, "Its values.").required(),
];

#[rustfmt::skip]
const SECRET: Table = &[
    Arg::new("gcp_secret_manager_secret_uri", Text, "gcpSecretManagerSecretUri", AsParent,
        "The secret version that holds it."),
];

#[rustfmt::skip]
const CLIENT: Table = &[
    Arg::new("cert", Block(SECRET), "cert", AsParent, "The certificate.").required(),
    Arg::new("key", Block(SECRET), "key", AsParent, "Its private key."),
];
