//! Joins an agent to an MCP server that is outside its sandbox.
//!
//! The agent starts `bridge` or `remote` in the place of the server. `bridge` leads to `serve`,
//! which runs in a stdio server's own sandbox, and `remote` leads to the gateway. Those two enforce
//! the list of allowed tools, out of the agent's reach.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::thread;

use serde_json::{Value, json};

use super::relay::pump;
use crate::gateway::mcp::{self, AllowedTools};
use crate::sandbox::GATEWAY_SOCKET;

pub fn main(args: &[String]) -> io::Result<()> {
    let allowed =
        |tools: &str| serde_json::from_str(tools).map(AllowedTools).map_err(io::Error::from);
    match args {
        [role, socket] if role == "bridge" => bridge(&UnixStream::connect(socket)?),
        [role, place, token_file] if role == "remote" => bridge(&remote(place, token_file)?),
        [role, socket, tools, server @ ..] if role == "serve" => {
            allowed(tools).and_then(|allowed| serve(socket, &allowed, server))
        }
        [role, server @ ..] if role == "list" => list(server),
        _ => Err(io::Error::other(
            "usage: bridge SOCKET | remote PLACE TOKEN-FILE | serve SOCKET TOOLS COMMAND… | list COMMAND…",
        )),
    }
}

/// Asks the gateway for a stream to the server at `place` in the session's list.
fn remote(place: &str, token_file: &str) -> io::Result<UnixStream> {
    let (mut gateway, token) =
        (UnixStream::connect(GATEWAY_SOCKET)?, std::fs::read_to_string(token_file)?);
    let headers = format!(
        "Host: localhost\r\nAuthorization: Bearer {token}\r\nConnection: upgrade\r\nUpgrade: mcp"
    );
    gateway
        .write_all(format!("GET {}{place} HTTP/1.1\r\n{headers}\r\n\r\n", mcp::PATH).as_bytes())?;
    // The gateway says no more until it is sent a message, so nothing is read ahead.
    let head = lines(BufReader::new(&gateway)).take_while(|line| !line.trim().is_empty());
    match Vec::from_iter(head).first() {
        Some(status) if status.contains(" 101 ") => Ok(gateway),
        status => Err(io::Error::other(format!("the gateway refused: {status:?}"))),
    }
}

fn bridge(server: &UnixStream) -> io::Result<()> {
    let requests = server.try_clone()?;
    thread::spawn(move || {
        pump(io::stdin(), &requests);
        requests.shutdown(Shutdown::Write)
    });
    pump(server, io::stdout());
    Ok(())
}

fn start(
    server: &[String],
    stderr: Stdio,
) -> io::Result<(Child, ChildStdin, BufReader<ChildStdout>)> {
    let (program, args) = server.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let spawned = Command::new(program)
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(stderr)
        .spawn();
    let mut child =
        spawned.map_err(|error| io::Error::other(format!("cannot run {program:?}: {error}")))?;
    let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    Ok((child, stdin, BufReader::new(stdout)))
}

/// Starts a server for each connection, as an agent would for each session.
fn serve(socket: &str, allowed: &AllowedTools, server: &[String]) -> io::Result<()> {
    let listener = UnixListener::bind(socket)?;
    thread::scope(|scope| {
        for agent in listener.incoming().flatten() {
            scope.spawn(move || session(&agent, allowed, server));
        }
    });
    Ok(())
}

fn session(agent: &UnixStream, allowed: &AllowedTools, server: &[String]) -> io::Result<()> {
    let (mut child, mut to_server, from_server) = start(server, Stdio::null())?;
    let to_agent = Mutex::new(agent);
    let tell_agent = |line: &str| match to_agent.lock() {
        Ok(mut agent) => agent.write_all(format!("{line}\n").as_bytes()),
        Err(_) => Err(io::ErrorKind::BrokenPipe.into()),
    };
    thread::scope(|scope| {
        scope.spawn(move || {
            lines(BufReader::new(agent)).try_for_each(|line| match allowed.check_request(line) {
                Ok(request) => to_server.write_all(format!("{request}\n").as_bytes()),
                Err(refusal) => tell_agent(&refusal.to_string()),
            })
        });
        let _ = lines(from_server).try_for_each(|line| tell_agent(&allowed.filter_listing(line)));
        agent.shutdown(Shutdown::Both)
    })?;
    child.wait().map(drop)
}

fn lines(reader: BufReader<impl Read>) -> impl Iterator<Item = String> {
    reader
        .split(b'\n')
        .map_while(Result::ok)
        .map(|line| String::from_utf8_lossy(&line).into_owned())
}

/// Checks that a server starts, and prints the names of its tools as JSON.
fn list(server: &[String]) -> io::Result<()> {
    let (_child, to_server, from_server) = start(server, Stdio::inherit())?;
    writeln!(io::stdout(), "{}", json!(tool_names(to_server, from_server)?))
}

/// Sets up a session as an agent would, and asks for the server's tools.
pub fn tool_names(
    mut to_server: impl Write,
    from_server: BufReader<impl Read>,
) -> io::Result<Vec<String>> {
    let mut answers =
        lines(from_server).filter_map(|line| serde_json::from_str::<Value>(&line).ok());
    let mut call = |id: Option<usize>, method: &str, params: Value| {
        let mut request = json!({"jsonrpc": "2.0", "method": method, "params": params});
        id.into_iter().for_each(|id| request["id"] = id.into());
        // A server that has died shows as a missing answer.
        let _ = to_server.write_all(format!("{request}\n").as_bytes());
        let Some(id) = id else { return Ok(Value::Null) };
        match answers.find(|answer| answer["id"] == id && answer.get("method").is_none()) {
            Some(mut answer) if answer.get("result").is_some() => Ok(answer["result"].take()),
            Some(answer) => {
                Err(io::Error::other(format!("it refused `{method}`: {}", answer["error"])))
            }
            None => Err(io::Error::other(format!("it ended without answering `{method}`"))),
        }
    };
    let client = json!({"name": "wfbench", "version": env!("CARGO_PKG_VERSION")});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let mut page = json!({});
    let greeting = match call(Some(0), "initialize", hello) {
        Ok(greeting) => call(None, "notifications/initialized", json!({})).map(|_| greeting)?,
        // A server that speaks only the protocol of 2026 has no `initialize`.
        Err(refusal) => {
            page["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientInfo": client,
                "io.modelcontextprotocol/clientCapabilities": {},
            });
            let found = call(Some(1), "server/discover", page.clone()).ok();
            found.filter(|it| it.get("capabilities").is_some()).ok_or(refusal)?
        }
    };
    let offers_tools = greeting["capabilities"].get("tools").is_some();

    let mut names = Vec::new();
    for id in 2..100 {
        let listing = match call(Some(id), "tools/list", page.clone()) {
            Err(_) if !offers_tools => break,
            listing => listing?,
        };
        let tools = listing["tools"].as_array().into_iter().flatten();
        names.extend(tools.filter_map(|tool| tool["name"].as_str().map(String::from)));
        let Some(cursor) = listing["nextCursor"].as_str() else { break };
        page["cursor"] = cursor.into();
    }
    Ok(names)
}
