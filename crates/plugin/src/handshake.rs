//! How the engine and a provider find each other: variables on the way in, and one line on the way out.

use std::env;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::Error;
use crate::tls::Tls;

/// Not a secret: it only tells a launch by an engine from one by a person.
const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

pub(crate) fn check_launch() -> Result<(), Error> {
    if env::var("TF_PLUGIN_MAGIC_COOKIE").as_deref() != Ok(MAGIC_COOKIE) {
        return Err(Error::NotLaunchedByEngine);
    }
    match env::var("PLUGIN_PROTOCOL_VERSIONS") {
        Ok(offered) if !offered.split(',').any(|version| version == "6") => Err(Error::Protocol(offered)),
        _ => Ok(()),
    }
}

pub(crate) fn line(address: &str, tls: Option<&Tls>) -> String {
    let certificate = tls.map(|tls| STANDARD_NO_PAD.encode(&tls.certificate)).unwrap_or_default();
    format!("1|6|{address}|grpc|{certificate}")
}
