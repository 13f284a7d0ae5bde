//! MapReduce's `.jhist`: a line that names the encoding, one with an Avro schema, and the events.

mod avro;
mod conf;
mod counters;
mod event;
mod history;

use std::io::BufRead;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use self::avro::{Datum, Fault, Type};
use self::conf::Conf;
use self::event::Event;
use self::history::History;
use super::attempts::TOO_MANY;
use super::input::Input;
use crate::harness::trace::TraceError;
use crate::harness::trace::job::Record;

const JSON: &[u8] = b"Avro-Json";
const BINARY: &[u8] = b"Avro-Binary";
/// Hadoop's schemas have about 9 KiB.
const LONGEST_SCHEMA: usize = 1 << 20;

pub(super) fn is_history(file: &Path, head: &[u8]) -> bool {
    [JSON, BINARY].iter().any(|encoding| head.trim_ascii_start().starts_with(encoding))
        || file.extension().is_some_and(|end| end == "jhist")
}

pub(super) fn read(file: &Arc<Path>) -> Result<Vec<Record>, TraceError> {
    let (mut input, mut history) = (Input::open(file)?, History::default());
    if !input.advance()? {
        return Ok(vec![Record::Skipped("the history is empty")]);
    }
    let encoding = input.line().to_vec();
    if ![JSON, BINARY].contains(&&*encoding) {
        return Err(input.error(
            "the first line is neither Avro-Json nor Avro-Binary; give a .jhist of Hadoop 0.23 \
             or later",
        ));
    }
    if !input.advance()? || input.line().len() > LONGEST_SCHEMA {
        return Err(input.error("there is no schema of at most 1 MiB; copy the history again"));
    }
    match &*encoding {
        JSON => read_json(&mut input, &mut history)?,
        _ => read_binary(file, &mut input, &mut history)?,
    }
    if history.is_too_large() {
        return Ok(vec![Record::Skipped(TOO_MANY)]);
    }
    let conf = history.id().map(|id| Conf::beside(file, id)).transpose()?.flatten();
    Ok(history.into_records(conf.as_ref()))
}

fn read_json(input: &mut Input, history: &mut History) -> Result<(), TraceError> {
    input.parse::<IgnoredAny>()?;
    while !history.is_too_large() && input.advance()? {
        // A task's events only repeat those of its attempts.
        if input.tag("type").is_none_or(|kind| !kind.starts_with("TASK_")) {
            history.add(input.parse()?);
        }
    }
    Ok(())
}

fn read_binary(
    file: &Arc<Path>,
    input: &mut Input,
    history: &mut History,
) -> Result<(), TraceError> {
    let schema = Type::parse(&input.parse()?)
        .map_err(|cause| input.error(format!("the schema {cause}; copy the history again")))?;
    for number in 1_u64.. {
        let sentence = match next_event(&schema, input.bytes()) {
            Ok(Some(event)) if !history.is_too_large() => {
                history.add(event);
                continue;
            }
            Ok(_) => break,
            Err(Fault::Io(error)) => return Err(input.failure(None, &error)),
            Err(fault) => {
                format!("event {number}: {:.200}; copy the history again", fault.to_string())
            }
        };
        return Err(TraceError::new(file, None, sentence));
    }
    Ok(())
}

fn next_event(schema: &Type, bytes: &mut impl BufRead) -> Result<Option<Event>, Fault> {
    match bytes.fill_buf()?.is_empty() {
        true => Ok(None),
        false => Event::deserialize(Datum::new(schema, bytes)).map(Some),
    }
}
