//! A provider registry on loopback that serves a joined release, so that the engines themselves check its signature.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

pub struct Registry {
    server: Arc<Server>,
    pub url: String,
}

/// Like the public registries, it knows a provider only by the files of its release.
struct Release {
    folder: PathBuf,
    key: String,
    url: String,
}

impl Registry {
    pub fn serve(release: &Path, source: &str) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let url = format!("http://{}/", server.server_addr());
        let key = fs::read_to_string(release.join("signing-key.asc")).unwrap();
        let release = Release { folder: release.join("mirror").join(source), key, url: url.clone() };
        let requests = server.clone();
        thread::spawn(move || {
            for request in requests.incoming_requests() {
                let json = Header::from_bytes("Content-Type", "application/json").unwrap();
                let response = Response::from_data(release.answer(request.url())).with_header(json);
                request.respond(response).unwrap();
            }
        });
        Self { server, url }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl Release {
    fn answer(&self, path: &str) -> Vec<u8> {
        let document = match Vec::from_iter(path.split('/').skip(1))[..] {
            ["files", name] => return fs::read(self.folder.join(name)).unwrap(),
            [_, name, "versions"] => self.versions(name),
            [_, name, version, "download", os, arch] => self.package(name, version, os, arch),
            _ => panic!("no such route: {path}"),
        };
        document.to_string().into()
    }

    fn protocols(&self, name: &str, version: &str) -> Value {
        let manifest = fs::read(self.folder.join(format!("terraform-provider-{name}_{version}_manifest.json")));
        serde_json::from_slice::<Value>(&manifest.unwrap()).unwrap()["metadata"]["protocol_versions"].clone()
    }

    fn versions(&self, name: &str) -> Value {
        let files = fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let zips: Vec<String> = files.filter_map(|file| Some(file.strip_suffix(".zip")?.to_owned())).collect();
        let parts: Vec<Vec<&str>> = zips.iter().map(|zip| zip.split('_').collect()).collect();
        let platforms = Vec::from_iter(parts.iter().map(|it| json!({"os": it[2], "arch": it[3]})));
        let version = parts[0][1];
        json!({"versions": [{"version": version, "protocols": self.protocols(name, version), "platforms": platforms}]})
    }

    fn package(&self, name: &str, version: &str, os: &str, arch: &str) -> Value {
        let prefix = format!("terraform-provider-{name}_{version}");
        let (zip, url) = (format!("{prefix}_{os}_{arch}.zip"), &self.url);
        let sums = fs::read_to_string(self.folder.join(format!("{prefix}_SHA256SUMS"))).unwrap();
        json!({
            "protocols": self.protocols(name, version),
            "os": os,
            "arch": arch,
            "filename": zip,
            "download_url": format!("{url}files/{zip}"),
            "shasums_url": format!("{url}files/{prefix}_SHA256SUMS"),
            "shasums_signature_url": format!("{url}files/{prefix}_SHA256SUMS.sig"),
            "shasum": sums.lines().find_map(|line| line.strip_suffix(&zip)).unwrap().trim(),
            "signing_keys": {"gpg_public_keys": [{"ascii_armor": self.key}]},
        })
    }
}
