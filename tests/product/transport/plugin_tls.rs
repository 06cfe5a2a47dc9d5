//! Which clients a provider serves on its socket. `protocol::an_install_is_found_unasked` covers the real engines.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine as _};
use poolwright_testkit::{Context, Engine, Result, Trial, Workspace, ensure, kit, test};
use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair};
use rustls::AlertDescription::{CertificateRequired, DecryptError, UnknownCA};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion};

const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const HTTP2_SETTINGS_FRAME: u8 = 4;

pub(crate) fn tests() -> impl IntoIterator<Item = Trial> {
    [
        test("transport::a_provider_serves_only_the_client_that_started_it", only_the_engine),
        test("transport::a_malformed_client_certificate_stops_the_launch", malformed_certificate),
    ]
}

fn provider_command(workspace: &Workspace, client_certificate: &str) -> Command {
    let mut command = workspace.command(&kit().binary);
    command.arg0("terraform-provider-aks").env("TF_PLUGIN_MAGIC_COOKIE", MAGIC_COOKIE);
    command.env("PLUGIN_CLIENT_CERT", client_certificate);
    command
}

/// Self-signed and marked as a CA, as an engine's is.
fn client_identity() -> Result<(Certificate, KeyPair)> {
    let (mut params, key) = (CertificateParams::new(["localhost".to_owned()])?, KeyPair::generate()?);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    Ok((params.self_signed(&key)?, key))
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Connects to the provider that printed `handshake_line`, and succeeds once the provider speaks HTTP/2.
fn connect(
    handshake_line: &str,
    version: &'static SupportedProtocolVersion,
    identity: Option<(&Certificate, &KeyPair)>,
) -> Result<()> {
    let field = |index| handshake_line.trim_end().split('|').nth(index).context("the handshake line is short");
    let mut roots = RootCertStore::empty();
    roots.add(BASE64_STANDARD_NO_PAD.decode(field(5)?)?.into())?;
    let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_protocol_versions(&[version])?
        .with_root_certificates(roots);
    let config = match identity {
        Some((certificate, key)) => {
            let key = aws_lc_rs::sign::any_supported_type(&PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
            let unchecked_pair = CertifiedKey::new(vec![certificate.der().clone()], key);
            config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(unchecked_pair)))
        }
        None => config.with_no_client_auth(),
    };
    let socket = UnixStream::connect(field(3)?)?;
    socket.set_read_timeout(Some(Duration::from_secs(60)))?;
    let mut stream = StreamOwned::new(ClientConnection::new(config.into(), "localhost".try_into()?)?, socket);
    let mut frame_header = [0; 9];
    stream.read_exact(&mut frame_header)?;
    ensure!(frame_header[3] == HTTP2_SETTINGS_FRAME, "{frame_header:?}");
    Ok(())
}

fn only_the_engine() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    let ((certificate, key), (other_certificate, other_key)) = (client_identity()?, client_identity()?);
    let mut provider = KillOnDrop(provider_command(&workspace, &certificate.pem()).stdout(Stdio::piped()).spawn()?);
    let mut line = String::new();
    BufReader::new(provider.0.stdout.as_mut().context("no pipe")?).read_line(&mut line)?;

    for version in [&TLS13, &TLS12] {
        for (identity, alert) in [
            (Some((&other_certificate, &other_key)), UnknownCA),
            (Some((&certificate, &other_key)), DecryptError),
            (None, CertificateRequired),
        ] {
            let refusal = connect(&line, version, identity).err().context("another client was served")?.to_string();
            ensure!(refusal == rustls::Error::AlertReceived(alert).to_string(), "{version:?}, {alert:?}: {refusal}");
        }
        connect(&line, version, Some((&certificate, &key)))?;
    }
    Ok(())
}

fn malformed_certificate() -> Result<()> {
    let workspace = Workspace::new(Engine::Tofu)?;
    for value in ["nonsense", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"] {
        let output = provider_command(&workspace, value).output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.code() == Some(2) && output.stdout.is_empty(), "{output:?}");
        ensure!(said.contains("PLUGIN_CLIENT_CERT is not a certificate in PEM"), "{said}");
    }
    Ok(())
}
