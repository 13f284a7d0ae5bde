//! The edits that operators make to the catalog, and what it then says of a node.

use std::collections::BTreeMap;

use crate::server::durable::Catalog;
use crate::yarn::wire::{AttributeMappingOperationType, NodeAttribute, NodeId, NodeLabel};
use crate::yarn::{Class, Fault};
use crate::{Label, Resources};

/// For one host.
const MOST_ATTRIBUTES: usize = 256;
/// Of a host, and of an attribute's prefix, name and value, as in Hadoop.
const LONGEST_NAME: usize = 255;
/// With all its members.
const LONGEST_LABEL: usize = 1024;

impl Catalog {
    pub(super) fn add_label(
        &mut self,
        NodeLabel { name, is_exclusive }: &NodeLabel,
    ) -> Result<(), Fault> {
        let label = parse(name)?;
        match self.labels.insert(label.to_string(), *is_exclusive) {
            Some(was) if was != *is_exclusive => Err(Class::Yarn
                .because(format!("label `{label}` has the other exclusivity; remove it first"))),
            _ => Ok(()),
        }
    }

    /// Its nodes return to the default partition, not to the label of their host.
    pub(super) fn remove_label(&mut self, label: &Label) {
        self.labels.remove(label.as_str());
        self.node_labels.values_mut().filter(|it| *it == label.as_str()).for_each(String::clear);
    }

    /// Port 0 stands for all nodes of a host.
    pub(super) fn set_label(&mut self, node: &NodeId, names: &[String]) -> Result<(), Fault> {
        check_host(&node.host)?;
        let names = Vec::from_iter(names.iter().map(|it| it.trim()).filter(|it| !it.is_empty()));
        let label = if names.is_empty() { Label::default() } else { self.known(&names.join("&"))? };
        let key = if node.port == 0 { node.host.clone() } else { node.to_string() };
        if node.port == 0 {
            let own = self.node_labels.range(format!("{key}:")..format!("{key};"));
            for node in Vec::from_iter(own.map(|(node, _)| node.clone())) {
                self.node_labels.remove(&node);
            }
        }
        self.node_labels.insert(key, label.to_string());
        Ok(())
    }

    pub(super) fn map_attributes(
        &mut self,
        host: &str,
        operation: AttributeMappingOperationType,
        given: &[NodeAttribute],
    ) -> Result<(), Fault> {
        check_host(host)?;
        let (own, named) = (self.attributes.entry(host.into()).or_default(), attributes(given));
        match operation {
            AttributeMappingOperationType::Replace => *own = named,
            AttributeMappingOperationType::Add => own.extend(named),
            AttributeMappingOperationType::Remove => {
                own.retain(|name, _| !named.contains_key(name))
            }
        }
        match own.len().max(given.len()) <= MOST_ATTRIBUTES && given.iter().all(is_short) {
            true => Ok(()),
            false => Err(Class::Yarn.because(format!(
                "a host has up to {MOST_ATTRIBUTES} attributes, whose prefix, name and value have \
                 up to {LONGEST_NAME} bytes each"
            ))),
        }
    }

    /// The types that `size` does not name keep their amounts.
    pub(super) fn set_size(&mut self, node: &NodeId, earlier: Option<Resources>, size: &Resources) {
        let size = earlier.unwrap_or_default().overlaid(size);
        // An amount is shown without the custom types of which it has none.
        let is_unshown = |&(name, amount): &(&str, f64)| {
            amount == 0.0 && !["memory-mb", "vcores"].contains(&name)
        };
        let zeroes = size.iter().filter(is_unshown).map(|(name, _)| format!("{name}=0"));
        let parts = zeroes.chain([size.to_string()]).filter(|part| !part.is_empty());
        self.sizes.insert(node.to_string(), Vec::from_iter(parts).join(","));
    }

    /// Drops the entries that say nothing, so that the store does not only grow.
    pub(super) fn tidy(&mut self) {
        self.attributes.retain(|_, own| !own.is_empty());
        let labelled = |node: &str| self.node_labels.get(node).is_some_and(|it| !it.is_empty());
        let idle = self.node_labels.keys().filter(|node| {
            !labelled(node) && !node.rsplit_once(':').is_some_and(|(host, _)| labelled(host))
        });
        Vec::from_iter(idle.cloned()).iter().for_each(|node| drop(self.node_labels.remove(node)));
    }

    pub(super) fn label_of(&self, node: &str, host: &str) -> Option<Label> {
        self.node_labels.get(node).or_else(|| self.node_labels.get(host))?.parse().ok()
    }

    pub(super) fn known(&self, name: &str) -> Result<Label, Fault> {
        let label = parse(name)?;
        match self.labels.contains_key(label.as_str()) {
            true => Ok(label),
            false => Err(Class::Yarn
                .because(format!("there is no label `{label}`; add it to the cluster first"))),
        }
    }
}

/// By `prefix/name`. Of more than a host may have, the rest is left out.
pub(super) fn attributes(given: &[NodeAttribute]) -> BTreeMap<String, String> {
    let entry = |it: &NodeAttribute| {
        let key = &it.attribute_key;
        (format!("{}/{}", key.attribute_prefix, key.attribute_name), it.attribute_value.clone())
    };
    given.iter().filter(|it| is_short(it)).take(MOST_ATTRIBUTES).map(entry).collect()
}

fn is_short(NodeAttribute { attribute_key: key, attribute_value, .. }: &NodeAttribute) -> bool {
    [&key.attribute_prefix, &key.attribute_name, attribute_value]
        .iter()
        .all(|it| it.len() <= LONGEST_NAME)
}

/// Whether a node could register under this name.
pub(super) fn check_host(host: &str) -> Result<(), Fault> {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || ".-_:%".contains(it);
    match (1..=LONGEST_NAME).contains(&host.len()) && host.chars().all(is_plain) {
        true => Ok(()),
        false => {
            Err(Class::Yarn.because(format!("`{host:.80}` is no host; give its name or address")))
        }
    }
}

fn parse(name: &str) -> Result<Label, Fault> {
    if name.len() > LONGEST_LABEL {
        return Err(Class::Yarn.because(format!("a label has up to {LONGEST_LABEL} bytes")));
    }
    name.trim().parse().map_err(|error| Class::Yarn.because(error))
}
