//! Tells a secret from an ordinary setting: by its name, its value and the file that holds it.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::redact::shaped;

#[rustfmt::skip]
const SECRET_ENDINGS: &[&str] = &[
    "token", "secret", "password", "passwd", "passphrase", "apikey", "credential", "credentials",
    "authorization",
];
/// These are too common in code, so they count only in a variable's or a header's name.
const WEAK_WORDS: &[&str] = &["key", "pass", "pwd", "auth", "pat", "cookie", "dsn"];
/// A name that ends in one of these says something about a secret, and holds none.
#[rustfmt::skip]
const DESCRIPTIONS: &[&str] = &[
    "file", "path", "dir", "url", "uri", "endpoint", "name", "id", "env", "var", "helper",
    "command", "type", "header", "limit", "mode", "method",
];

/// These may follow a secret's name, and say only which secret it is.
#[rustfmt::skip]
const QUALIFIERS: &[&str] = &[
    "prod", "production", "live", "staging", "stage", "dev", "test", "local", "ci", "old", "new",
    "primary", "secondary", "backup", "admin", "root", "ro", "rw", "base", "b", "v", "hex", "value",
];

/// The words of which people make up a password for a test, or a key for a server that needs none.
#[rustfmt::skip]
const STAND_IN_WORDS: &[&str] = &[
    "test", "testing", "dev", "development", "local", "dummy", "fake", "example", "sample", "mock",
    "placeholder", "changeme", "change", "me", "my", "your", "here", "no", "not", "needed",
    "required", "unused", "insecure", "default", "admin", "root", "user", "guest", "postgres",
    "mysql", "redis", "minio", "minioadmin", "db", "lm", "studio", "ollama", "sk", "api", "key",
    "pass", "passwd", "password", "secret", "token", "1", "123", "1234", "12345", "123456",
];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("(?-u)[A-Z]?[a-z]+|[A-Z]+"));
/// The name of a flag or a setting. The value is not matched, since it may hold another setting.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?x-u) -- ([\w-]+) (?: ["'] \s* , \s* | \x20 ) | ([\w.-]+) ["']? \x20* [:=] \x20*"#)
});
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?xi-u) ^ (?: " (?:(?:bearer|basic|token)\x20)? ((?:[^"\\\n]|\\.)*) " | ' ([^'\n]*) '
        | (?:\\")? (?:(?:bearer|basic)\x20)? ([^\s"'`,;&\\{}\[\]]+) )"#,
    )
});
static RUN: LazyLock<Regex> = LazyLock::new(|| pattern("(?-u)[A-Za-z0-9]{20,}"));
static PRIVATE_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)-----BEGIN [A-Z ]*PRIVATE KEY-----([\w\s+/=\\]{40,})-----END"));

/// `API_KEY` and `authToken` do; `MAX_TOKENS`, `sort_key` and `TOKEN_FILE` do not.
pub fn names_a_secret(name: &str) -> bool {
    let words = words(name);
    let is_variable = !name.contains(char::is_lowercase) || name.contains('-');
    let is_secret = |word: &String| {
        SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
            || is_variable && WEAK_WORDS.contains(&&**word)
    };
    let is_key =
        |pair: &[String]| ["api", "access", "private"].contains(&&*pair[0]) && pair[1] == "key";
    words.last().is_some_and(|last| !DESCRIPTIONS.contains(&&**last))
        && (words.iter().any(is_secret) || words.windows(2).any(is_key))
}

