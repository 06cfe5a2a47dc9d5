//! The provider block, and the variables that stand in for its arguments.

use std::path::PathBuf;

use poolwright_cluster::{Access, Exec, Kubeconfig};
use poolwright_model::{Arg, Diagnostic, Diagnostics, Path, Table, Type, Value, parse_go_bool};
use poolwright_pool::FORECAST;

const NO_EFFECT: &str = "Concerns only resource types that this provider does not serve, and has no effect.";

/// The arguments of the provider block, named as in hashicorp/kubernetes.
#[rustfmt::skip]
pub const SETTINGS: Table = &[
    Arg::local("config_path", Type::Text, "A kubeconfig file. Or `KUBE_CONFIG_PATH`."),
    Arg::local("config_paths", Type::TEXTS,
        "Several kubeconfig files, merged as kubectl does. Or `KUBE_CONFIG_PATHS`."),
    Arg::local("config_context", Type::Text, "The context to use instead of the current one. Or `KUBE_CTX`."),
    Arg::local("config_context_cluster", Type::Text,
        "The cluster to use instead of the context's. Or `KUBE_CTX_CLUSTER`."),
    Arg::local("config_context_auth_info", Type::Text,
        "The user to use instead of the context's. Or `KUBE_CTX_AUTH_INFO`."),
    Arg::local("host", Type::Text, "The API server's URL. Or `KUBE_HOST`."),
    Arg::local("cluster_ca_certificate", Type::Text,
        "The CA that signed the server's certificate, as PEM. Or `KUBE_CLUSTER_CA_CERT_DATA`."),
    Arg::local("tls_server_name", Type::Text,
        "The name to expect in the server's certificate. Or `KUBE_TLS_SERVER_NAME`."),
    Arg::local("insecure", Type::Bool, "Accepts any server certificate. Or `KUBE_INSECURE`."),
    Arg::local("proxy_url", Type::Text, "An HTTP, HTTPS or SOCKS5 proxy. Or `KUBE_PROXY_URL`."),
    Arg::local("token", Type::Text, "A bearer token. Or `KUBE_TOKEN`."),
    Arg::local("client_certificate", Type::Text, "A client certificate, as PEM. Or `KUBE_CLIENT_CERT_DATA`."),
    Arg::local("client_key", Type::Text, "That certificate's key, as PEM. Or `KUBE_CLIENT_KEY_DATA`."),
    Arg::local("username", Type::Text, "The user for basic authentication. Or `KUBE_USER`."),
    Arg::local("password", Type::Text, "That user's password. Or `KUBE_PASSWORD`."),
    Arg::local("exec", Type::Block(EXEC), "A program that prints credentials."),
    FORECAST,
    Arg::local("experiments", Type::Block(EXPERIMENTS), NO_EFFECT),
    Arg::local("ignore_annotations", Type::TEXTS, NO_EFFECT),
    Arg::local("ignore_labels", Type::TEXTS, NO_EFFECT),
];

#[rustfmt::skip]
const EXPERIMENTS: Table = &[
    Arg::local("manifest_resource", Type::Bool, NO_EFFECT),
];

#[rustfmt::skip]
const EXEC: Table = &[
    Arg::local("api_version", Type::Text, "Such as `client.authentication.k8s.io/v1`.").required(),
    Arg::local("command", Type::Text, "The program, by name or path.").required(),
    Arg::local("args", Type::TEXTS, "Its arguments."),
    Arg::local("env", Type::TEXT_MAP, "Variables to add to its environment."),
];

pub(crate) fn conflicts(config: &Value) -> Diagnostics {
    let mut diagnostics = Diagnostics::new();
    if config.get("config_path").text().is_some() && !config.get("config_paths").items().is_empty() {
        let conflict = Diagnostic::error("Both config_path and config_paths are set", "Keep one of them.");
        diagnostics.push(conflict.at(Path::root("config_paths")));
    }
    diagnostics
}

