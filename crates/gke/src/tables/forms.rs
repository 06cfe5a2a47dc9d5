//! The spellings and encodings that GKE's arguments share.

use poolwright_model::{Codec, Form, Json, Limit, Taint, Value, Version, document, parse_go_duration};

use crate::scopes::scope_url;

pub(super) const BETA_ONLY: &str = "Only GKE's beta API has this setting, and Poolwright uses the v1 API. \
     Delete it, or leave this resource with the google-beta provider.";

pub(super) const RFC_1035: Limit = Limit::Pattern(
    "[a-z]([-a-z0-9]{0,38}[a-z0-9])?",
    "up to 40 lower-case letters, digits and `-`, starting with a letter and not ending with `-`",
);

/// Replies leave out an enum's zero value, whose name ends in `UNSPECIFIED`.
pub(super) const CHOICE: Form = Form {
    same: |wanted, live| {
        wanted == live || [wanted, live].iter().all(|name| name.is_empty() || name.ends_with("UNSPECIFIED"))
    },
    ..Form::any("text", &[])
};

pub(super) const LINK: Form = Form {
    same: |wanted, live| match (wanted.split_once("projects/"), live.split_once("projects/")) {
        (Some((_, wanted)), Some((_, live))) => wanted == live,
        _ => wanted.rsplit('/').next() == live.rsplit('/').next(),
    },
    ..Form::any("a name or a link", &["first", "second"])
};

pub(super) const RANGE_OR_SIZE: Form = Form {
    same: |wanted, live| wanted == live || (wanted.starts_with('/') && live.ends_with(wanted)),
    ..Form::any("a CIDR range, or only its size", &["10.0.0.0/16", "10.4.0.0/14"])
};

pub(super) const CPU_PLATFORM: Form = Form {
    same: |wanted, live| wanted == live || [wanted, live].iter().all(|name| matches!(*name, "" | "automatic")),
    ..Form::any("a CPU platform", &["Intel Skylake", "AMD Milan"])
};

/// GKE reports plain encryption under either name.
pub(super) const ENCRYPTION: Form = Form {
    same: |wanted, live| wanted == live || (wanted, live) == ("ENCRYPTED", "ALL_OBJECTS_ENCRYPTION_ENABLED"),
    ..Form::any("text", &["ENCRYPTED", "DECRYPTED"])
};

pub(super) const CLOCK: Form = Form {
    check: |text| time_of_day(text).map(drop).ok_or_else(|| "write a time such as 03:00".into()),
    same: |wanted, live| time_of_day(wanted) == time_of_day(live),
    ..Form::any("a time of day", &["03:00", "22:30"])
};

fn time_of_day(text: &str) -> Option<jiff::civil::Time> {
    jiff::civil::Time::strptime("%H:%M", text).ok()
}

pub(super) const INSTANT: Form = Form {
    check: |text| instant(text).map(drop).ok_or_else(|| "write a time such as 2027-01-02T03:00:00Z".into()),
    same: |wanted, live| instant(wanted) == instant(live),
    ..Form::any("an RFC 3339 time", &["2027-01-02T03:00:00Z", "2027-01-02T09:00:00Z"])
};

fn instant(text: &str) -> Option<jiff::Timestamp> {
    text.parse().ok()
}

pub(super) const RECURRENCE: Form = Form {
    same: |wanted, live| wanted == live || (wanted, live) == ("FREQ=DAILY", "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR,SA,SU"),
    ..Form::any("a recurrence rule", &["FREQ=DAILY", "FREQ=WEEKLY;BYDAY=SA,SU"])
};

pub(super) const TAINT_KEY: Form = Form {
    check: |text| Taint::check_key(text).map_err(|error| error.to_string()),
    ..Form::any("a taint's key", &["dedicated", "example.com/gpu"])
};

pub(super) const TAINT_VALUE: Form = Form {
    check: |text| Taint::check_value(text).map_err(|error| error.to_string()),
    ..Form::any("a taint's value", &["yes", "batch"])
};

pub(super) const SCOPE: Form = Form {
    same: |wanted, live| scope_url(wanted) == scope_url(live),
    identity: Some(scope_url),
    ..Form::any("an OAuth scope", &["cloud-platform", "https://www.googleapis.com/auth/monitoring"])
};

pub(super) const SCOPE_URLS: Codec = Codec::Custom {
    read: Json::clone,
    write: |scopes, field| *field = Value::from(scopes).strings().map(scope_url).collect(),
};

/// The API takes durations in seconds only.
pub(super) const SECONDS: Codec =
    Codec::Custom { read: Json::clone, write: |text, field| *field = text.as_str().and_then(in_seconds).into() };

pub(crate) fn in_seconds(duration: &str) -> Option<String> {
    parse_go_duration(duration).map(|length| format!("{}s", length.as_secs_f64()))
}

/// One object of the API, which configurations may write as a list of one.
pub(super) const SOLE_ITEM: Codec = Codec::Custom {
    read: |object| if object.is_null() { Json::Null } else { Json::Array(vec![object.clone()]) },
    write: |items, field| *field = items[0].clone(),
};

pub(super) const UPPER_CASE: Codec =
    Codec::Custom { read: Json::clone, write: |text, field| *field = text.as_str().map(str::to_uppercase).into() };

/// A flag that configurations spell `"TRUE"` or `"FALSE"`.
pub(super) const UPPER_CASE_FLAG: Codec = Codec::Custom {
    read: |flag| flag.as_bool().map(|flag| if flag { "TRUE" } else { "FALSE" }).into(),
    write: |text, field| *field = text.as_str().map(|text| text == "TRUE").into(),
};

/// Whether the running version meets a wanted one or has passed it. An alias is met by any version.
pub(crate) fn is_reached(wanted: &Value, running: &Value) -> bool {
    match (wanted.text(), running.text().and_then(Version::parse)) {
        (Some("latest" | "-"), Some(_)) => true,
        (Some(wanted), Some(running)) => Version::parse(wanted).is_some_and(|wanted| wanted.compare(&running).is_le()),
        _ => false,
    }
}

/// The API holds maintenance exclusions as a map by name.
pub(super) const EXCLUSIONS: Codec = Codec::Custom {
    read: |by_name| {
        let named = by_name.as_object().into_iter().flatten().map(|(name, exclusion)| {
            let mut exclusion = exclusion.clone();
            document::set(&mut exclusion, "@name", name.as_str());
            exclusion
        });
        named.collect()
    },
    write: |exclusions, field| {
        let by_name = exclusions.as_array().into_iter().flatten().cloned().map(|mut exclusion| {
            // With `endTimeBehavior`, GKE fills in `endTime` itself, and refuses a request that has both.
            if exclusion["maintenanceExclusionOptions"]["endTimeBehavior"].is_string() {
                document::take(&mut exclusion, "endTime");
            }
            (document::take(&mut exclusion, "@name").as_str().unwrap_or_default().to_owned(), exclusion)
        });
        *field = by_name.collect();
    },
};
