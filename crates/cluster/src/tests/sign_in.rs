use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use futures_util::FutureExt;
use poolwright_model::Json;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::server::{DNS_NAME, Server, node};
use crate::{Access, Cluster, Error, Exec, Kubeconfig, PodIdentity};

async fn ask(access: Access) -> Result<(), Error> {
    Cluster::new(access).node("n1").await.map(drop)
}

async fn failure(access: Access) -> String {
    ask(access).await.unwrap_err().to_string()
}

fn kubeconfig(server: &Server, user: Json) -> Json {
    let cluster = json!({"server": server.url(), "certificate-authority-data": STANDARD.encode(server.ca())});
    json!({
        "current-context": "main",
        "contexts": [{"name": "main", "context": {"cluster": "one", "user": "me"}}],
        "clusters": [{"name": "one", "cluster": cluster}],
        "users": [{"name": "me", "user": user}],
    })
}

fn from_text(kubeconfig: &Json) -> Access {
    Access { kubeconfig: Kubeconfig::Text(kubeconfig.to_string().into()), ..Access::default() }
}

fn write(dir: &Path, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    fs::write(dir.join(name), contents).unwrap();
    dir.join(name)
}

fn plugin(script: &str, env: &[(&str, String)]) -> Option<Exec> {
    Some(Exec {
        api_version: "client.authentication.k8s.io/v1".into(),
        command: "sh".into(),
        args: vec!["-c".into(), script.into()],
        env: env.iter().map(|(name, value)| ((*name).to_owned(), value.clone())).collect::<BTreeMap<_, _>>(),
    })
}

/// A plugin whose tokens are `t1`, `t2` and so on.
fn counting_plugin(dir: &Path, expiry: &str) -> Option<Exec> {
    let script = concat!(
        r#"echo >> "$RUNS"; "#,
        r#"printf '{"status": {"token": "t%d", "expirationTimestamp": "%s"}}' $(wc -l < "$RUNS") $EXPIRY"#
    );
    plugin(script, &[("RUNS", dir.join("runs").display().to_string()), ("EXPIRY", expiry.into())])
}

#[tokio::test]
async fn a_host_takes_a_token_a_password_or_a_certificate() {
    let server = Server::plain().await;
    let (certificate, key) = server.client_identity();
    let bare_host = Some(format!("127.0.0.1:{}", server.port));
    ask(Access { host: bare_host, token: Some("from-a-file\r\n".into()), ..server.access() }).await.unwrap();
    ask(Access { username: Some("me".into()), password: Some("pw".into()), ..server.access() }).await.unwrap();
    let client_certificate = Some(certificate.replace('\n', "\r\n"));
    ask(Access { client_certificate, client_key: Some(key.into()), ..server.access() }).await.unwrap();

    assert_eq!(server.authorizations(), ["Bearer from-a-file", "Basic bWU6cHc=", ""]);
    assert_eq!(server.seen().iter().map(|seen| seen.has_certificate).collect::<Vec<_>>(), [false, false, true]);
}

#[tokio::test]
async fn the_server_is_verified_unless_the_user_says_not_to() {
    let (server, stranger) = (Server::plain().await, Server::plain().await);
    let wrong_ca = Access { ca_certificate: Some(stranger.ca()), ..server.access() };
    let named = |name: &str| Access { tls_server_name: Some(name.into()), ..server.access() };

    assert!(matches!(ask(wrong_ca.clone()).await, Err(Error::Tls { .. })));
    assert!(matches!(ask(named("other.test")).await, Err(Error::Tls { .. })));
    assert!(server.seen().is_empty());
    ask(named(DNS_NAME)).await.unwrap();
    ask(Access { insecure: true, ..wrong_ca }).await.unwrap();
}

