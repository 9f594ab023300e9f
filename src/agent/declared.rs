//! The servers, hooks, plugins and permissions that a repository or a plugin declares to an agent.

use serde_json::Value;

use super::output::list;
use super::{Agent, settings};
use crate::model::{RelPath, Result};
use crate::suite::{Cli, Part};
use crate::sys::safe_fs::{Dir, Kind};

const MAX_BYTES: u64 = 4 << 20;

/// Where one settings file keeps each kind of part, as JSON pointers. Of several pointers for
/// servers or hooks, the first that leads anywhere counts.
struct Layout {
    path: &'static str,
    servers: &'static [&'static str],
    hooks: &'static [&'static str],
    plugins: Option<&'static str>,
    permissions: &'static [&'static str],
}

const BARE: Layout = Layout { path: "", servers: &[], hooks: &[], plugins: None, permissions: &[] };
const MCP_JSON: Layout = Layout { path: ".mcp.json", servers: &["/mcpServers"], ..BARE };
const CLAUDE: Layout = Layout {
    path: ".claude/settings.json",
    hooks: &["/hooks"],
    plugins: Some("/enabledPlugins"),
    permissions: &["/permissions", "/sandbox"],
    ..BARE
};
const OPENCODE: Layout = Layout {
    path: "opencode.json",
    servers: &["/mcp"],
    plugins: Some("/plugin"),
    permissions: &["/permission", "/tools", "/agent/build/permission", "/agent/build/tools"],
    ..BARE
};
const OF_A_PLUGIN: &[Layout] = &[
    Layout { servers: &["/mcpServers", ""], ..MCP_JSON },
    Layout { path: "hooks/hooks.json", hooks: &["/hooks"], ..BARE },
    Layout { path: ".claude-plugin/plugin.json", hooks: &["/hooks/hooks", "/hooks"], ..MCP_JSON },
];

fn layouts(agent: &Agent) -> &'static [Layout] {
    match agent {
        Agent::Cli { name: Cli::ClaudeCode, .. } => {
            &[CLAUDE, Layout { path: ".claude/settings.local.json", ..CLAUDE }, MCP_JSON]
        }
        Agent::Cli { name: Cli::Codex, .. } => &[
            Layout {
                path: ".codex/config.toml",
                servers: &["/mcp_servers"],
                hooks: &["/hooks"],
                permissions: &["/features/shell_tool"],
                ..BARE
            },
            Layout { path: ".codex/hooks.json", hooks: &["/hooks"], ..BARE },
        ],
        Agent::Cli { name: Cli::Gemini, .. } => &[Layout {
            path: ".gemini/settings.json",
            hooks: &["/hooks"],
            permissions: &["/tools/core", "/tools/exclude", "/security/disableYoloMode"],
            ..MCP_JSON
        }],
        Agent::Cli { name: Cli::Opencode, .. } => &[
            OPENCODE,
            Layout { path: "opencode.jsonc", ..OPENCODE },
            Layout { path: ".opencode/opencode.json", ..OPENCODE },
            Layout { path: ".opencode/opencode.jsonc", ..OPENCODE },
        ],
        Agent::Builtin => &[MCP_JSON],
        // Such a command often starts Claude Code.
        Agent::Command(_) => &[CLAUDE, MCP_JSON],
    }
}

/// The plugins that are single files of the workspace, each with its real path.
pub fn plugin_files(agent: &Agent, root: &Dir) -> Result<Vec<(Part, RelPath)>> {
    let folders: &[&str] = match agent {
        Agent::Cli { name: Cli::Opencode, .. } => &[".opencode/plugin", ".opencode/plugins"],
        _ => &[],
    };
    let mut files = Vec::new();
    for folder in folders.iter().filter_map(|folder| root.resolve(&RelPath::literal(folder))) {
        if root.find(&folder)?.is_some_and(|meta| meta.kind == Kind::Folder) {
            for name in root.folder(&folder)?.names()? {
                let path = folder.child(&name);
                let is_code = path.extension().is_some_and(|it| it == "js" || it == "ts");
                files.extend(is_code.then(|| (Part::Plugin(name.display().to_string()), path)));
            }
        }
    }
    Ok(files)
}

