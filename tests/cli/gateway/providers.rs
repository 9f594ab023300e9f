//! The `provider` settings, TLS and proxies.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::{io, thread};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{run, run_command, world};
use crate::support::mock::{KEY, Mock, Reply, with_keys};
use crate::support::{Outcome, TASK, World};

#[test]
fn each_arm_has_its_own_address_key_and_headers() {
    let (company, local) = (Mock::script([]), Mock::script([]));
    let arms = format!(
        "provider: {{base_url: '{}/llm/v1/', api_key_env: COMPANY_KEY, auth: bearer,
            headers: {{x-team: 'team ${{TEAM_SECRET}}'}}}}
arms: {{company: {{}}, local: {{provider: {{base_url: '{}', auth: none}}}}}}",
        company.url(),
        local.url()
    );
    let world = world("ask; fix", &arms);
    let secrets = [("COMPANY_KEY", "company-key-0123\n"), ("TEAM_SECRET", "team-secret-4567")];
    Outcome::of(with_keys(&mut run_command(&world, "")).envs(secrets)).exits(0);

    let request = &company.requests()[0];
    assert_eq!(request.path, "/llm/v1/messages");
    assert_eq!(request.headers["authorization"], "Bearer company-key-0123");
    assert_eq!(request.headers["x-team"], "team team-secret-4567");
    assert!(!request.headers.contains_key("x-api-key"));
    assert_eq!(local.requests()[0].key(), None);
    assert_eq!(world.sh("grep -rlE 'company-key-0123|team-secret-4567' out cache || true"), "");
}

#[test]
fn a_short_lived_key_is_reused_until_it_is_refused() {
    let command = "provider: {key_command: 'echo >>$HOME/minted; echo key-$(wc -l <$HOME/minted)'}";
    let world = world("ask; ask; ask; ask; fix", command);
    let mock = Mock::start(|request| match request.index {
        2 => Reply::error(401, "expired"),
        _ => Reply::text("Yes."),
    });
    run(&world, &mock, "").exits(0);
    let keys: Vec<_> = mock.requests().iter().map(|it| it.key().unwrap().to_owned()).collect();
    assert_eq!(keys, ["key-1", "key-1", "key-1", "key-2", "key-2"]);
    assert_eq!(world.row("baseline")["resolved"], true);
}

#[test]
fn a_workload_identity_token_comes_from_a_command_and_goes_as_a_bearer() {
    let world = world("ask; fix", "provider: {key_command: 'echo sk-ant-oat01-$((1111 * 9999))'}");
    let mock = Mock::script([]);
    run(&world, &mock, "").exits(0);
    let headers = &mock.requests()[0].headers;
    assert_eq!(headers["authorization"], "Bearer sk-ant-oat01-11108889");
    assert_eq!(headers["anthropic-beta"], "oauth-2025-04-20");
    assert!(!headers.contains_key("x-api-key"));
}

#[test]
fn a_key_that_needs_a_workspace_stops_the_sweep_until_the_header_is_exported() {
    let world = world("[ $(ask) = 200 ] && fix", "");
    let mock = Mock::start(|request| match request.headers.get("anthropic-workspace-id") {
        Some(id) if id == "wrkspc_1" => Reply::text("Yes."),
        _ => Reply::error(400, "anthropic-workspace-id is required when authenticating"),
    });
    run(&world, &mock, "").exits(1).says("key-refused").says("ANTHROPIC_CUSTOM_HEADERS");
    let mut resume = world.command("resume out");
    resume.env("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a\nAnthropic-Workspace-Id: wrkspc_1");
    Outcome::of(with_keys(&mut resume)).exits(0).says("has x-team, which is not sent");
    assert_eq!(world.row("baseline")["resolved"], true);
}

#[test]
fn a_provider_that_cannot_work_is_refused_before_any_spend() {
    let mock = Mock::script([]);
    for (provider, key, says) in [
        ("", "", "ANTHROPIC_API_KEY is not set"),
        ("", "sk-ant-oat01-made-up", "subscription login"),
        ("api_key_env: OTHER_KEY", KEY, "OTHER_KEY is not set"),
        ("key_command: 'echo log in first >&2; exit 3'", KEY, "log in first"),
        ("key_command: 'true'", KEY, "printed nothing"),
        ("headers: {x-team: '${TEAM}'}", KEY, "TEAM, which is not set"),
    ] {
        let world = World::with_task();
        let agent = "agent: builtin\nmodel: claude-sonnet-4-6";
        world.write("suite.yaml", format!("{agent}\nprovider: {{{provider}}}{TASK}"));
        let mut command = run_command(&world, "");
        Outcome::of(mock.serve(&mut command).env("ANTHROPIC_API_KEY", key)).exits(2).says(says);
    }
    assert!(mock.requests().is_empty());
    Outcome::of(&mut run_command(&world("fix", ""), "--base-url localhost:1"))
        .exits(2)
        .says("http");
}