#[tokio::test]
async fn files_merge_and_the_first_to_define_a_name_wins() {
    let (one, two, dir) = (Server::plain().await, Server::plain().await, tempfile::tempdir().unwrap());
    let mut first = kubeconfig(&one, json!({"token": "first", "as": "auditor"}));
    first["current-context"] = json!("");
    write(dir.path(), "ca.pem", two.ca());
    let second = format!(
        "\u{feff}current-context: main\r\n\
         contexts: [{{name: other, context: {{cluster: two, user: you}}}}]\r\n\
         clusters: [{{name: two, cluster: {{server: '{}', certificate-authority: ca.pem}}}}]\r\n\
         users: [{{name: me, user: {{token: hidden}}}}, {{name: you, user: {{token: second}}}}]\r\n",
        two.url()
    );
    let files =
        vec![dir.path().join("absent"), write(dir.path(), "a", first.to_string()), write(dir.path(), "b", second)];
    let access = Access { kubeconfig: Kubeconfig::Files(files), ..Access::default() };

    ask(access.clone()).await.unwrap();
    ask(Access { context_user: Some("you".into()), ..access.clone() }).await.unwrap();
    ask(Access { token: Some("given".into()), ..access.clone() }).await.unwrap();
    assert_eq!(one.authorizations(), ["Bearer first", "Bearer second", "Bearer given"]);
    assert_eq!(one.seen()[0].header("impersonate-user"), Some("auditor"));

    ask(Access { context: Some("other".into()), ..access.clone() }).await.unwrap();
    ask(Access { context_cluster: Some("two".into()), ..access.clone() }).await.unwrap();
    assert_eq!(two.authorizations(), ["Bearer second", "Bearer first"]);

    assert_eq!(Cluster::new(access.clone()).target().unwrap().name.as_deref(), Some("one"));
    let guarded = Access { host: Some("https://me:secret@localhost:1/".into()), ..Access::default() };
    assert_eq!(Cluster::new(guarded).target().unwrap().server, "https://localhost:1");
    let message = failure(Access { context: Some("prod".into()), ..access }).await;
    assert_eq!(message, r#"the kubeconfig has no context named "prod"; it has ["main", "other"]"#);
}

#[tokio::test]
async fn unusable_settings_are_explained_without_their_secrets() {
    let (server, dir) = (Server::plain().await, tempfile::tempdir().unwrap());
    let file = |path| Access { kubeconfig: Kubeconfig::Files(vec![path]), ..Access::default() };
    let broken = write(dir.path(), "broken", "users:\n- name: me\n  user: {token: s3cret\n   oops: [\n");
    let cases = [
        (from_text(&kubeconfig(&server, json!({"auth-provider": {"name": "gcp"}}))), "has retired the auth-provider"),
        (Access::default(), "no Kubernetes cluster is configured"),
        (file(dir.path().join("absent")), "cannot be read"),
        (file(r#"{"users":[{"user":{"token":"s3cret"}}]}"#.into()), "not its contents"),
        (file("s3cret".repeat(50).into()), "not its contents"),
        (from_text(&kubeconfig(&server, json!({"tokenFile": "s3cret".repeat(4)}))), "the token file"),
        (file(broken), "is malformed at line"),
        (file(write(dir.path(), "empty", "")), "has no current context"),
        (Access { host: Some("ftp://me:s3cret@127.0.0.1".into()), ..server.access() }, "must be a URL"),
        (Access { ca_certificate: Some(STANDARD.encode(server.ca())), ..server.access() }, "base64decode()"),
        (Access { client_key: Some("s3cret".into()), ..server.access() }, "the client key is not PEM"),
        (Access { token: Some("s3cret\nmore".into()), ..server.access() }, "holds a line break"),
        (Access { proxy_url: Some("ftp://me:s3cret@127.0.0.1".into()), ..server.access() }, "must start with http://"),
        (Access { exec: plugin("echo s3cret; echo expired >&2; exit 3", &[]), ..server.access() }, "3: expired"),
        (Access { exec: plugin("echo s3cret", &[]), ..server.access() }, "did not print an ExecCredential"),
        (
            from_text(&kubeconfig(&server, json!({"exec": {"command": "./absent", "installHint": "Get it."}}))),
            "Get it.",
        ),
    ];
    for (access, expected) in cases {
        let message = failure(access).await;
        assert!(message.contains(expected) && !message.contains("s3cret"), "{message}");
    }
    assert!(server.seen().is_empty());
}

#[tokio::test]
async fn a_plugin_runs_once_for_many_requests() {
    let (server, dir) = (Server::plain().await, tempfile::tempdir().unwrap());
    let cluster = Cluster::new(Access { exec: counting_plugin(dir.path(), "2999-01-01T00:00:00Z"), ..server.access() });
    futures_util::future::try_join_all((0..3).map(|_| cluster.node("n1"))).await.unwrap();
    cluster.node("n1").await.unwrap();
    assert_eq!(server.authorizations(), ["Bearer t1"; 4]);
}

#[tokio::test]
async fn a_plugin_runs_again_once_its_token_has_expired() {
    let (server, dir) = (Server::plain().await, tempfile::tempdir().unwrap());
    let cluster = Cluster::new(Access { exec: counting_plugin(dir.path(), "2001-01-01T00:00:00Z"), ..server.access() });
    cluster.node("n1").await.unwrap();
    cluster.node("n1").await.unwrap();
    assert_eq!(server.authorizations(), ["Bearer t1", "Bearer t2"]);
}

#[tokio::test]
async fn a_rejected_token_is_renewed_once() {
    let dir = tempfile::tempdir().unwrap();
    let server = Server::start(|_, count| if count == 1 { (200, node(1, json!([]))) } else { (401, json!({})) }).await;
    let cluster = Cluster::new(Access { exec: counting_plugin(dir.path(), "2999-01-01T00:00:00Z"), ..server.access() });
    cluster.node("n1").await.unwrap();
    assert!(matches!(cluster.node("n1").await, Err(Error::Unauthorized { .. })));
    assert_eq!(server.authorizations(), ["Bearer t1", "Bearer t2", "Bearer t2", "Bearer t3"]);
}

#[tokio::test]
async fn a_plugin_may_ask_for_the_cluster_and_answer_with_a_certificate() {
    let (server, dir) = (Server::plain().await, tempfile::tempdir().unwrap());
    let (certificate, key) = server.client_identity();
    let reply = json!({"status": {"clientCertificateData": certificate, "clientKeyData": key}});
    let info = dir.path().join("info");
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "sh",
        "args": ["-c", r#"printf %s "$KUBERNETES_EXEC_INFO" > "$0"; printf %s "$REPLY""#, info],
        "env": [{"name": "REPLY", "value": reply.to_string()}],
        "provideClusterInfo": true,
    });
    ask(from_text(&kubeconfig(&server, json!({"exec": exec})))).await.unwrap();

    assert!(server.seen()[0].has_certificate);
    let info: Json = serde_json::from_slice(&fs::read(info).unwrap()).unwrap();
    assert_eq!(
        (&info["spec"]["cluster"]["server"], &info["spec"]["interactive"]),
        (&json!(server.url()), &json!(false))
    );
}

#[tokio::test(start_paused = true)]
async fn a_plugin_that_hangs_is_given_up_on() {
    let server = Server::plain().await;
    let access = Access { exec: plugin("exec sleep 600", &[]), ..server.access() };
    assert!(failure(access.clone()).await.contains("gave no answer in 60 s"));
    assert!(Cluster::new(access).snapshot().await.unwrap_err().to_string().contains("no credentials came in 10 s"));
}

#[tokio::test]
async fn a_token_source_stands_in_for_the_kubeconfigs_plugin() {
    let server = Server::plain().await;
    let count = AtomicUsize::new(0);
    let next = move || std::future::ready(Ok(format!("t{}", count.fetch_add(1, Ordering::Relaxed)).into())).boxed();
    let entra = from_text(&kubeconfig(&server, json!({"exec": {"command": "./absent"}})));
    let cluster = Cluster::new(Access { token_source: Some(Arc::new(next)), ..entra });
    cluster.node("n1").await.unwrap();
    cluster.node("n1").await.unwrap();
    assert_eq!(server.authorizations(), ["Bearer t0", "Bearer t1"]);
}

#[tokio::test]
async fn an_oidc_auth_provider_gives_its_id_token() {
    let server = Server::plain().await;
    let token = format!("e30.{}.sig", URL_SAFE_NO_PAD.encode(r#"{"exp": 32503680000}"#));
    let user = json!({"auth-provider": {"name": "oidc", "config": {"id-token": token}}});
    ask(from_text(&kubeconfig(&server, user))).await.unwrap();
    assert_eq!(server.authorizations(), [format!("Bearer {token}")]);
}

#[tokio::test]
async fn a_pod_uses_its_service_account_and_follows_its_rotation() {
    let dir = tempfile::tempdir().unwrap();
    let token = write(dir.path(), "token", "old\n");
    let server = Server::start(|_, count| if count == 1 { (401, json!({})) } else { (200, node(1, json!([]))) }).await;
    write(dir.path(), "ca.crt", server.ca());
    let pod = PodIdentity { host: "127.0.0.1".into(), port: server.port.to_string(), secrets: dir.path().into() };

    let cluster = Cluster::new(Access { in_cluster: Some(pod.clone()), ..Access::default() });
    cluster.node("n1").await.unwrap();
    fs::write(token, "new\n").unwrap();
    cluster.node("n1").await.unwrap();
    // A host that the user names never gets the pod's token.
    ask(Access { in_cluster: Some(pod), ..server.access() }).await.unwrap();
    assert_eq!(server.authorizations(), ["Bearer old", "Bearer old", "Bearer new", ""]);
}

/// The lines of a request's head.
async fn read_head(stream: &mut BufReader<TcpStream>) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await.unwrap() > 0 {}
    head
}

#[tokio::test]
async fn a_proxy_carries_the_connection() {
    let server = Server::plain().await;
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy_url = Some(format!("http://me:pw@{}", proxy.local_addr().unwrap()));
    let port = server.port;
    let tunnel = tokio::spawn(async move {
        let mut client = BufReader::new(proxy.accept().await.unwrap().0);
        let head = read_head(&mut client).await;
        let mut upstream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut upstream).await });
        head
    });
    ask(Access { proxy_url, ..server.access() }).await.unwrap();

    let head = tunnel.now_or_never().expect("the proxy was used").unwrap();
    assert!(head.starts_with(&format!("CONNECT 127.0.0.1:{port} ")) && head.contains("Basic bWU6cHc="), "{head}");
}