/// Reads the provider block and the environment. An argument that is set, even to "", hides its variable.
pub(crate) fn access(config: &Value, env: impl Fn(&str) -> Option<String>) -> Result<Access, Diagnostic> {
    let text = |argument: &str, variable: &str| {
        let text = config.get(argument).as_str().map(str::to_owned).or_else(|| env(variable));
        text.filter(|text| !text.is_empty())
    };
    let listed: Vec<_> = config.get("config_paths").strings().map(PathBuf::from).collect();
    let mut files = match text("config_path", "KUBE_CONFIG_PATH") {
        _ if !listed.is_empty() => listed,
        Some(path) => vec![path.into()],
        None => std::env::split_paths(&env("KUBE_CONFIG_PATHS").unwrap_or_default()).collect(),
    };
    files.retain(|path| !path.as_os_str().is_empty());

    let exec = config.get("exec").items().first().map(|exec| Exec {
        api_version: exec.get("api_version").as_str().unwrap_or_default().into(),
        command: exec.get("command").as_str().unwrap_or_default().into(),
        args: exec.get("args").strings().map(Into::into).collect(),
        env: exec
            .get("env")
            .entries()
            .filter_map(|(name, value)| Some((name.into(), value.as_str()?.into())))
            .collect(),
    });
    Ok(Access {
        kubeconfig: if files.is_empty() { Kubeconfig::None } else { Kubeconfig::Files(files) },
        context: text("config_context", "KUBE_CTX"),
        context_cluster: text("config_context_cluster", "KUBE_CTX_CLUSTER"),
        context_user: text("config_context_auth_info", "KUBE_CTX_AUTH_INFO"),
        host: text("host", "KUBE_HOST"),
        ca_certificate: text("cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA"),
        tls_server_name: text("tls_server_name", "KUBE_TLS_SERVER_NAME"),
        insecure: match config.get("insecure").as_bool() {
            Some(insecure) => insecure,
            None => flag(text("insecure", "KUBE_INSECURE"))?,
        },
        proxy_url: text("proxy_url", "KUBE_PROXY_URL"),
        token: text("token", "KUBE_TOKEN").map(Into::into),
        client_certificate: text("client_certificate", "KUBE_CLIENT_CERT_DATA"),
        client_key: text("client_key", "KUBE_CLIENT_KEY_DATA").map(Into::into),
        username: text("username", "KUBE_USER"),
        password: text("password", "KUBE_PASSWORD").map(Into::into),
        exec,
        ..Access::default()
    })
}

fn flag(variable: Option<String>) -> Result<bool, Diagnostic> {
    let Some(text) = variable else { return Ok(false) };
    let invalid = || Diagnostic::error("KUBE_INSECURE is not valid", format!("Set it to true or false, not {text:?}."));
    parse_go_bool(&text).ok_or_else(invalid)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(config: serde_json::Value, variables: &[(&str, &str)]) -> Result<Access, Diagnostic> {
        let env = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| (*value).to_owned());
        access(&config.into(), env)
    }

    fn files(config: serde_json::Value, variables: &[(&str, &str)]) -> Vec<PathBuf> {
        match read(config, variables).unwrap().kubeconfig {
            Kubeconfig::Files(paths) => paths,
            _ => Vec::new(),
        }
    }

    #[test]
    fn each_row_names_the_variable_that_is_read_for_it() {
        let asked = std::cell::RefCell::new(Vec::new());
        for row in SETTINGS {
            let Some((_, variable)) = row.doc.split_once("Or `") else { continue };
            let variable = variable.trim_end_matches("`.");
            let value = match row.ty {
                Type::Bool => json!(true),
                Type::Text => json!("x"),
                _ => json!(["x"]),
            };
            let is_asked_for = |config: serde_json::Value| {
                access(&config.into(), |name| {
                    asked.borrow_mut().push(name.to_owned());
                    None
                })
                .unwrap();
                asked.take().iter().any(|name| name == variable)
            };
            assert!(is_asked_for(json!({})) && !is_asked_for(json!({row.name: value})), "{}", row.name);
        }
    }

    #[test]
    fn arguments_come_before_variables() {
        let variables = [("KUBE_CONFIG_PATH", "one"), ("KUBE_CONFIG_PATHS", "a::b"), ("KUBE_HOST", "elsewhere")];
        assert_eq!(files(json!({"config_paths": ["given"]}), &variables), [PathBuf::from("given")]);
        assert_eq!(files(json!({}), &variables), [PathBuf::from("one")]);
        assert_eq!(files(json!({}), &variables[1..]), ["a", "b"].map(PathBuf::from));
        assert_eq!(files(json!({}), &[("KUBECONFIG", "not-asked-for")]), [] as [PathBuf; 0]);
        assert_eq!(read(json!({"host": ""}), &variables).unwrap().host, None);
    }

    #[test]
    fn contradictions_and_nonsense_are_refused() {
        assert!(read(json!({}), &[("KUBE_INSECURE", "True")]).unwrap().insecure);
        assert!(read(json!({}), &[("KUBE_INSECURE", "maybe")]).is_err());
        assert!(conflicts(&json!({"config_path": "a", "config_paths": ["b"]}).into())[0].is_error());
    }
}
