//! Reads `mcp`, which lists servers as `.mcp.json` does, or names a file in that format. Also
//! reads `allow_mcp`, which says what any of an arm's servers may reach.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::document::Document;
use super::field::Field;
use super::table::Table;
use super::{Address, Grant, McpServer, Program, Transport};
use crate::model::Name;

/// Real files hold these keys, for people or for other programs.
const UNREAD_KEYS: [&str; 7] =
    ["_meta", "description", "title", "note", "autoApprove", "alwaysAllow", "oauth"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Stdio,
    Http,
    Sse,
}

pub fn read(field: &Field) -> BTreeMap<Name, McpServer> {
    if field.as_str().is_none() {
        return servers(field);
    }
    let Some(path) = field.existing_file().filter(|_| field.is_needed()) else {
        return BTreeMap::new();
    };
    // JSON is YAML, so the file's errors get lines too.
    let (found, errors) = match Document::open(&path) {
        Ok(file) => (servers(&file.root()), file.take_errors()),
        Err(error) => (BTreeMap::new(), vec![error]),
    };
    field.include_errors(errors);
    found
}

fn servers(field: &Field) -> BTreeMap<Name, McpServer> {
    let entries = match field.peek("mcpServers") {
        None => field.entries(),
        Some(_) => {
            let inner = field.table(|table| {
                table.spare(|key, _| key == "$schema");
                table.get("mcpServers")
            });
            inner.iter().flat_map(Field::entries).collect()
        }
    };
    let named = |(name, field): (&str, Field)| field.name_from(name).zip(server(&field));
    let is_on =
        |(_, field): &(&str, Field)| field.peek("disabled").and_then(|it| it.flag()) != Some(true);
    entries.into_iter().filter(is_on).filter_map(named).collect()
}

fn server(field: &Field) -> Option<McpServer> {
    field.table(|table| {
        table.spare(|key, _| key == "disabled" || UNREAD_KEYS.contains(&key));
        let kinds = [
            ("stdio", Kind::Stdio),
            ("http", Kind::Http),
            ("streamable-http", Kind::Http),
            ("sse", Kind::Sse),
        ];
        let usual = if field.peek("url").is_some() { Kind::Http } else { Kind::Stdio };
        let kind = table.optional("type", |kind| kind.choice(&kinds)).unwrap_or(usual);
        let misplaced: &[_] = match kind {
            Kind::Stdio => &["url", "headers"],
            Kind::Http | Kind::Sse => {
                &["command", "args", "env", "cwd", "mounts", "writable", "model_access"]
            }
        };
        for key in misplaced.iter().filter_map(|key| table.get(key)) {
            let hint =
                "a server has either a `command` or a `url`; remove the key, or correct `type`";
            key.complain("does not apply to a server of this type", hint);
        }
        let mut mounts = table.list("mounts", Field::existing_path);
        let transport = match kind {
            Kind::Stdio => program(table, &mut mounts).map(Transport::Stdio),
            Kind::Http | Kind::Sse => address(table, kind == Kind::Sse).map(Transport::Http),
        };
        let tools = table.get("tools").map(|tools| tools.list(Field::text));
        let [network, writable, model_access] = ["network", "writable", "model_access"]
            .map(|key| table.optional(key, Field::flag).unwrap_or(false));
        let options = [
            ("alwaysLoad", table.optional("alwaysLoad", Field::flag).map(Value::from)),
            ("timeout", table.optional("timeout", Field::count).map(Value::from)),
        ];
        let options = options.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
        let (transport, options) = (transport?, options.collect());
        Some(McpServer { transport, tools, mounts, network, writable, model_access, options })
    })
}

fn program(table: &mut Table, mounts: &mut Vec<PathBuf>) -> Option<Program> {
    let command = table.required("command", "name the server's program, or its `url`", |command| {
        mount_if_file(command, mounts).or_else(|| command.text())
    });
    let args = table.list("args", |arg| mount_if_file(arg, mounts).or_else(|| arg.any_text()));
    let env = table.get("env").map(|env| env.env()).unwrap_or_default();
    let cwd = table.optional("cwd", Field::text);
    Some(Program { command: command?, args, env, cwd })
}

fn address(table: &mut Table, is_sse: bool) -> Option<Address> {
    let url = table.required("url", "give the server's address", Field::text);
    let headers = table.get("headers").iter().flat_map(Field::entries).collect::<Vec<_>>();
    let headers =
        headers.iter().filter_map(|(name, value)| Some(((*name).into(), value.any_text()?)));
    let headers = headers.collect();
    Some(Address { url: url?, headers, is_sse })
}

pub fn grants(field: &Field) -> BTreeMap<String, Grant> {
    let entries = field.entries().into_iter();
    entries.filter_map(|(name, field)| Some((name.to_owned(), grant(&field)?))).collect()
}

fn grant(field: &Field) -> Option<Grant> {
    if !field.is_mapping() {
        let hint =
            "write `{url: ADDRESS}` for an HTTP server, or `{network: true}` for a stdio server";
        return field.refuse("does not say what the server may reach", hint);
    }
    field.table(|table| {
        let urls = table.optional("url", |url| match url.as_str() {
            Some(_) => url.text().map(|url| vec![url]),
            None => Some(url.list(Field::text)),
        });
        Some(Grant {
            urls: urls.unwrap_or_default(),
            network: table.optional("network", Field::flag).unwrap_or(false),
            variables: table.list("variables", Field::text),
        })
    })
}

/// If the value is a path from the suite's folder, mounts that file and returns its absolute path.
/// The relative path would not work, because a server starts in the workspace.
fn mount_if_file(field: &Field, mounts: &mut Vec<PathBuf>) -> Option<String> {
    let word = field.as_str()?;
    let is_path = ["./", "../", "~/"].iter().any(|start| word.starts_with(start));
    let file = is_path.then(|| field.host_path())?.filter(|path| path.is_file())?;
    let absolute = file.to_str()?.to_owned();
    if !mounts.iter().any(|mount| file.starts_with(mount)) {
        mounts.push(file);
    }
    Some(absolute)
}