#[test]
fn a_command_agent_needs_no_key_until_it_asks_a_hosted_model() {
    Outcome::of(&mut run_command(&world("fix", ""), "")).exits(0);
    let mock = Mock::script([]);
    Outcome::of(&mut run_command(&world("ask; fix", ""), &format!("--base-url {}", mock.url())))
        .exits(0);
    assert_eq!(mock.requests()[0].key(), None);
    let outcome = Outcome::of(&mut run_command(&world("ask; fix", ""), ""));
    assert!(outcome.says("ANTHROPIC_API_KEY is not set").code != Some(0));
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Mock::script([]);
    let location = format!("{}/v1/messages", elsewhere.url());
    let mock = Mock::start(move |_| Reply::raw(307, "").header("location", &location));
    let world = world("stream -L", "");
    run(&world, &mock, "--retries 0").exits(1);
    assert!(elsewhere.requests().is_empty());
    assert!(world.row("baseline")["error_detail"].as_str().unwrap().contains("redirect"));
}

#[test]
fn the_proxy_variables_are_honoured_but_never_for_loopback() {
    let (proxy, local) = (Mock::script([]), Mock::script([]));
    let arms = format!(
        "arms: {{far: {{provider: {{base_url: 'http://provider.invalid'}}}},
            near: {{provider: {{base_url: '{}'}}}}}}",
        local.url()
    );
    let world = world("ask; fix", &arms);
    let address = proxy.url().replace("//", "//me:pass@");
    Outcome::of(with_keys(&mut run_command(&world, "")).env("http_proxy", address)).exits(0);
    let [request] = &proxy.requests()[..] else { panic!("{:?}", proxy.requests()) };
    assert_eq!(request.path, "http://provider.invalid/v1/messages");
    assert_eq!(request.headers["proxy-authorization"], "Basic bWU6cGFzcw==");
    assert_eq!(local.requests().len(), 1);
}

#[test]
fn tls_goes_through_the_proxy_and_trusts_only_the_systems_certificates() {
    let world = world("ask; grep -q usage /tmp/answer && fix", "");
    world.sh("for name in provider other; do
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name \
            -addext subjectAltName=DNS:$name.invalid -addext basicConstraints=CA:FALSE \
            -keyout $name.key -out $name.pem; done");
    let (proxy, heads) = tunnelling_provider(&world);
    let run = |line: &str, trusted| {
        let mut command = world.command(line);
        command.env_remove("SSL_CERT_DIR").env("SSL_CERT_FILE", world.path(trusted));
        Outcome::of(with_keys(&mut command).env("HTTPS_PROXY", &proxy))
    };

    let flags = "--tasks suite.yaml --out out --base-url https://provider.invalid --retries 0";
    run(&format!("run {flags}"), "other.pem").exits(1);
    assert!(world.row("baseline")["error_detail"].as_str().unwrap().contains("certificate"));
    assert!(heads.try_iter().all(|head| !head.contains(KEY)));

    run("resume out", "provider.pem").exits(0);
    assert_eq!(world.row("baseline")["resolved"], true);
    assert!(heads.recv().unwrap().starts_with("CONNECT provider.invalid:443 "));
    assert!(heads.recv().unwrap().contains(KEY));
}

/// A proxy that is itself the far end of every tunnel. It reports the head of each request.
fn tunnelling_provider(world: &World) -> (String, mpsc::Receiver<String>) {
    let certificate = CertificateDer::from_pem_file(world.path("provider.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(world.path("provider.key")).unwrap();
    #[expect(deprecated, reason = "the only provider that is compiled in will do")]
    let config =
        ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate], key);
    let config = std::sync::Arc::new(config.unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let (report, heads) = mpsc::channel();
    let serve = move |mut stream: std::net::TcpStream| -> io::Result<u64> {
        report.send(head(&mut stream)?).unwrap();
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let mut tls = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
        report.send(head(&mut tls)?).unwrap();
        let body = r#"{"usage": {"input_tokens": 1, "output_tokens": 1}}"#;
        write!(tls, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
        io::copy(&mut tls, &mut io::sink())
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(serve(stream))));
    (address, heads)
}

fn head(stream: &mut impl Read) -> io::Result<String> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > 2 {}
    Ok(head)
}
