//! Histories that are broken, or made to exhaust the reader.

use heddle::harness::trace::{Trace, TraceOptions};
use serde_json::{Value, json};

use super::spark::log;
use super::{at, fixture, gzip, outcome, replay, unzipped};
use crate::support::Desk;

#[track_caller]
fn refuses(bytes: impl AsRef<[u8]>, parts: &[&str]) {
    let desk = Desk::with(&[]);
    desk.write("history", bytes);
    desk.refuses("simulate history", parts);
}

/// A binary history whose events begin with a field of this type.
fn binary(field: &Value, events: &[u8]) -> Vec<u8> {
    let schema =
        json!({"type": "record", "name": "Event", "fields": [{"name": "x", "type": field}]});
    [format!("Avro-Binary\n{schema}\n").as_bytes(), events].concat()
}

/// 2^62 in Avro's encoding.
const HUGE: &[u8] = b"\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01";

#[test]
fn a_broken_event_is_refused_with_its_line_and_cause() {
    let good = log(&[], &[], 9);
    let end = at(9).to_string();
    refuses(good.replace(&end, "\"soon\""), &["history:4:", "column", "invalid type"]);
    refuses(good.replace(&end, "-5"), &["history:4:", "cannot be negative"]);
    refuses(good.replace(&end, "1e18"), &["history:4:", "100 years"]);
    refuses(good.replace(&end, "1700000009"), &["history:4:", "not milliseconds"]);
    refuses(good.replace("application_1_1", &"x".repeat(1001)), &["skipped", "1,000 bytes"]);
    refuses(&good[..good.len() - 5], &["history:4:", "cut short"]);
    refuses(good.replace(',', ",\n"), &["history:1:", "on one line"]);
    refuses(log(&[("executor.memory", "lots")], &[], 9), &["history:1:", "`lots`", "memory"]);
    refuses(
        format!("{good}{{\"x\":{}\n", "[".repeat(1_000_000)),
        &["history:5:", "inside an event"],
    );
}

#[test]
fn a_history_that_is_cut_short_is_refused() {
    for (file, place) in [("binary.jhist.gz", "history: event 34:"), ("json.jhist.gz", "history:")]
    {
        let whole = unzipped(file);
        refuses(&whole[..whole.len() - 100], &[place, "cut short"]);
        refuses(&whole[..1000], &["history:2:", "cut short"]);
    }
    refuses("Avro-Json\n", &["history:2:", "no schema"]);
}

#[test]
fn declared_lengths_are_not_trusted() {
    refuses(binary(&json!("string"), HUGE), &["event 1", "cut short"]);
    refuses(binary(&json!({"type": "array", "items": "int"}), HUGE), &["event 1", "cut short"]);
    refuses(binary(&json!(["null", "int"]), HUGE), &["event 1", "no choice"]);
    refuses(binary(&json!("long"), &[0xff; 20]), &["event 1", "over 64 bits"]);
    refuses(
        b"LZ4Block\x25\x01\0\0\0\xff\xff\xff\xff\0\0\0\0x",
        &["history:1:", "4294967295 bytes"],
    );
    refuses(
        b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01\0\0\0\x05\xff\xff\xff\xff\x0f",
        &["4294967295 bytes"],
    );
    refuses(b"\x28\xb5\x2f\xfd\0\xf8 and a window of terabytes", &["history:1:", "damaged"]);
}

#[test]
fn a_schema_cannot_make_endless_work() {
    let record = |name: &str, of: &str| {
        let fields = json!([{"name": "x", "type": of}]);
        json!({"type": "record", "name": name, "fields": fields})
    };
    let chain = (0..100).map(|level| match level {
        0 => record("r0", "int"),
        _ => record(&format!("r{level}"), &format!("r{}", level - 1)),
    });
    for (field, cause) in [
        (json!({"type": "array", "items": "null"}), "`null`"),
        (json!({"type": "array", "items": {"type": "record", "fields": []}}), "without fields"),
        (record("itself", "itself"), "`itself`"),
        (chain.collect(), "32 deep"),
    ] {
        refuses(binary(&field, HUGE), &["history:2:", cause]);
    }
}

#[test]
fn a_bomb_is_refused() {
    let blanks = gzip(&[b' '; 1 << 20]);
    let bomb = [gzip(log(&[], &[], 9).as_bytes()), blanks.repeat(40)].concat();
    refuses(bomb, &["history:5:", "500 times its size"]);
    refuses(log(&[], &[], 9) + &"\n".repeat(20_000), &["history:10004:", "blank lines"]);
}

#[test]
fn a_long_line_is_refused_only_if_its_event_is_needed() {
    let with = |event| {
        format!(
            "{{\"Event\":\"{event}\",\"x\":\"{}\"}}\n{}",
            "x".repeat(65 << 20),
            log(&[], &[], 9)
        )
    };
    assert_eq!(outcome(&replay(with("SparkListenerJobStart"), "")), (0, 9.0));
    refuses(with("SparkListenerTaskEnd"), &["history:1:", "64 MiB"]);
}

#[test]
fn a_wrong_checksum_is_noticed() {
    let mut bytes = fixture("cluster.lz4");
    bytes[17] ^= 1;
    refuses(bytes, &["history:1:", "checksum"]);
}

#[test]
fn no_damage_makes_a_reader_panic() {
    let (desk, mut dice) = (Desk::with(&[]), fastrand::Rng::with_seed(1));
    let packed = ["lz4", "lzf", "snappy", "zstd"].map(|codec| fixture(&format!("cluster.{codec}")));
    for whole in packed.into_iter().chain([unzipped("binary.jhist.gz")]) {
        let mut refused = 0;
        for _ in 0..100 {
            let mut bytes = whole.clone();
            (0..4).for_each(|_| bytes[dice.usize(16..whole.len())] = dice.u8(..));
            desk.write("history", bytes);
            if let Err(error) = Trace::open(&[desk.path("history")], TraceOptions::default()) {
                assert!(error.to_string().contains("; "), "{error} has no remedy");
                refused += 1;
            }
        }
        assert!(refused > 50, "only {refused} were refused");
    }
}
