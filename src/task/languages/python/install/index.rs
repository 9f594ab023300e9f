//! Gives uv the settings with which pip finds its index. uv reads none of them by itself.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use crate::task::languages::python::read::ini::Ini;

/// pip's settings, each with uv's variable and the separator of that variable's list.
const VARIABLES: [(&str, &str, &str); 9] = [
    ("index-url", "UV_DEFAULT_INDEX", " "),
    ("extra-index-url", "UV_EXTRA_INDEX_URL", " "),
    ("find-links", "UV_FIND_LINKS", ","),
    ("trusted-host", "UV_INSECURE_HOST", " "),
    ("cert", "SSL_CERT_FILE", " "),
    ("client-cert", "SSL_CLIENT_CERT", " "),
    ("proxy", "ALL_PROXY", " "),
    ("timeout", "UV_HTTP_TIMEOUT", " "),
    ("default-timeout", "UV_HTTP_TIMEOUT", " "),
];

const BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/cert.pem", "/etc/ssl/cert.pem"];

#[derive(Debug, Default)]
pub struct UvSettings {
    pub env: BTreeMap<&'static str, String>,
    pub flags: Vec<&'static str>,
}

impl UvSettings {
    pub fn from_pip() -> Self {
        let paths = ["/etc/pip.conf".to_owned()].into_iter().chain(env::var("PIP_CONFIG_FILE"));
        let files: Vec<String> = paths.filter_map(|path| fs::read_to_string(path).ok()).collect();
        let mut settings = Self::new(&files, |name| env::var(name).ok());
        // pip trusts the system's certificates too.
        let bundle = BUNDLES.into_iter().find(|path| Path::new(path).is_file());
        if let Some(bundle) = bundle.filter(|_| env::var_os("SSL_CERT_FILE").is_none()) {
            settings.env.entry("SSL_CERT_FILE").or_insert(bundle.into());
        }
        settings
    }

    /// A later file overrides an earlier one. A variable that the user has set for uv is kept.
    fn new(files: &[String], variable: impl Fn(&str) -> Option<String>) -> Self {
        let files: Vec<Ini> = files.iter().map(|text| Ini::parse(text)).collect();
        let setting = |key: &str| {
            let other = key.replace('-', "_");
            let in_section = |section| {
                files
                    .iter()
                    .rev()
                    .find_map(|file| file.get(section, key).or(file.get(section, &other)))
            };
            let in_files = || Some(in_section("install").or(in_section("global"))?.join(" "));
            variable(&format!("PIP_{}", other.to_uppercase())).or_else(in_files)
        };
        let mut settings = Self::default();
        for (key, name, separator) in VARIABLES {
            let is_set = variable(name).is_some()
                || key == "index-url" && variable("UV_INDEX_URL").is_some();
            if let Some(value) = setting(key).filter(|value| !is_set && !value.is_empty()) {
                settings
                    .env
                    .insert(name, value.split_whitespace().collect::<Vec<_>>().join(separator));
            }
        }
        // pip takes the best version from all of its indexes.
        if settings.env.contains_key("UV_EXTRA_INDEX_URL") {
            settings.flags.push("--index-strategy=unsafe-best-match");
        }
        let is_on =
            |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
        settings.flags.extend(setting("no-index").is_some_and(is_on).then_some("--no-index"));
        settings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uv_gets_the_settings_that_pip_would_use_unless_it_has_its_own() {
        let files = [
            "[global]\nindex-url = https://old.test\ncert = /ca.pem\ntimeout = 5",
            "[global]\nindex_url = https://new.test\n[install]\nfind-links =\n  /a\n  /b",
        ];
        let set = BTreeMap::from([
            ("PIP_NO_INDEX", "1"),
            ("PIP_TIMEOUT", "9"),
            ("SSL_CERT_FILE", "/own"),
        ]);
        let variable = |name: &str| set.get(name).map(|value| (*value).to_owned());
        let UvSettings { env, flags } = UvSettings::new(&files.map(String::from), variable);
        let values = ["UV_DEFAULT_INDEX", "UV_FIND_LINKS", "UV_HTTP_TIMEOUT"].map(|it| &env[it]);
        assert_eq!(values, ["https://new.test", "/a,/b", "9"]);
        assert_eq!((env.get("SSL_CERT_FILE"), flags), (None, vec!["--no-index"]));
    }
}
