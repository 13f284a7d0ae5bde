use std::io::Read;
use std::net::TcpStream;

use super::{Reply, Site};

const WRITE: &str = "/ws/v1/cluster/apps/new-application";
const EVERY_ADDRESS: (&str, &str) = ("yarn.resourcemanager.webapp.address", "0.0.0.0:0");

#[test]
fn beyond_loopback_writes_are_off_until_opened() {
    let site = Site::start(&[EVERY_ADDRESS]);
    site.get("/metrics");
    site.send("POST", WRITE, &[], "").expect_refusal(403, "heddle.rest.token-file");
    site.send("PUT", "/proxy/application_1_1/", &[], "").expect(403);
    let site = Site::start(&[EVERY_ADDRESS, ("heddle.rest.open-writes", "true")]);
    site.send("POST", WRITE, &["Host: rm.example"], "").expect(200);
    site.send("POST", WRITE, &["Origin: http://other.example"], "").expect(403);
}

#[test]
fn a_token_is_needed_on_loopback_too_however_its_file_was_saved() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let keys = [
        ("heddle.rest.token-file", file.path().to_str().unwrap()),
        ("heddle.rest.open-writes", "true"),
    ];
    let refusal = Site::try_start(&keys).err().unwrap().to_string();
    assert!(refusal.contains("holds no token"), "{refusal}");
    let utf16 = Vec::from_iter("\u{feff}s3cret\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [&b"s3cret"[..], b"\xef\xbb\xbf s3cret\r\n\r\n", &utf16] {
        std::fs::write(&file, saved).unwrap();
        let site = Site::start(&keys);
        site.get("/apps");
        for wrong in ["X: y", "Authorization: Bearer s3cre", "Authorization: Basic s3cret"] {
            site.send("POST", WRITE, &[wrong], "").expect(401);
        }
        site.send("POST", WRITE, &["Authorization: Bearer s3cret"], "").expect(200);
    }
}

#[test]
fn no_page_in_a_browser_can_write() {
    let site = Site::start(&[]);
    for (header, status) in [
        ("Origin: http://other.example", 403),
        ("Origin: null", 403),
        // This is where applications' pages come from.
        ("Origin: http://localhost", 403),
        ("Sec-Fetch-Site: same-origin", 403),
        ("Host: rebound.example:8088", 403),
        ("Host: localhost.rebound.example", 403),
        ("Content-Type: text/plain", 415),
        ("Content-Type: Application/JSON; charset=utf-8", 200),
        ("Host: [::1]:8088", 200),
        ("Host: 127.0.0.1", 200),
    ] {
        assert_eq!(site.send("POST", WRITE, &[header], "{}").status, status, "{header}");
    }
}

#[test]
fn a_large_body_is_refused_with_or_without_a_length() {
    let site = Site::start(&[("heddle.rest.max-body-bytes", "4")]);
    site.send("POST", WRITE, &[], "1234").expect(200);
    site.send("POST", WRITE, &["Content-Length: 99999999999"], "").expect(413);
    let head = "Host: localhost\r\nConnection: close\r\nTransfer-Encoding: chunked";
    let chunks = "3\r\n123\r\n3\r\n456\r\n0\r\n\r\n";
    Reply::read(site.open(&format!("POST {WRITE} HTTP/1.1\r\n{head}\r\n\r\n{chunks}"))).expect(413);
}

/// A write whose body does not come. It returns once the server waits for that.
fn stall(site: &Site) -> TcpStream {
    let head = "Host: localhost\r\nContent-Length: 2\r\nExpect: 100-continue";
    let mut stream = site.open(&format!("POST {WRITE} HTTP/1.1\r\n{head}\r\n\r\n"));
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    stream
}

#[test]
fn overload_is_turned_away() {
    let site = Site::start(&[("heddle.rest.max-requests", "1")]);
    let _under_way = stall(&site);
    assert!(site.try_get("/metrics").expect(503).head.contains("retry-after"));
    for probe in ["/healthz", "/readyz", "/isActive", "/metrics", "/jmx"] {
        site.page(probe).expect(200);
    }

    let site = Site::start(&[("heddle.rest.max-connections", "1")]);
    let _connected = stall(&site);
    let answer = site.open("GET /isActive HTTP/1.1\r\n\r\n").read(&mut [0; 16]);
    assert_eq!(answer.unwrap_or(0), 0);
    let _idle = Vec::from_iter((0..40).map(|_| site.open("")));
    for probe in ["/healthz", "/readyz", "/metrics"] {
        site.page(probe).expect(200);
    }
}

#[test]
fn slow_clients_are_dropped() {
    let site = Site::start(&[("heddle.rpc.timeout-ms", "500")]);
    let unfinished =
        ["", "GET /cluster HT", "GET /isActive HTTP/1.1\r\n\r\n"].map(|it| site.open(it));
    Reply::read(stall(&site)).expect(408);
    for mut stream in unfinished {
        stream.read_to_end(&mut Vec::new()).expect("the server closes it");
    }
}

#[test]
fn shutting_down_closes_open_connections() {
    let site = Site::start(&[("heddle.rpc.timeout-ms", "600000")]);
    let mut waiting = stall(&site);
    site.runtime.block_on(site.server.shutdown()).unwrap();
    assert_eq!(waiting.read(&mut [0; 16]).unwrap(), 0);
}
