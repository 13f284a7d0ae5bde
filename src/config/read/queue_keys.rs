//! Finds the queue that each of Hadoop's keys belongs to.
//!
//! A queue may be named like a property, so the tree is found by walking the `queues` lists, and a
//! key belongs to the deepest declared queue that it starts with.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cluster_keys::scheduler;
use super::hadoop::Keys;
use super::property::PropertyReader;
use super::{known_keys, nearest, value};
use crate::config::error::Problem;
use crate::config::queue::{Queue, QueueSpec};
use crate::config::report::SCHEDULER_PREFIX;
use crate::config::settings::Settings;
use crate::config::share::Size;
use crate::config::tree::{MAX_DEPTH, MAX_QUEUES};
use crate::model::ResourceTypes;

/// Suggestions cost a comparison with each sibling, so only so many queues get one.
const MAX_SUGGESTIONS: usize = 100;

#[derive(Default)]
struct Declared {
    children: Vec<String>,
    creates: bool,
    spec: Box<QueueSpec>,
}

type Tree = FxHashMap<String, Declared>;

pub(super) fn read(keys: &mut Keys, settings: &mut Settings) {
    let mut tree = Tree::default();
    declare(keys, &mut tree, "root".into(), 0);
    let types = ResourceTypes::new(&settings.custom_types);
    let mut undeclared: BTreeMap<String, QueueSpec> = BTreeMap::new();
    let mut reported = FxHashSet::default();

    for (key, _) in keys.below(&scheduler("root.")) {
        let Some(text) = (!keys.is_used(key)).then(|| keys.text(key)).flatten() else { continue };
        let relative = &key[SCHEDULER_PREFIX.len()..];
        let (ancestor, path) = owner(relative, &tree);
        let name = &relative[path.len() + 1..];
        let is_declared = ancestor == path;
        let may_be_created = tree[ancestor].creates || path.ends_with(".*");
        if !is_declared && !may_be_created && reported.insert(path) {
            let suggest = reported.len() <= MAX_SUGGESTIONS;
            keys.warn(key, no_such_queue(path, ancestor, &tree, suggest));
        }
        let (spec, is_parent) = match tree.get_mut(path) {
            Some(queue) => (&mut *queue.spec, queue.creates || !queue.children.is_empty()),
            None => (undeclared.entry(path.into()).or_default(), false),
        };
        let mut reader = PropertyReader {
            types: &types,
            legacy: settings.legacy_sharing,
            is_root: path == "root",
            notes: Vec::new(),
        };
        let outcome = reader.read(spec, name, &text);
        let is_idle = is_parent && known_keys::is_for_leaves(name);
        let is_in_force = if name.contains("template.") {
            may_be_created && (is_declared || path.ends_with(".*"))
        } else {
            is_declared && !is_idle
        };
        let mut notes = reader.notes;
        match outcome {
            _ if !is_declared && !may_be_created => continue,
            Err(problem) if name == "reservable" && !is_parent => notes.push(problem),
            Err(problem) if is_in_force => keys.error(key, problem.in_queue(path)),
            // Hadoop does not look at it before it starts.
            Err(problem) => notes.push(problem),
            Ok(()) if is_idle => notes.push(Problem::new(
                "this key has no effect on a parent, and is not inherited",
                "set it on the leaves",
            )),
            Ok(()) => {}
        }
        notes.into_iter().for_each(|note| keys.warn(key, note.in_queue(path)));
    }
    settings.root = assemble(&mut tree, "root", "root");
    settings.undeclared = undeclared;
    if settings.legacy_sharing {
        hand_down_maximum(&mut settings.root);
    }
}

/// In the legacy mode the root's own maximum is the whole cluster whatever is set, but a percentage
/// there still multiplies those of its children.
fn hand_down_maximum(root: &mut Queue) {
    let Some(Size::Percent(outer)) = root.spec.share.maximum else { return };
    for child in &mut root.children {
        if let Size::Percent(own) = child.spec.share.maximum.get_or_insert(Size::Percent(100.0)) {
            *own *= outer / 100.0;
        }
    }
}

/// Goes one step past each limit, which validation then reports.
fn declare(keys: &mut Keys, tree: &mut Tree, path: String, depth: usize) {
    let key = |name| scheduler(&format!("{path}.{name}"));
    let listed = keys.text(&key("queues")).unwrap_or_default();
    let children: Vec<String> = value::list(&listed).take(MAX_QUEUES).map(String::from).collect();
    let spec = QueueSpec {
        creates_legacy_leaves: keys.flag(&key("auto-create-child-queue.enabled")),
        creates_flexibly: keys.flag(&key("auto-queue-creation-v2.enabled")),
        ..QueueSpec::default()
    };
    for name in &children {
        let child = format!("{path}.{name}");
        if depth < MAX_DEPTH && tree.len() < MAX_QUEUES && !tree.contains_key(&child) {
            declare(keys, tree, child, depth + 1);
        }
    }
    tree.insert(path, Declared { children, creates: spec.creates(), spec: spec.into() });
}

/// The deepest declared queue that a key starts with, and the queue that it is for.
fn owner<'k>(key: &'k str, tree: &Tree) -> (&'k str, &'k str) {
    let dots = || key.match_indices('.').map(|(dot, _)| dot).take(2 * MAX_DEPTH);
    let declared = dots().take_while(|&dot| tree.contains_key(&key[..dot]));
    // `root.a.user-settings.x.weight` is still a's if a has a child named `user-settings`.
    let fits = |&dot: &usize| known_keys::starts_like_a_property(&key[dot + 1..]);
    let deepest = declared.last().unwrap_or("root".len());
    let below = dots().filter(|&dot| dot >= deepest).find(fits);
    let end = below.or_else(|| dots().take_while(|&dot| dot < deepest).filter(fits).last());
    let end = end.unwrap_or(deepest);
    (&key[..deepest.min(end)], &key[..end])
}

fn no_such_queue(path: &str, ancestor: &str, tree: &Tree, suggest: bool) -> Problem {
    let name = path[ancestor.len() + 1..].split('.').next().unwrap_or_default();
    let siblings = tree[ancestor].children.iter().map(String::as_str);
    let remedy = match suggest.then(|| nearest(name, siblings)).flatten() {
        Some(sibling) => format!("did you mean {ancestor}.{sibling}?"),
        None => format!("add {name} to {SCHEDULER_PREFIX}{ancestor}.queues, or remove its keys"),
    };
    Problem::new(format!("there is no queue {path}, so its keys have no effect"), remedy)
}

fn assemble(tree: &mut Tree, name: &str, path: &str) -> Queue {
    let Declared { children, spec, .. } = tree.remove(path).unwrap_or_default();
    let children = children.iter().map(|child| assemble(tree, child, &format!("{path}.{child}")));
    Queue { name: name.into(), spec, children: children.collect() }
}
