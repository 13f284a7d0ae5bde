//! The forms in which Hadoop, Ambari and EMR give Hadoop's keys.

use std::borrow::Cow;

use super::conf::{HadoopConf, ROOT_QUEUES};
use super::source::Source;
use super::xml::{self, Property};
use crate::config::error::{ConfigError, Problem};
use crate::config::report::Origin;
use crate::json::Json;

pub(super) const FORMS: &str = "give a Hadoop conf folder or XML file, the JSON of \
    /ws/v1/cluster/scheduler-conf, Ambari's key=value text or blueprint, EMR's classifications, or \
    Heddle's TOML";

/// The files of Hadoop's that bear on scheduling, as Ambari and EMR name them, in the order of loading.
const FILES: [&str; 4] = ["core-site", "yarn-site", "resource-types", "capacity-scheduler"];
/// An answer of EMR's has its keys five levels down.
const DEEPEST: usize = 8;

type Pair<'a> = (Cow<'a, str>, Json<'a>);

#[derive(PartialEq)]
pub(super) enum Form {
    Xml,
    Json,
    /// Lines of `key=value`.
    Text,
    Yaml,
    Toml,
}

impl Form {
    pub(super) fn of(source: &Source) -> Self {
        let mut lines = statements(source).map(|(_, line)| line);
        let text = source.text.trim_start();
        let opens_objects =
            text.strip_prefix('[').is_some_and(|it| it.trim_start().starts_with('{'));
        let is_mapping = |line: &str| {
            line == "---" || line.split_once(':').is_some_and(|it| !it.0.contains(['=', '[', ' ']))
        };
        match () {
            () if text.starts_with('{') || opens_objects => Self::Json,
            () if text.starts_with('<') => Self::Xml,
            () if lines.any(|line| line.starts_with("yarn.") && line.contains('=')) => Self::Text,
            () if statements(source).take(1).any(|(_, line)| is_mapping(line)) => Self::Yaml,
            () if source.has_extension("json") => Self::Json,
            () if source.has_extension("xml") => Self::Xml,
            () => Self::Toml,
        }
    }
}

pub(super) fn properties(source: &Source) -> Result<Vec<(Property, Origin)>, ConfigError> {
    let located = |property: Property| {
        let origin = source.origin(property.offset);
        (property, origin)
    };
    match Form::of(source) {
        Form::Json => from_json(source),
        Form::Text => statements(source).map(|it| assignment(source, it).map(located)).collect(),
        Form::Yaml => Err(source.unreadable(0, "this is YAML, which Heddle does not read", FORMS)),
        Form::Xml | Form::Toml => Ok(xml::properties(source)?.into_iter().map(located).collect()),
    }
}

/// EMR's classifications give only changes to a cluster that has the one queue `default`.
pub(super) fn implied_queues(source: &Source) -> HadoopConf {
    let mut keys = HadoopConf::new();
    if Form::of(source) == Form::Json && source.text.to_lowercase().contains("\"classification\"") {
        keys.set(ROOT_QUEUES, "default");
        keys.set("yarn.scheduler.capacity.root.default.capacity", "100");
    }
    keys
}

/// The lines that are neither empty nor comments, each with its offset.
fn statements(source: &Source) -> impl Iterator<Item = (usize, &str)> {
    let lines = source.text.split_inclusive(['\n', '\r']).scan(0, |next, line| {
        Some((
            std::mem::replace(next, *next + line.len()),
            line.trim_start().trim_end_matches(['\n', '\r']),
        ))
    });
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', '!']))
}

/// The value is not trimmed, since a space is an access list.
fn assignment(source: &Source, (offset, line): (usize, &str)) -> Result<Property, ConfigError> {
    let wrong =
        || source.unreadable(offset, "the line is not key=value", "make it a comment with #");
    let (name, value) = line.split_once('=').ok_or_else(wrong)?;
    let value = if name.ends_with(' ') { value.strip_prefix(' ').unwrap_or(value) } else { value };
    Ok(Property { name: name.trim().into(), value: value.into(), offset, ..Property::default() })
}

fn from_json(source: &Source) -> Result<Vec<(Property, Origin)>, ConfigError> {
    let unreadable =
        |problem: Problem, line| ConfigError::unreadable(problem.at(source.file.as_deref(), line));
    let json = Json::parse(source.text.as_bytes()).map_err(|error| {
        unreadable(
            Problem::new(error.to_string(), "correct the JSON"),
            error.line().try_into().ok(),
        )
    })?;
    let mut found = Vec::new();
    gather(json, None, 0, &mut found);
    if found.is_empty() {
        return Err(unreadable(
            Problem::new("this JSON has none of Hadoop's properties", FORMS),
            None,
        ));
    }
    found.sort_by_key(|&(file, _)| file);
    let property = |(name, value): (&str, &str)| {
        let property =
            Property { name: name.trim().into(), value: value.into(), ..Property::default() };
        (property, Origin { file: source.file.clone(), line: None })
    };
    let mut properties = Vec::new();
    for (_, (name, value)) in found.into_iter().filter(|(_, (_, value))| !value.is_null()) {
        // EMR's users write the rules of a mapping as an object.
        let value = value.text().unwrap_or_else(|| value.as_str().into());
        match &*name {
            // Ambari may keep the whole of its `key=value` text in this one property.
            "capacity-scheduler" => {
                properties.extend(value.lines().filter_map(|it| it.split_once('=')).map(property))
            }
            name => properties.push(property((name, &value))),
        }
    }
    Ok(properties)
}

/// Finds the keys below a value, each with the position in `FILES` of the file that it is for.
fn gather<'a>(
    json: Json<'a>,
    file: Option<usize>,
    depth: usize,
    found: &mut Vec<(usize, Pair<'a>)>,
) {
    let position = |name: &str| FILES.iter().position(|it| name.trim_end_matches(".xml") == *it);
    for object in json.items().filter(|it| it.is_object() && depth < DEEPEST) {
        let named = ["Classification", "classification", "type"].map(|key| object.get(key).text());
        let named = named.into_iter().flatten().next();
        let file = named.as_deref().map_or(file, position);
        for (key, value) in object.members() {
            match (&*key.to_lowercase(), file) {
                ("property" | "properties", None) if depth == 0 && named.is_none() => {
                    found.extend(value.items().flat_map(pairs).map(|pair| (0, pair)));
                }
                ("properties" | "configurationproperties", Some(file)) => {
                    found.extend(value.members().map(|pair| (file, pair)));
                }
                // These hold flags such as `final`, and the overrides for single hosts.
                ("properties_attributes" | "host_groups", _) => {}
                (name, _) if name.starts_with("yarn.") && (file.is_some() || depth == 0) => {
                    found.push((file.unwrap_or(0), (key, value)));
                }
                (name, _) => gather(value, position(name), depth + 1, found),
            }
        }
    }
}

/// A property as Hadoop's web port gives it, or else a map of them.
fn pairs(object: Json<'_>) -> Vec<Pair<'_>> {
    match object.get("name").text().or_else(|| object.get("key").text()) {
        Some(name) => vec![(name, object.get("value"))],
        None => object.members().collect(),
    }
}
