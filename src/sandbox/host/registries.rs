//! Finds the passwords in the settings of Maven and Bundler, and the variables that they use.

use std::sync::LazyLock;

use regex::Regex;

use super::secrets;
use crate::model::pattern;

/// The passwords in Maven's `settings.xml`.
pub fn maven_secrets(settings: &str) -> Vec<String> {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"<(?:password|passphrase|value)>\s*(?:Bearer +)?([^<]*?)\s*<"));
    let values = FIELD.captures_iter(settings).map(|found| found.extract::<1>().1[0]);
    let values = values.map(|raw| quick_xml::escape::unescape(raw).unwrap_or(raw.into()));
    values.flat_map(|value| secrets::in_setting("password", &value)).collect()
}

/// The variables that Maven's `settings.xml` refers to.
pub fn maven_variables(settings: &str) -> impl Iterator<Item = &str> {
    let names = settings.split("${env.").skip(1).filter_map(|rest| rest.split('}').next());
    names.filter(|name| !["HOME", "PATH"].contains(name))
}

/// Bundler names a mirror or a registry's login after its host, with `__` for each dot.
pub fn is_bundler_registry(name: &str) -> bool {
    name.starts_with("BUNDLE_") && name.contains("__") && !name.starts_with("BUNDLE_LOCAL__")
}

/// The password in one of Bundler's settings. A login is `user:password`, or a token alone.
pub fn bundler_secrets(name: &str, value: &str) -> Vec<String> {
    let is_login = is_bundler_registry(name)
        && !["BUNDLE_MIRROR__", "BUNDLE_BUILD__"].iter().any(|start| name.starts_with(start))
        && (!name.starts_with("BUNDLE_GEM__") || name.matches("__").count() > 1);
    let password = secrets::in_url(&format!("x://{value}@x")).unwrap_or(value).to_owned();
    if is_login {
        secrets::in_setting("password", &password)
    } else {
        secrets::in_setting("", value)
    }
}

/// The settings in a `.bundle/config`.
pub fn bundler_settings(config: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = config.lines().filter_map(|line| line.split_once(": "));
    pairs.map(|(name, value)| (name, value.trim().trim_matches(['"', '\''])))
}
