//! Walks through answers, with one application or node in memory at a time.

use serde::de::DeserializeOwned;

use super::Property;
use super::scheduler::Scheduler;
use crate::HadoopConf;
use crate::harness::import::history::History;
use crate::harness::trace::{Source, Stream, TraceError};

/// Whether the text begins as an answer that is of use.
pub(crate) fn is_answer(source: Source) -> Result<bool, TraceError> {
    let mut stream = Stream::new(source);
    Ok(match stream.enter(b'{')?.then(|| stream.key()).transpose()?.flatten().as_deref() {
        Some("apps" | "app" | "scheduler" | "nodeLabelInfo" | "property" | "properties") => true,
        // In a topology of Hadoop's simulator it is a list.
        Some("nodes" | "node") => !stream.enter(b'[')?,
        _ => false,
    })
}

/// Adds each answer in the text, to which more may have been appended. Returns whether any was of use.
pub(in crate::harness::import) fn read(
    mut stream: Stream,
    history: &mut History,
) -> Result<bool, TraceError> {
    let mut is_of_use = false;
    while stream.has_more()? {
        if !stream.enter(b'{')? {
            return Err(stream.error("expected `{`; remove what is no answer"));
        }
        is_of_use |= members(&mut stream, history, true)?;
    }
    Ok(is_of_use)
}

fn members(stream: &mut Stream, history: &mut History, is_top: bool) -> Result<bool, TraceError> {
    let mut is_of_use = false;
    while let Some(key) = stream.key()? {
        history.lists_apps |= key == "apps" || key == "app";
        match &*key {
            "apps" | "nodes" if is_top && stream.enter(b'{')? => {
                _ = members(stream, history, false)?
            }
            "apps" | "app" => each(stream, |app| history.add_app(app))?,
            "nodes" | "node" => each(stream, |node| history.add_node(node))?,
            "nodeLabelInfo" => each(stream, |label| history.add_label(label))?,
            "scheduler" => each(stream, |Scheduler { root }| {
                history.scheduler = Some(root);
                Ok(())
            })?,
            // `/scheduler-conf` has the one name, and `/conf` the other.
            "property" | "properties" => {
                let properties = stream.value()?.read::<Vec<Property>>();
                let added = properties.and_then(|it| history.add_keys(keys(it)));
                added.map_err(|sentence| stream.error(sentence))?;
            }
            _ => {
                stream.value()?;
                continue;
            }
        }
        is_of_use = true;
    }
    Ok(is_of_use)
}

/// Shows `add` the items of the next value, which may also be one item or null.
fn each<T: DeserializeOwned>(
    stream: &mut Stream,
    mut add: impl FnMut(T) -> Result<(), String>,
) -> Result<(), TraceError> {
    let mut next = |stream: &mut Stream| {
        let item = stream.value()?.read::<Option<T>>().map_err(|it| format!("{it}; correct that"));
        item.and_then(|it| it.map_or(Ok(()), &mut add)).map_err(|sentence| stream.error(sentence))
    };
    if !stream.enter(b'[')? {
        return next(stream);
    }
    while stream.has_more()? {
        next(stream)?;
    }
    Ok(())
}

fn keys(properties: Vec<Property>) -> HadoopConf {
    let mut keys = HadoopConf::new();
    for Property { name, value } in properties {
        value.into_iter().for_each(|value| keys.set(&name, value));
    }
    keys
}