/// One settings file.
pub struct Declarations {
    /// Where the agent looks for the file. A plugin's is below the plugin's name.
    pub path: RelPath,
    /// Where any links lead.
    pub place: RelPath,
    pub plugin: Option<String>,
    /// `None` if the file cannot be parsed.
    pub content: Option<Value>,
    layout: &'static Layout,
}

pub struct DeclaredHook<'a> {
    pub event: &'a str,
    /// Narrows the event. Empty for all of its kinds.
    pub matcher: &'a str,
    pub command: &'a str,
    /// With any, the command is a program and no shell reads it.
    pub args: &'a [Value],
}

impl DeclaredHook<'_> {
    /// The command with its arguments. It names the hook in a message and in `leave_out`.
    pub fn line(&self) -> String {
        line_of(self.command, self.args)
    }
}

fn line_of(command: &str, args: &[Value]) -> String {
    let words = [command].into_iter().chain(args.iter().filter_map(Value::as_str));
    Vec::from_iter(words).join(" ")
}

impl Declarations {
    pub fn of_workspace(agent: &Agent, root: &Dir) -> Vec<Self> {
        layouts(agent).iter().filter_map(|layout| Self::read(root, None, layout)).collect()
    }

    /// `root` has each plugin under its name.
    pub fn of_plugins(root: &Dir) -> Result<Vec<Self>> {
        let plugins = root.names()?.into_iter().map(|name| RelPath::within(None, &name));
        let files = plugins.flat_map(|plugin| {
            OF_A_PLUGIN.iter().filter_map(move |layout| Self::read(root, Some(&plugin), layout))
        });
        Ok(files.collect())
    }

    fn read(root: &Dir, plugin: Option<&RelPath>, layout: &'static Layout) -> Option<Self> {
        let own = RelPath::literal(layout.path);
        let path = plugin.map_or(own.clone(), |plugin| plugin.concat(&own));
        let place = root.resolve(&path)?;
        let text = String::from_utf8_lossy(&root.read(&place, MAX_BYTES).ok()?).into_owned();
        let content =
            if text.trim().is_empty() { Some(Value::Null) } else { settings::parse(&path, &text) };
        Some(Self { path, place, plugin: plugin.map(RelPath::to_string), content, layout })
    }

    /// The value at a JSON pointer, or null.
    pub fn get(&self, pointer: &str) -> &Value {
        self.content.as_ref().and_then(|all| all.pointer(pointer)).unwrap_or(&Value::Null)
    }

