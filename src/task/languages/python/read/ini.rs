//! The INI files of `configparser`, in which a value goes on over indented lines.

use std::collections::BTreeMap;

/// Each key's value, as its lines.
pub type Section = BTreeMap<String, Vec<String>>;

#[derive(Debug, Default)]
pub struct Ini {
    pub sections: BTreeMap<String, Section>,
}

impl Ini {
    pub fn parse(text: &str) -> Self {
        let mut ini = Self::default();
        let (mut section, mut key) = (String::new(), None::<(String, usize)>);
        for line in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
            let indent = line.len() - line.trim_start().len();
            let mut value = line.split(" #").next().unwrap_or(line).trim();
            if value.is_empty() || value.starts_with(['#', ';']) {
                continue;
            }
            if key.as_ref().is_none_or(|(_, start)| indent <= *start) {
                if let Some(name) = value.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
                    (section, key) = (name.to_owned(), None);
                    continue;
                }
                let Some((name, rest)) = value.split_once(['=', ':']) else { continue };
                (key, value) = (Some((name.trim().to_lowercase(), indent)), rest.trim());
            }
            if let Some((key, _)) = &key {
                let keys = ini.sections.entry(section.clone()).or_default();
                let lines = keys.entry(key.clone()).or_default();
                lines.extend((!value.is_empty()).then(|| value.to_owned()));
            }
        }
        ini
    }

    pub fn get(&self, section: &str, key: &str) -> Option<&[String]> {
        self.sections.get(section)?.get(key).map(Vec::as_slice)
    }

    pub fn lines(&self, section: &str, key: &str) -> Vec<String> {
        self.get(section, key).unwrap_or_default().to_vec()
    }
}
