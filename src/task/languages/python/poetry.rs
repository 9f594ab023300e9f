//! Turns the tables in which Poetry and Pipenv list packages into requirements.

use super::needs::with_extras;
use super::read::toml::{self, Value, entries, strings};

/// Leaves out Python itself, and the packages that only an extra needs.
pub fn requirements(table: Option<&Value>) -> Vec<String> {
    let is_optional = |wanted: &Value| wanted.get("optional") == Some(&Value::Boolean(true));
    let needed = entries(table).filter(|(name, wanted)| *name != "python" && !is_optional(wanted));
    needed.map(|(name, wanted)| requirement(name, wanted)).collect()
}

pub fn requirement(name: &str, wanted: &Value) -> String {
    let extras = strings(wanted.get("extras"));
    if let Some(line) = from_source(name, &extras, wanted) {
        return line;
    }
    let versions = wanted.as_str().or_else(|| toml::text(wanted, "version")).unwrap_or_default();
    let pythons = specifiers(toml::text(wanted, "python").unwrap_or_default());
    let pythons = pythons.iter().filter_map(|specifier| {
        let (operator, version) = specifier.split_at(specifier.find(char::is_numeric)?);
        Some(format!("python_version {operator} '{version}'"))
    });
    let markers = pythons.chain(toml::text(wanted, "markers").map(|it| format!("({it})")));
    let line = with_extras(name, &extras) + &specifiers(versions).join(",");
    match markers.collect::<Vec<_>>().join(" and ").as_str() {
        "" => line,
        markers => format!("{line}; {markers}"),
    }
}

/// The requirement for a package that does not come from an index. uv names sources in the same way.
pub fn from_source(name: &str, extras: &[String], source: &Value) -> Option<String> {
    let key = |key| toml::text(source, key);
    if let Some(path) = key("path") {
        return Some(with_extras(&format!("./{path}"), extras));
    }
    let git = key("git").map(|url| {
        let revision = ["rev", "ref", "tag", "branch"].into_iter().find_map(key);
        let revision = revision.map(|it| format!("@{it}")).unwrap_or_default();
        let folder = key("subdirectory").map(|it| format!("#subdirectory={it}"));
        format!("git+{}{revision}{}", url.trim_start_matches("git+"), folder.unwrap_or_default())
    });
    let url = git.or(key("url").map(str::to_owned))?;
    Some(format!("{} @ {url}", with_extras(name, extras)))
}

/// PEP 440 has no "or", so alternatives allow any version.
fn specifiers(versions: &str) -> Vec<String> {
    let parts = versions.split(',').map(str::trim).filter(|_| !versions.contains('|'));
    let specifier = |part: &str| {
        let version = part.trim_start_matches(['^', '~']).trim();
        let numbers: Vec<u64> = version.split('.').map_while(|it| it.parse().ok()).collect();
        let raised = match part.chars().next() {
            None | Some('*') => return Vec::new(),
            Some('^') => numbers.iter().position(|number| *number > 0).unwrap_or(0),
            Some('~') if !part.starts_with("~=") => usize::from(numbers.len() > 1),
            Some('0'..='9') => return vec![format!("=={part}")],
            _ => {
                return part.replace(" <", ",<").split(',').map(|it| it.replace(' ', "")).collect();
            }
        };
        let limit = numbers.get(raised).map(|number| {
            let kept: String = numbers[..raised].iter().map(|it| format!("{it}.")).collect();
            format!("<{kept}{}", number.saturating_add(1))
        });
        [format!(">={version}")].into_iter().chain(limit).collect()
    };
    parts.flat_map(specifier).collect()
}
