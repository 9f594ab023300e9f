//! The provider, the agent and the stopwatch of the gateway's benchmark. `run` starts it.

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "a benchmark prints its figures")]

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Barrier};
use std::time::Instant;
use std::{env, fs, thread};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ROUNDS: usize = 5;
const REQUESTS: usize = 200;
/// Claude Code's first request is about this large.
const REQUEST_BYTES: usize = 100_000;
const STREAMS: usize = 200;
const TURNS: usize = 200;
const TARGET_MS: f64 = 1.0;
const TARGET_MB: f64 = 100.0;
/// Of the saved requests to the last request.
const TARGET_RATIO: f64 = 2.0;

const OPENING: &str =
    "data: {\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":9}}}\n\n";
const ENDING: &str = "data: {\"type\":\"message_stop\"}\n\n";

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if let [_, wfbench] = &arguments[..] {
        return measure(wfbench);
    }
    let address = env::var("ANTHROPIC_BASE_URL")?.replace("http://", "");
    let key = env::var("ANTHROPIC_API_KEY")?;
    let figure = match arguments.first().map(String::as_str) {
        Some("first-byte") => first_byte_ms(&address, &key)?,
        Some("turns") => converse(&address, &key)?,
        _ => hold_streams(&address, &key).map(|()| 0.0)?,
    };
    // The gateway is the only way out of the sandbox, for the result too.
    let mut agent = Client::connect(&address, &key)?;
    agent.ask(&format!("{{\"figure\":{figure}}}"))?;
    agent.finish()?;
    Ok(ExitCode::SUCCESS)
}

fn measure(wfbench: &str) -> Result<ExitCode> {
    let (address, figures) = provider()?;
    let sweep = |arm: &str, out: &str| -> Result<(f64, f64)> {
        let mut child = Command::new(wfbench)
            .args(["run", "--tasks", "suite.yaml", "--arms", arm, "--out", out])
            // Under a money cap, a cell has few streams at a time.
            .args(["--max-total-usd", "none", "--base-url", &format!("http://{address}")])
            .stdout(Stdio::null())
            .stderr(fs::File::create("stderr")?)
            .spawn()?;
        let Ok((figure, proceed)) = figures.recv_timeout(std::time::Duration::from_secs(120))
        else {
            child.kill()?;
            return Err(format!("no result from wfbench: {}", fs::read_to_string("stderr")?).into());
        };
        let peak = peak_mb(child.id())?;
        drop(proceed);
        child.wait()?;
        Ok((figure, peak))
    };

    let (mut direct, mut through, mut one_stream) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        direct.push(first_byte_ms(&address, "none")?);
        let (ms, peak) = sweep("first-byte", &format!("out-{round}"))?;
        through.push(ms);
        one_stream.push(peak);
    }
    let (direct, through, one_stream) = (median(direct), median(through), median(one_stream));
    let (_, many_streams) = sweep("streams", "out-streams")?;
    let (last_request, _) = sweep("turns", "out-turns")?;
    let saved = fs::metadata("out-turns/cells/bench/turns/0/requests.jsonl")?.len() as f64;
    let sent: usize = (1..=TURNS).map(|turns| conversation(turns).len()).sum();

    let (added, verdict) = (through - direct, |met| if met { "met" } else { "MISSED" });
    let (is_quick, is_small) = (added <= TARGET_MS, many_streams < TARGET_MB);
    println!("Gateway, with streamed requests of {} kB", REQUEST_BYTES / 1000);
    println!(
        "  first byte:  {through:.2} ms from the sandbox, {direct:.2} ms direct: \
         {added:.2} ms more (target {TARGET_MS} ms: {})",
        verdict(is_quick)
    );
    println!(
        "  peak memory: {many_streams:.0} MB with {STREAMS} open streams, {one_stream:.0} MB with one \
         (target {TARGET_MB} MB: {})",
        verdict(is_small)
    );
    let is_compact = saved <= TARGET_RATIO * last_request;
    println!(
        "  saved:       {:.0} kB for {TURNS} turns that sent {:.0} kB: {:.2} times the last request \
         (target {TARGET_RATIO}: {})",
        saved / 1e3,
        sent as f64 / 1e3,
        saved / last_request,
        verdict(is_compact)
    );
    Ok(ExitCode::from(u8::from(!(is_quick && is_small && is_compact))))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn peak_mb(process: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}

