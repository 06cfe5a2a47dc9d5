//! One real Kubernetes control plane.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use tempfile::TempDir;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::programs::{Process, Programs};
use super::{ADMIN_TOKEN, Access, CLIENT_TOKEN, CLIENT_USER, KubeApi, kubelet, public_port};
use crate::conditions::Controls;
use crate::pki::Pki;

const START_TIME_LIMIT: Duration = Duration::from_secs(180);

/// etcd names its sockets like hosts. They are files in the working directory, so they take no port.
const ETCD: &str = "--data-dir=etcd --unsafe-no-fsync --heartbeat-interval=10 --election-timeout=100
    --listen-client-urls=unix://etcd:1 --advertise-client-urls=unix://etcd:1
    --listen-peer-urls=unix://etcd:2 --initial-advertise-peer-urls=unix://etcd:2 \
    --initial-cluster=default=unix://etcd:2";

const API_SERVER: &str = "--etcd-servers=unix://etcd:1 --bind-address=127.0.0.1 --advertise-address=127.0.0.1
    --endpoint-reconciler-type=none --service-cluster-ip-range=127.99.0.0/24 --authorization-mode=RBAC
    --tls-cert-file=server.pem --tls-private-key-file=server.key --client-ca-file=client-ca.pem
    --token-auth-file=tokens.csv --service-account-issuer=https://127.0.0.1 --service-account-key-file=server.pem
    --service-account-signing-key-file=server.key --disable-admission-plugins=ServiceAccount,TaintNodesByCondition
    --enable-priority-and-fairness=false --profiling=false";

const WEBHOOK: &str = "--authentication-token-webhook-config-file=webhook.json
    --authentication-token-webhook-version=v1 --authentication-token-webhook-cache-ttl=0s";

const CLIENT: &str = "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --bind-address=127.0.0.1
    --kube-api-qps=200 --kube-api-burst=400";

/// Without the node lifecycle controller, Nodes need no heartbeat.
const CONTROLLERS: [&str; 12] = [
    "deployment",
    "replicaset",
    "daemonset",
    "statefulset",
    "job",
    "disruption",
    "taint-eviction",
    "garbage-collector",
    "persistentvolume-binder",
    "persistentvolume-protection",
    "persistentvolumeclaim-protection",
    "pod-garbage-collector",
];

/// etcd and an API server, with a stand-in for the kubelet. All of it ends when this is dropped.
pub struct ControlPlane {
    access: Access,
    client_access: Access,
    api: KubeApi,
    /// The kubelet stand-in and the public port.
    _tasks: JoinSet<()>,
    _processes: Vec<Process>,
    /// This field comes last, so that the folder is removed after the processes have ended.
    _scratch: Option<TempDir>,
}

impl ControlPlane {
    /// Starts a cluster that belongs to no cloud and has no Nodes.
    pub async fn start(programs: &Programs) -> Result<Self> {
        Self::start_bare(programs, &Controls::default()).await
    }

    pub(crate) async fn start_bare(programs: &Programs, controls: &Controls) -> Result<Self> {
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let scratch = TempDir::with_prefix("poolwright-cluster-").context("cannot create a temporary directory")?;
        let plane = Self::start_in(scratch.path(), programs, &Pki::generate()?, listener, None, controls).await?;
        Ok(Self { _scratch: Some(scratch), ..plane })
    }

    /// Starts a control plane in `dir`, keeping the objects of an earlier run. `listener` is the public port.
    /// `webhook` is the kubeconfig of the token authentication webhook.
    pub(super) async fn start_in(
        dir: &Path,
        programs: &Programs,
        pki: &Pki,
        listener: tokio::net::TcpListener,
        webhook: Option<&str>,
        controls: &Controls,
    ) -> Result<Self> {
        let write = |name: &str, content: &str| crate::store::write_private(&dir.join(name), content.as_bytes());
        std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        write("client-ca.pem", &format!("{}{}", pki.ca, pki.client.ca))?;
        write("server.pem", &pki.server.certificate)?;
        write("server.key", &pki.server.key)?;
        let tokens = format!("{ADMIN_TOKEN},admin,admin,system:masters\n{CLIENT_TOKEN},{CLIENT_USER},{CLIENT_USER}\n");
        write("tokens.csv", &tokens)?;
        webhook.iter().try_for_each(|config| write("webhook.json", config))?;
        let arguments = format!("{API_SERVER} {}", webhook.map_or("", |_| WEBHOOK));

        for stale_socket in ["etcd:1", "etcd:2"] {
            std::fs::remove_file(dir.join(stale_socket)).ok();
        }
        let mut etcd = Process::spawn(&programs.etcd, dir, ETCD)?;
        // Another process can take the port between our choosing it and the server's binding it.
        let (api_server, access) = match start_api_server(dir, programs, &arguments, pki, &mut etcd).await {
            Err(error) if error.to_string().contains("address already in use") => {
                start_api_server(dir, programs, &arguments, pki, &mut etcd).await?
            }
            started => started?,
        };
        let mut processes = vec![api_server, etcd];

        write("kubeconfig", &access.kubeconfig())?;
        if let Some(scheduler) = &programs.scheduler {
            processes.push(Process::spawn(scheduler, dir, CLIENT)?);
        }
        if let Some(controllers) = &programs.controllers {
            let list = CONTROLLERS.map(|name| format!("{name}-controller")).join(",");
            processes.push(Process::spawn(controllers, dir, &format!("{CLIENT} --controllers={list}"))?);
        }
        let api = KubeApi::new(&access)?;
        api.authorize_client().await?;

        let client_access = Access::client(listener.local_addr()?, pki);
        let public_port = public_port::serve(listener, client_access.address.port(), access.address, controls.outage());
        let mut tasks = JoinSet::new();
        tasks.spawn(kubelet::run(api.clone(), controls.conditions()));
        tasks.spawn(public_port);
        Ok(Self { access, client_access, api, _tasks: tasks, _processes: processes, _scratch: None })
    }

    /// Administrator access at the API server's own port, which stays open during an outage.
    pub fn access(&self) -> Access {
        self.access.clone()
    }

    /// Access as [`CLIENT_USER`], at the public port.
    pub fn client_access(&self) -> Access {
        self.client_access.clone()
    }

    pub(crate) fn api(&self) -> &KubeApi {
        &self.api
    }
}

async fn start_api_server(
    dir: &Path,
    programs: &Programs,
    arguments: &str,
    pki: &Pki,
    etcd: &mut Process,
) -> Result<(Process, Access)> {
    let access = Access::admin(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?, pki);
    let arguments = format!("{arguments} --secure-port={}", access.address.port());
    let mut server = Process::spawn(&programs.api_server, dir, &arguments)?;
    let api = KubeApi::new(&access)?;
    let deadline = Instant::now() + START_TIME_LIMIT;
    loop {
        let ready = api.get("/readyz").await.is_ok() && api.get("/api/v1/namespaces/default").await.is_ok();
        etcd.check_running()?;
        server.check_running()?;
        if ready {
            return Ok((server, access));
        }
        ensure!(Instant::now() < deadline, "kube-apiserver was not ready after {START_TIME_LIMIT:?}");
        sleep(Duration::from_millis(100)).await;
    }
}