    fn first_of(&self, pointers: &[&'static str]) -> Option<&'static str> {
        pointers.iter().copied().find(|pointer| self.get(pointer).is_object())
    }

    fn entries(&self, pointers: &[&'static str]) -> impl Iterator<Item = (&String, &Value)> {
        self.first_of(pointers).and_then(|it| self.get(it).as_object()).into_iter().flatten()
    }

    /// Each server that is not switched off, with its settings.
    pub fn servers(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.entries(self.layout.servers).filter(|(_, it)| it.is_object() && it["enabled"] != false)
    }

    pub fn hooks(&self) -> impl Iterator<Item = DeclaredHook<'_>> {
        self.entries(self.layout.hooks).flat_map(|(event, groups)| {
            let hooks = list(groups).iter();
            let hooks =
                hooks.flat_map(|group| list(&group["hooks"]).iter().map(move |it| (group, it)));
            hooks.filter_map(move |(group, hook)| {
                let matcher = group["matcher"].as_str().unwrap_or_default();
                let command = hook["command"].as_str()?;
                Some(DeclaredHook { event, matcher, command, args: list(&hook["args"]) })
            })
        })
    }

    /// The names of the plugins that the file switches on.
    pub fn plugins(&self) -> Vec<&str> {
        match self.layout.plugins.map(|pointer| self.get(pointer)) {
            Some(Value::Object(all)) => {
                all.iter().filter(|(_, is_on)| **is_on == true).map(|(name, _)| &**name).collect()
            }
            Some(Value::Array(all)) => all.iter().filter_map(plugin_name).collect(),
            _ => Vec::new(),
        }
    }

    pub fn has_permissions(&self) -> bool {
        self.layout.permissions.iter().any(|pointer| !self.get(pointer).is_null())
    }

    /// The file's text without `part`. `None` if the file does not have that part.
    pub fn without(&self, part: &Part) -> Option<String> {
        let mut content = self.content.clone()?;
        self.remove(part, &mut content)?;
        match self.path.extension() {
            _ if Some(&content) == self.content.as_ref() => None,
            Some(ending) if ending == "toml" => toml::to_string(&content).ok(),
            _ => Some(format!("{content:#}\n")),
        }
    }

    fn remove(&self, part: &Part, content: &mut Value) -> Option<()> {
        match part {
            Part::Server(name) => {
                let servers = content.pointer_mut(self.first_of(self.layout.servers)?)?;
                servers.as_object_mut()?.shift_remove(name);
            }
            Part::Hook(text) => {
                let events = content.pointer_mut(self.first_of(self.layout.hooks)?)?;
                let groups = events.as_object_mut()?.values_mut().filter_map(Value::as_array_mut);
                for hooks in groups.flatten().filter_map(|it| it.get_mut("hooks")?.as_array_mut()) {
                    hooks.retain(|hook| {
                        let line =
                            hook["command"].as_str().map(|it| line_of(it, list(&hook["args"])));
                        !line.is_some_and(|line| line.contains(text))
                    });
                }
            }
            Part::Plugin(name) => match content.pointer_mut(self.layout.plugins?)? {
                Value::Object(all) => _ = all.shift_remove(name),
                Value::Array(all) => all.retain(|plugin| plugin_name(plugin) != Some(name)),
                _ => {}
            },
            Part::Permissions => {
                for (above, key) in
                    self.layout.permissions.iter().flat_map(|it| it.rsplit_once('/'))
                {
                    let table = content.pointer_mut(above).and_then(Value::as_object_mut);
                    table.into_iter().for_each(|table| _ = table.shift_remove(key));
                }
            }
            Part::Instructions(_) | Part::Skill(_) | Part::Settings(_) => {}
        }
        Some(())
    }
}

/// A plugin in a list is a name, or a name with options.
fn plugin_name(plugin: &Value) -> Option<&str> {
    plugin.as_str().or(plugin[0].as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn file(layout: &'static Layout, content: Value) -> Declarations {
        let path = RelPath::literal(layout.path);
        Declarations { place: path.clone(), path, plugin: None, content: Some(content), layout }
    }

    fn without(file: &Declarations, part: &str) -> Option<Value> {
        let text = file.without(&Part::try_from(part.to_owned()).unwrap())?;
        settings::parse(&file.path, &text)
    }

    #[test]
    fn only_the_named_part_is_removed() {
        let hooks = |commands: &[&str]| {
            let hooks = Value::from_iter(commands.iter().map(|it| json!({"command": it})));
            json!({"Stop": [{"hooks": hooks}]})
        };
        let all = json!({"hooks": hooks(&["afplay done.wav", "make lint"]), "permissions": {}});
        let settings = file(&CLAUDE, all);
        assert_eq!(without(&settings, "hook:afplay").unwrap()["hooks"], hooks(&["make lint"]));
        assert_eq!(without(&settings, "permissions").unwrap().as_object().unwrap().len(), 1);
        assert_eq!(without(&settings, "mcp:graph"), None);

        let plugins = file(&OPENCODE, json!({"plugin": ["a", ["b", {}]]}));
        assert_eq!(without(&plugins, "plugin:b"), Some(json!({"plugin": ["a"]})));
    }

    #[test]
    fn hooks_of_one_program_are_told_apart_by_their_arguments() {
        let node = |script: &str| json!({"command": "node", "args": [script]});
        let all = json!({"hooks": {"Stop": [{"hooks": [node("a.js"), node("b.js")]}]}});
        let settings = file(&CLAUDE, all);
        assert_eq!(
            Vec::from_iter(settings.hooks().map(|it| it.line())),
            ["node a.js", "node b.js"]
        );
        let rest = without(&settings, "hook:node b.js").unwrap();
        assert_eq!(rest["hooks"]["Stop"][0]["hooks"], json!([node("a.js")]));
    }

    #[test]
    fn a_plugins_servers_may_stand_at_the_top_of_their_file() {
        let servers = json!({"a": {"command": "a"}, "off": {"enabled": false}});
        for content in [json!({"mcpServers": servers}), servers.clone()] {
            let file = file(&OF_A_PLUGIN[0], content);
            assert_eq!(Vec::from_iter(file.servers().map(|(name, _)| name)), ["a"]);
            assert!(without(&file, "mcp:a").is_some());
        }
    }
}