/// `AUTH_HOST` and `PASSWORD_HASHER` only mention a secret. Under such a name, a value is a secret
/// only if it looks like one.
pub(super) fn sets_a_secret(name: &str, value: &str) -> bool {
    let subject = words(name).into_iter().take_while(|word| word != "for");
    let last = subject.filter(|word| !QUALIFIERS.contains(&&**word)).last();
    let is_the_subject = last.is_some_and(|word| {
        WEAK_WORDS.contains(&&*word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    });
    let looks_like_one = is_random(value) || value.contains(['!', '#', '%', '^']);
    names_a_secret(name) && !is_plain_setting(value) && (is_the_subject || looks_like_one)
}

fn words(name: &str) -> Vec<String> {
    WORD.find_iter(name.as_bytes()).map(|word| name[word.range()].to_lowercase()).collect()
}

/// Whether letters and digits are mixed as they are in no name, host or number.
pub(super) fn is_random(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).map(str::as_bytes).any(|run| {
        let switches = |kind: fn(&u8) -> bool| {
            run.windows(2).filter(|pair| kind(&pair[0]) != kind(&pair[1])).count()
        };
        let digits = run.iter().filter(|it| it.is_ascii_digit()).count();
        switches(u8::is_ascii_digit) >= 4
            || run.len() >= 12 && (3..run.len()).contains(&digits)
            || run.len() >= 20 && switches(u8::is_ascii_uppercase) * 5 >= run.len() * 2
    })
}

/// A word such as `postgres`, or a stand-in such as `test_password`. Such a value may be a password,
/// but it also turns up in ordinary text.
pub fn is_ordinary_word(value: &str) -> bool {
    value.len() < 16 && WORD.find(value.as_bytes()).is_some_and(|word| word.len() == value.len())
        || is_stand_in(value)
}

pub(super) fn is_stand_in(value: &str) -> bool {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?-u)[A-Z]?[a-z]+|[A-Z]+|[^ _.-]\d*"));
    let mut parts = PART.find_iter(value.as_bytes()).map(|part| part.as_bytes());
    parts.all(|part| STAND_IN_WORDS.iter().any(|word| part.eq_ignore_ascii_case(word.as_bytes())))
}

/// Whether a person may have chosen this secret, so that a project's own files could hold it too.
pub fn may_be_chosen(value: &str) -> bool {
    !looks_generated(value)
        && !RUN.is_match(value.as_bytes())
        && shaped(value.as_bytes()).next().is_none()
}

/// The secrets that a command line spells out: in a flag, a header or a variable, or as the text
/// that it prints.
pub fn secrets_in_command(command: &str) -> Vec<String> {
    let named = secrets_in("settings".as_ref(), command.as_bytes()).into_iter();
    let named = named.map(|range| String::from_utf8_lossy(&command.as_bytes()[range]).into_owned());
    let words = shlex::split(command).unwrap_or_default();
    let is_echo = |word: &String| word.ends_with("echo") || word.ends_with("printf");
    let printed = words.into_iter().skip_while(|word| !is_echo(word)).skip(1);
    let printed = printed.filter(|word| !word.starts_with(['-', '%'])).take(1);
    named.chain(printed.map(|word| word.trim_end_matches(';').replace("\\n", ""))).collect()
}

/// A switch, a count, a path, or a reference to a secret that is kept elsewhere.
pub fn is_plain_setting(value: &str) -> bool {
    let is_made_of = |allowed: fn(char) -> bool| value.chars().all(allowed);
    let is_variable = value.contains('_')
        && is_made_of(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    // A key in Base64 may start with a slash too.
    let is_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        && !(looks_generated(value) && is_made_of(|c| c.is_alphanumeric() || "/+=".contains(c)));
    ["true", "false", "yes", "no", "on", "off", "none", "null"].contains(&&*value.to_lowercase())
        || value.len() < 8 && is_made_of(|c| c.is_ascii_digit())
        || value.starts_with(['$', '<', '{'])
        || value.contains("${")
        || is_variable
        || is_path
}

fn looks_generated(value: &str) -> bool {
    value.len() >= 16
        && value.bytes().filter(u8::is_ascii_digit).count() >= 3
        && value.contains(char::is_alphabetic)
        && !value.contains([' ', '('])
}

/// What a file is for. In a file that is meant for secrets, a weaker sign is enough.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Secrets,
    Settings,
    Other,
}

