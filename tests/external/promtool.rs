//! Prometheus's own checker reads `/metrics`. PROMTOOL names it, if it is not on the PATH.

use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use heddle::{Engine, Queue};

use crate::support::{HEDDLE, Running};

fn check(text: &str) -> Output {
    let mut command = Command::new(std::env::var_os("PROMTOOL").unwrap_or("promtool".into()));
    command.args(["check", "metrics"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("put promtool on the PATH, or set PROMTOOL");
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

#[track_caller]
fn assert_accepted(text: &str) {
    let output = check(text);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn it_accepts_a_busy_server() {
    let mut command = Command::new(HEDDLE);
    command.args(["serve", "--demo", "--set", "yarn.resourcemanager.webapp.address=127.0.0.1:0"]);
    let mut server = Running::start(&mut command);
    let url = server.metrics_url();
    let began = Instant::now();
    loop {
        let text = ureq::get(&url).call().unwrap().body_mut().read_to_string().unwrap();
        assert_accepted(&text);
        // This family is the last to get a series.
        if text.contains("heddle_queue_utilization{") {
            return assert!(!check(&text.replace("_total", "")).status.success());
        }
        assert!(began.elapsed() < Duration::from_secs(60), "{text}");
        std::thread::sleep(Duration::from_millis(500));
    }
}

#[test]
fn a_name_cannot_break_out_of_its_label() {
    let engine = Engine::builder().queue(Queue::new(r#"a"}\n\"#)).simulate().unwrap();
    let text = pollster::block_on(heddle::metrics::scrape(&engine)).unwrap();
    assert!(text.contains(r#"queue="root.a\"}\\n\\""#), "{text}");
    assert_accepted(&text);
}
