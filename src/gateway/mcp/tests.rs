use super::*;

fn server(url: &str, headers: &[(&str, &str)]) -> Result<RemoteServer> {
    let headers = headers.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
    RemoteServer::new("docs", (url, false), &headers, AllowedTools(None), Vec::new())
}

#[test]
fn a_server_can_name_addresses_at_its_own_origin_only() {
    let server = server("http://localhost:81/v1/sse?key=k", &[]).unwrap();
    for (target, path) in [
        ("/messages/?id=1", "/messages/?id=1"),
        ("messages", "/v1/messages"),
        ("?id=a:", "/v1/sse?id=a:"),
        ("http://LOCALHOST:81/m", "/m"),
    ] {
        assert_eq!(server.own_address(target).unwrap().path_and_query().unwrap(), path);
    }
    for target in [
        "http://localhost:82/m",
        "https://localhost:81/m",
        "//other.invalid/m",
        "http://localhost:81@other.invalid/m",
        "http://localhost:81.other.invalid/m",
    ] {
        assert_eq!(server.own_address(target), None, "{target}");
    }
}

#[test]
fn a_bad_address_or_header_is_refused_without_showing_its_secret() {
    for (url, value) in [
        ("ws://localhost/hunter2", "x"),
        ("localhost/?key=hunter2", "x"),
        ("http://me:hunter2@localhost", "x"),
        ("http://localhost", "hunter2\nX-Other: 1"),
    ] {
        let error = server(url, &[("X-Key", value)]).err().unwrap();
        assert!(error.is(&codes::MCP_SERVER_FAILED) && !error.message.contains("hunter2"));
    }
}