/// A conversation of 50 messages. The provider keeps a `held` stream open until all are.
fn request(held: bool) -> String {
    let line = "let line = of_code(that, the, agent).has_read();\\n";
    let text = line.repeat(REQUEST_BYTES / 50 / line.len());
    let message = format!(r#"{{"role":"user","content":[{{"type":"text","text":"{text}"}}]}}"#);
    let messages = vec![message; 50].join(",");
    format!(
        r#"{{"held":{held},"model":"claude-sonnet-4-6","stream":true,"messages":[{messages}]}}"#
    )
}

/// No two turns are alike, and the mark for the cache moves to each new result.
fn conversation(turns: usize) -> String {
    let turn = |turn: usize| {
        let line = |line| format!(r#"let line_{line} = of_code(\"in turn {turn}\");\n"#);
        let (id, text) = (format!("toolu_{turn:024}"), String::from_iter((0..turn % 50).map(line)));
        let mark = if turn + 1 == turns { r#","cache_control":{"type":"ephemeral"}"# } else { "" };
        let call = format!(r#""type":"tool_use","id":"{id}","name":"Read","input":{{"n":{turn}}}"#);
        let result =
            format!(r#""type":"tool_result","tool_use_id":"{id}","content":"{text}"{mark}"#);
        format!(
            r#"{{"role":"assistant","content":[{{{call}}}]}},{{"role":"user","content":[{{{result}}}]}}"#
        )
    };
    let messages = Vec::from_iter((0..turns).map(turn)).join(",");
    format!(r#"{{"model":"claude-sonnet-4-6","stream":true,"messages":[{messages}]}}"#)
}

/// Returns the size of the last request.
fn converse(address: &str, key: &str) -> Result<f64> {
    let mut client = Client::connect(address, key)?;
    for turns in 1..=TURNS {
        client.ask(&conversation(turns))?;
        client.finish()?;
    }
    Ok(conversation(TURNS).len() as f64)
}

/// The median time from the start of a request to the first event of its answer.
fn first_byte_ms(address: &str, key: &str) -> Result<f64> {
    let (mut client, body) = (Client::connect(address, key)?, request(false));
    let mut times = Vec::new();
    for _ in 0..REQUESTS {
        let started = Instant::now();
        client.ask(&body)?;
        client.read_to("data:")?;
        times.push(started.elapsed().as_secs_f64() * 1e3);
        client.finish()?;
    }
    Ok(median(times))
}

fn hold_streams(address: &str, key: &str) -> Result<()> {
    let body = request(true);
    let clients = (0..STREAMS).map(|_| Client::connect(address, key));
    let mut clients = clients.collect::<io::Result<Vec<_>>>()?;
    clients.iter_mut().try_for_each(|client| client.ask(&body))?;
    Ok(clients.iter_mut().try_for_each(Client::finish)?)
}

struct Client {
    stream: BufReader<TcpStream>,
    key: String,
}

impl Client {
    fn connect(address: &str, key: &str) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        Ok(Self { stream: BufReader::new(stream), key: key.to_owned() })
    }

    fn ask(&mut self, body: &str) -> io::Result<()> {
        let headers =
            format!("host: bench\r\nx-api-key: {}\r\ncontent-length: {}", self.key, body.len());
        let request = format!("POST /v1/messages HTTP/1.1\r\n{headers}\r\n\r\n{body}");
        self.stream.get_mut().write_all(request.as_bytes())
    }

    /// The rest of the next line that has this `start`.
    fn read_to(&mut self, start: &str) -> io::Result<String> {
        read_to(&mut self.stream, start)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.read_to("0\r\n").map(drop)
    }
}

fn read_to(stream: &mut impl BufRead, start: &str) -> io::Result<String> {
    loop {
        let mut line = String::new();
        if stream.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if let Some(rest) = line.strip_prefix(start) {
            return Ok(rest.trim().to_owned());
        }
    }
}

/// An agent's result. The agent, and so the sweep, lives until the sender is dropped.
type Figure = (f64, Sender<()>);

fn provider() -> io::Result<(String, Receiver<Figure>)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    let (report, figures) = mpsc::channel();
    let all_open = Arc::new(Barrier::new(STREAMS));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (report, all_open) = (report.clone(), Arc::clone(&all_open));
            thread::spawn(move || serve(&stream, &report, &all_open).ok());
        }
    });
    Ok((address, figures))
}

fn serve(mut stream: &TcpStream, report: &Sender<Figure>, all_open: &Barrier) -> Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    let chunk = |text: &str| format!("{:x}\r\n{text}\r\n", text.len());
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked";
    loop {
        let mut body = vec![0; read_to(&mut reader, "content-length:")?.parse()?];
        read_to(&mut reader, "\r\n")?;
        reader.read_exact(&mut body)?;
        stream.write_all(format!("{head}\r\n\r\n{}", chunk(OPENING)).as_bytes())?;
        if body.starts_with(b"{\"held\":true") {
            all_open.wait();
        } else if let Some(figure) = body.strip_prefix(b"{\"figure\":") {
            let (proceed, released) = mpsc::channel();
            report.send((str::from_utf8(figure)?.trim_end_matches('}').parse()?, proceed))?;
            released.recv().ok();
        } else {
            // No model ends its answer in the instant that it begins.
            thread::sleep(std::time::Duration::from_millis(3));
        }
        stream.write_all(format!("{}0\r\n\r\n", chunk(ENDING)).as_bytes())?;
    }
}