#[tokio::test]
async fn a_socks_proxy_is_given_its_password() {
    use tokio::io::AsyncReadExt;

    let server = Server::plain().await;
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy_url = Some(format!("socks5://me:p%40@{}", proxy.local_addr().unwrap()));
    let port = server.port;
    let tunnel = tokio::spawn(async move {
        let (mut client, mut heard) = (proxy.accept().await.unwrap().0, Vec::new());
        // The greeting, the password and the address, each with its answer.
        for (length, answer) in [(3, &[5, 2][..]), (7, &[1, 0]), (10, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])] {
            let mut message = vec![0; length];
            client.read_exact(&mut message).await.unwrap();
            client.write_all(answer).await.unwrap();
            heard.push(message);
        }
        let mut upstream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut upstream).await });
        heard
    });
    ask(Access { proxy_url, token: Some("t".into()), ..server.access() }).await.unwrap();
    assert_eq!(tunnel.now_or_never().expect("the proxy was used").unwrap()[1], b"\x01\x02me\x02p@");
    assert_eq!(server.authorizations(), ["Bearer t"]);
}

#[tokio::test]
async fn credentials_never_travel_without_tls() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = Some(format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(ask(Access { host, token: Some("s3cret".into()), ..Access::default() }));
    let head = read_head(&mut BufReader::new(listener.accept().await.unwrap().0)).await;
    assert!(head.starts_with("GET /api/v1/nodes/n1 ") && !head.contains("s3cret"), "{head}");
}
