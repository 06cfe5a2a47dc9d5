//! Log lines in the form that the engines pass on under `TF_LOG`.

use std::io::Write;

use log::{LevelFilter, Log, Metadata, Record};

struct EngineLog;

pub(crate) fn install() {
    let mut settings = ["TF_LOG_PROVIDER", "TF_LOG"].into_iter().filter_map(|name| std::env::var(name).ok());
    let level = settings.find(|value| !value.is_empty()).map_or(LevelFilter::Off, |value| level(&value));
    if log::set_logger(&EngineLog).is_ok() {
        log::set_max_level(level);
    }
}

/// The engines take `JSON`, and any word that they do not know, to mean TRACE.
fn level(setting: &str) -> LevelFilter {
    setting.parse().unwrap_or(LevelFilter::Trace)
}

impl Log for EngineLog {
    /// Only our own crates are logged, as libraries log headers and bodies that hold credentials.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("poolwright")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let line = serde_json::json!({
                "@level": record.level().as_str().to_lowercase(),
                "@message": record.args().to_string(),
            });
            // A failed write means that the engine is gone, so it cannot be reported.
            let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
        }
    }

    fn flush(&self) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_levels_as_the_engines_do() {
        assert_eq!(level("info"), LevelFilter::Info);
        assert_eq!(level("OFF"), LevelFilter::Off);
        assert_eq!(level("JSON"), LevelFilter::Trace);
    }

    #[test]
    fn keeps_libraries_out_of_the_log() {
        let enabled = |target| EngineLog.enabled(&Metadata::builder().target(target).build());
        assert!(enabled("poolwright_aks::client"));
        assert!(!enabled("reqwest::connect"));
    }
}