impl Purpose {
    fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        let is_data = !name.contains('.')
            || ends(&[".json", ".jsonc", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf"]);
        if has(&["example", "sample", "template"]) {
            Self::Other
        } else if name.starts_with(".env")
            || ends(&[".env", ".npmrc", ".pypirc", ".dev.vars"])
            || is_data && has(&["secret", "credential"])
        {
            Self::Secrets
        } else if is_data && has(&["mcp", "settings", "config", "opencode", "hooks", "plugin"]) {
            Self::Settings
        } else {
            Self::Other
        }
    }

    fn is_secret(self, name: &str, value: &str, is_quoted: bool) -> bool {
        let (is_named, is_variable) =
            (sets_a_secret(name, value), !name.contains(char::is_lowercase));
        let is_header = name.to_lowercase().starts_with("x-");
        let is_token =
            (is_variable || is_header) && RUN.is_match(value.as_bytes()) && looks_generated(value);
        !value.is_empty()
            && !is_plain_setting(value)
            && match self {
                Self::Secrets => is_named || is_token,
                Self::Settings => is_named && !is_ordinary_word(value) || is_token,
                // In code, a bare value is most often another variable.
                Self::Other => is_named && looks_generated(value) && (is_quoted || is_variable),
            }
    }
}

/// Where the secrets are in a file. The ranges may overlap.
pub fn secrets_in(path: &Path, bytes: &[u8]) -> Vec<Range<usize>> {
    let purpose = Purpose::of(path);
    let text = |range: &Range<usize>| String::from_utf8_lossy(&bytes[range.clone()]);
    let is_real = |range: &Range<usize>| match purpose {
        Purpose::Other => looks_generated(&text(range)),
        Purpose::Settings if is_ordinary_word(&text(range)) => false,
        Purpose::Settings | Purpose::Secrets => !is_plain_setting(&text(range)),
    };
    let mut found: Vec<Range<usize>> = shaped(bytes).filter(is_real).collect();
    found.extend(PRIVATE_KEY.captures_iter(bytes).filter_map(|key| Some(key.get(1)?.range())));
    for setting in NAME.captures_iter(bytes) {
        let (start, name) = (setting.get_match().end(), setting.iter().skip(1).flatten().next());
        let Some((name, value)) = name.zip(VALUE.captures(&bytes[start..])) else { continue };
        let is_quoted = value.get(3).is_none();
        let Some(value) = value.iter().skip(1).flatten().next() else { continue };
        let mut range = start + value.start()..start + value.end();
        let name = text(&name.range());
        if purpose == Purpose::Secrets && !is_quoted && bytes[start - 1] == b'=' {
            // An unquoted value in a `.env` file may hold any character but a space.
            range.end += bytes[range.end..]
                .iter()
                .take_while(|it| it.is_ascii_graphic() && **it != b'"')
                .count();
        }
        if purpose.is_secret(&name, &text(&range), is_quoted) {
            found.push(range);
        } else if purpose != Purpose::Other && text(&range).starts_with("http") {
            // Webhooks and hosted MCP servers have their token in the address.
            let runs = RUN.find_iter(&bytes[range.clone()]);
            let runs = runs.map(|run| range.start + run.start()..range.start + run.end());
            found.extend(runs.filter(|run| looks_generated(&text(run))));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(path: &str, text: &str) -> Vec<String> {
        let ranges = secrets_in(path.as_ref(), text.as_bytes()).into_iter();
        let mut found: Vec<String> = ranges.map(|range| text[range].to_owned()).collect();
        found.dedup();
        found
    }

    #[test]
    fn secrets_are_found_wherever_agents_and_skills_keep_them() {
        const TOKEN: &str = "a1b2c3d4e5f6g7h8i9j0k1";
        for (path, template, secret) in [
            (".mcp.json", r#"{"env":{"LINEAR_KEY":"@"}}"#, "made-up-secret"),
            (".mcp.json", r#"{"env": {"LINEAR": "@"}}"#, TOKEN),
            (".mcp.json", r#"{"headers": {"Authorization": "Bearer @"}}"#, "made-up-secret"),
            (".mcp.json", r#"{"headers": {"X-Api-Key": "@"}}"#, "made-up-secret"),
            (".mcp.json", "{\"args\": [\"--api-key\",\n \"@\"]}", "made-up-secret"),
            (".mcp.json", r#"{"args": ["--token=@", "b"]}"#, "made-up-secret"),
            (".mcp.json", r#"{"args": ["--header", "Authorization: Bearer @"]}"#, "made-up-secret"),
            (".mcp.json", r#"{"args": ["postgres://me:@@db/app"]}"#, "hunter2"),
            (".mcp.json", r#"{"url": "https://host/mcp?apiKey=@&a=b"}"#, "made-up-secret"),
            (".mcp.json", r#"{"url": "https://host/s/@/mcp"}"#, TOKEN),
            (".claude/settings.json", r#"{"command": "API_TOKEN=\"@\" ./hook"}"#, "made-up-secret"),
            (".codex/config.toml", "bearer_token = '@'", "made-up-secret"),
            ("pay/.env.local", "A=1\r\nexport PGPASSWORD=@\r\n", "sunflower"),
            ("pay/.env", "DB=postgres://me:@@db/app", "sunflower"),
            (".mcp.json", r#"{"headers": {"X-Team": "@"}}"#, TOKEN),
            ("pay/prod.env", "DB_PASS=@ # ours", "a&b;c{d"),
            ("pay/run.py", "api_key = '@'", TOKEN),
            ("pay/SKILL.md", "Log in with @.", "ghp_madeupmadeupmadeupmadeup0001"),
            ("pay/id", "-----BEGIN RSA PRIVATE KEY-----@-----END", &"\nmadeUp".repeat(9)),
        ] {
            let text = template.replacen('@', secret, 1);
            assert_eq!(found(path, &text), [secret], "{text}");
        }
    }

    #[test]
    fn a_command_line_gives_up_only_the_keys_that_it_spells_out() {
        for command in [
            "echo hush-01",
            "sleep 1; printf '%s' 'hush-01'",
            r"printf 'hush-01\n'",
            "VAULT_TOKEN=hush-01 vault read secret/llm",
            "serve --api-key hush-01 --port 80",
        ] {
            assert_eq!(secrets_in_command(command), ["hush-01"], "{command}");
        }
        assert_eq!(secrets_in_command("vault read -field=token secret/llm-2025-01"), [""; 0]);
    }

    #[test]
    fn ordinary_settings_code_and_prose_hold_none() {
        for (path, text) in [
            (
                ".claude/settings.json",
                r#"{"MAX_THINKING_TOKENS": "31999", "apiKeyHelper": "a.sh"}"#,
            ),
            (".claude/settings.json", r#"{"ANTHROPIC_MODEL": "claude-sonnet-4-5-20250929"}"#),
            (".claude/settings.json", r#"{"BIN": "/nix/store/a1b2c3d4e5f6g7h8i9j0k1-sh/bin"}"#),
            (".mcp.json", r#"{"TOKEN": "${GH_TOKEN}", "Authorization": "Bearer ${A:-b}"}"#),
            (".mcp.json", r#"{"POSTGRES_PASSWORD": "postgres", "u": "pg://me:password@db"}"#),
            (".codex/config.toml", "env_key = \"OPENAI_API_KEY\"\nsort_key = 'created_at'"),
            (".env.local", "USE_TOKEN=true\nTOKEN=\nTOKEN_FILE=a.txt\nSECRET=${OTHER}"),
            (".env.example", "API_KEY=your-key-here"),
            ("run.py", "token = get_oauth2_token_v2(100)\nghs_category_total = 1"),
            ("SKILL.md", "password: ask the user. Send `Authorization: Bearer YOUR_TOKEN`."),
        ] {
            assert_eq!(found(path, text), [""; 0], "{text}");
        }
    }
}
