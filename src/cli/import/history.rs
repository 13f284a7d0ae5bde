//! All that the answers have said, with each application and node once.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::{Answer, App, Node, QueueInfo, Size};
use super::conf::Keys;

#[derive(Default)]
pub(super) struct History {
    /// By id. `None` until an answer has listed applications, if only none.
    apps: Option<BTreeMap<String, App>>,
    /// The masters of the applications that were seen running, by id.
    pub(super) masters: BTreeMap<String, Size>,
    pub(super) nodes: BTreeMap<String, Node>,
    /// The labels whose nodes are lent when idle.
    pub(super) shared_labels: BTreeSet<String>,
    pub(super) scheduler: Option<QueueInfo>,
    pub(super) keys: Keys,
    /// The addresses and files that were of use.
    pub(super) sources: Vec<String>,
    /// The others, each with the reason.
    pub(super) passed_over: Vec<String>,
}

impl History {
    /// Returns whether the answer was of any use.
    pub(super) fn add(&mut self, answer: Answer) -> bool {
        let Answer { apps, app, nodes, node, scheduler, node_label_info, property } = answer;
        let apps = apps.map(|it| it.app).or(app.map(|app| vec![app]));
        let nodes = nodes.map(|it| it.node).or(node.map(|node| vec![node]));
        let is_of_use = apps.is_some()
            || nodes.is_some()
            || scheduler.is_some()
            || node_label_info.is_some()
            || property.is_some();
        if let Some(apps) = apps {
            self.add_apps(apps);
        }
        self.nodes.extend(nodes.into_iter().flatten().map(|node| (node.id.clone(), node)));
        if let Some(scheduler) = scheduler {
            self.scheduler = Some(scheduler.root);
        }
        let labels = node_label_info.iter().flat_map(|labels| labels.items());
        self.shared_labels.extend(labels.filter(|it| it.is_shared()).map(|it| it.name.clone()));
        let properties = property.iter().flatten();
        self.keys.adopt(properties.filter_map(|it| Some((&*it.name, &*it.value.as_ref()?.0))));
        is_of_use
    }

    pub(super) fn lists_apps(&self) -> bool {
        self.apps.is_some()
    }

    pub(super) fn apps(&self) -> impl Iterator<Item = &App> {
        self.apps.iter().flat_map(BTreeMap::values)
    }

    /// Of several records of one application, the most final counts.
    fn add_apps(&mut self, apps: Vec<App>) {
        let finality = |app: &App| (app.has_ended(), app.finished_time, app.memory_seconds);
        let known = self.apps.get_or_insert_default();
        for app in apps {
            self.masters.extend(app.master().map(|size| (app.id.clone(), size)));
            if known.get(&app.id).is_none_or(|earlier| finality(earlier) < finality(&app)) {
                known.insert(app.id.clone(), app);
            }
        }
    }
}
