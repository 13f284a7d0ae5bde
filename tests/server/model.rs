//! Random changes, failing commits, edits of the files and restarts, against a plain model.
//!
//! `HEDDLE_SEEDS=2000 cargo test --release --test server model::` plays more than the usual few.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use heddle::QueueState;
use serde_json::{Value, json};

use crate::memory_store::MemoryStore;
use crate::site::{MUTABLE, Site};
use crate::support::peers::{Client, NodeManager};
use crate::yarn::wire::{ApplicationId, NodeAction, YarnApplicationState};

const STEPS: usize = 40;
const PREFIX: &str = "yarn.scheduler.capacity.root.";
const NAMES: [&str; 4] = ["a", "b", "c", "made"];
const LABELS: [&str; 3] = ["x", "y", "z"];

/// The scheduler's keys, after [`PREFIX`].
type Keys = BTreeMap<String, String>;
/// For each key its value, and what the files said of it then.
type Change = BTreeMap<String, [Option<String>; 2]>;

#[derive(Debug, Default)]
struct Model {
    on_disk: Keys,
    in_force: Keys,
    changes: Vec<Change>,
    /// On disk, and in force.
    has_labels: [bool; 2],
    labels: BTreeSet<&'static str>,
    node_label: &'static str,
    node_size: [u64; 2],
    apps: BTreeMap<ApplicationId, App>,
    /// The queues on demand that accepted applications have had since the start.
    created: BTreeSet<String>,
}

#[derive(Debug)]
struct App {
    admitted_to: String,
    queue: String,
    priority: i32,
    is_killed: bool,
}

fn list<'a>(keys: &'a Keys, key: &str) -> Vec<&'a str> {
    keys.get(key).map_or(Vec::new(), |it| it.split(',').collect())
}

fn percent(keys: &Keys, name: &str) -> i32 {
    keys.get(&format!("{name}.capacity")).map_or(0, |it| it.parse().unwrap())
}

fn is_valid(keys: &Keys) -> bool {
    list(keys, "queues").iter().map(|name| percent(keys, name)).sum::<i32>() == 100
}

fn is_parent(keys: &Keys, name: &str) -> bool {
    let has = |key| keys.contains_key(&format!("{name}.{key}"));
    list(keys, "queues").contains(&name) && (has("queues") || has("auto-queue-creation-v2.enabled"))
}

/// Each leaf of the settings, with its share of the cluster.
fn leaves(keys: &Keys) -> BTreeMap<String, i32> {
    let leaf = |name| match list(keys, &format!("{name}.queues"))[..] {
        [child] => Some((format!("root.{name}.{child}"), percent(keys, name))),
        _ => (!is_parent(keys, name)).then(|| (format!("root.{name}"), percent(keys, name))),
    };
    list(keys, "queues").into_iter().filter_map(leaf).collect()
}

fn applied<'a>(files: &Keys, changes: impl IntoIterator<Item = &'a Change>) -> Keys {
    let mut keys = files.clone();
    for (key, [value, _]) in changes.into_iter().flatten() {
        keys.remove(key);
        keys.extend(value.clone().map(|value| (key.clone(), value)));
    }
    keys
}

impl Model {
    fn keys(&self) -> Keys {
        applied(&self.in_force, &self.changes)
    }

    fn change_queues(&mut self, mut edits: Keys) {
        let keys = self.keys();
        edits.retain(|key, value| keys.get(key) != Some(value));
        let known = list(&self.in_force, "queues");
        let adds = |change: &Change, key: &str| {
            let listed = change.get("queues").and_then(|[value, _]| value.as_deref());
            let mut added = listed.unwrap_or_default().split(',').filter(|it| !known.contains(it));
            added.any(|name| key.starts_with(&format!("{name}.")))
        };
        let joined = self
            .changes
            .extract_if(.., |it| edits.keys().any(|key| it.contains_key(key) || adds(it, key)));
        let values = Vec::from_iter(joined.flatten().map(|(key, [value, _])| (key, value)));
        let values = values.into_iter().chain(edits.into_iter().map(|(key, it)| (key, Some(it))));
        let mut change = Change::from_iter(values.map(|(key, value)| {
            let file = self.on_disk.get(&key).cloned();
            (key, [value, file])
        }));
        let says =
            |files: &Keys, key: &String, value: &Option<String>| files.get(key) == value.as_ref();
        change.retain(|key, [value, _]| {
            !(says(&self.on_disk, key, value) && says(&self.in_force, key, value))
        });
        self.changes.push(change);
    }

    fn restart(&mut self) {
        (self.in_force, self.has_labels[1]) = (self.on_disk.clone(), self.has_labels[0]);
        let files = &self.in_force;
        self.changes
            .retain(|it| it.iter().all(|(key, known)| known.contains(&files.get(key).cloned())));
        self.changes
            .iter_mut()
            .flatten()
            .for_each(|(key, [_, file])| *file = files.get(key).cloned());
        if !is_valid(&self.keys()) {
            for change in std::mem::take(&mut self.changes) {
                if is_valid(&applied(files, self.changes.iter().chain([&change]))) {
                    self.changes.push(change);
                }
            }
        }
        let keys = self.keys();
        self.created.clear();
        let mut live = Vec::from_iter(self.apps.iter_mut().filter(|(_, app)| !app.is_killed));
        live.sort_by_key(|(id, _)| (id.cluster_timestamp, id.id));
        // A queue that the files no longer have is what its oldest application needs it to be.
        let mut gone = BTreeMap::new();
        for (_, app) in live {
            let names = Vec::from_iter(app.admitted_to.split('.'));
            let is_parent = match list(&keys, "queues").contains(&names[1]) {
                true => is_parent(&keys, names[1]),
                false => *gone.entry(names[1].to_owned()).or_insert(names.len() > 2),
            };
            app.queue = match names[1..] {
                [name] if is_parent => format!("root.{name}.draining"),
                [name, child] if !is_parent => format!("root.{name}-{child}-draining"),
                _ => app.admitted_to.clone(),
            };
            self.created.extend(app.queue.starts_with("root.made.u").then(|| app.queue.clone()));
        }
    }
}

struct Run<'a> {
    site: &'a mut Site,
    node: &'a mut NodeManager,
    client: Client,
    store: MemoryStore,
    dice: Rng,
    model: Model,
    story: Vec<String>,
}

impl Run<'_> {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.dice.usize(..items.len())].clone()
    }

    fn some_queue(&mut self) -> String {
        let known = Vec::from_iter(leaves(&self.model.keys()).into_keys());
        match self.dice.u8(..4) {
            0 if !known.is_empty() => self.pick(&["root.a", "root.b.x", "root.e"]).into(),
            1 | 2 if !known.is_empty() => self.pick(&known),
            _ => format!("root.made.u{}", self.dice.u8(..3)),
        }
    }

    fn some_app(&mut self) -> Option<ApplicationId> {
        let live = self.model.apps.iter().filter(|(_, app)| !app.is_killed);
        self.dice.choice(Vec::from_iter(live.map(|(&id, _)| id)))
    }

    /// Notes an answer. `is_due` is what the model says of it, if it can tell.
    fn judge(
        &mut self,
        what: impl std::fmt::Display,
        is_accepted: bool,
        is_due: Option<bool>,
    ) -> bool {
        let is_full = self.store.lock().is_full;
        self.story
            .push(format!("{what}: {is_accepted}{}", if is_full { ", while full" } else { "" }));
        // A change that changes nothing needs no commit, and the comparison shows if it was one.
        if !(is_full && is_due == Some(true)) {
            assert!(is_due.is_none_or(|it| it == is_accepted), "{:#?}", self.story);
        }
        is_accepted
    }

    fn edit_files(&mut self) {
        let mut keys = self.model.on_disk.clone();
        let name = self.pick(&NAMES[..3]);
        match if keys.is_empty() { 0 } else { self.dice.u8(..5) } {
            0 | 1 => {
                let mut names = Vec::from_iter(NAMES.into_iter().filter(|_| self.dice.u8(..4) > 0));
                names.extend(names.is_empty().then_some(name));
                keys.insert("queues".into(), names.join(","));
                let each = self.dice.usize(2..5) * 5;
                for (at, name) in names.iter().enumerate() {
                    let percent = if at == 0 { 100 - each * (names.len() - 1) } else { each };
                    keys.insert(format!("{name}.capacity"), percent.to_string());
                }
            }
            2 if keys.remove(&format!("{name}.queues")).is_none() => {
                keys.insert(format!("{name}.queues"), "x".into());
                keys.insert(format!("{name}.x.capacity"), "100".into());
            }
            3 => drop(keys.insert(format!("{name}.priority"), self.dice.u8(..3).to_string())),
            _ => self.model.has_labels[0] = self.dice.u8(..3) > 0,
        }
        keys.retain(|key, _| !key.starts_with("made.auto"));
        if self.dice.u8(..4) > 0 {
            keys.insert("made.auto-queue-creation-v2.enabled".into(), "true".into());
            keys.insert(
                "made.auto-queue-creation-v2.max-queues".into(),
                self.pick(&["1", "9"]).into(),
            );
        }
        let all = keys.iter().map(|(key, value)| (&**key, &**value));
        self.site
            .write("capacity-scheduler.xml", &crate::support::xml(PREFIX, &Vec::from_iter(all)));
        self.site.set(&[("yarn.node-labels.enabled", &self.model.has_labels[0].to_string())]);
        self.story.push(format!("files: {keys:?}, labels {}", self.model.has_labels[0]));
        self.model.on_disk = keys;
    }

    async fn restart(&mut self) {
        if self.dice.bool() {
            self.site.crash(&mut self.store).await;
        } else {
            self.site.stop().await;
            self.store.lock().is_full = false;
            self.site.start_on(&self.store).await;
        }
        self.story.push("restart".into());
        self.model.restart();
        self.client = self.site.ports.client("ana").await;
        assert_eq!(self.node.register(&self.site.ports).await.node_action(), NodeAction::Normal);
    }

    async fn change_queues(&mut self) {
        let keys = self.model.keys();
        let (names, set) =
            (list(&keys, "queues"), |key: String, value: i32| (key, value.to_string()));
        let (from, to) = (self.pick(&names), self.pick(&["a", "b", "e"]));
        let mut edits = match self.dice.u8(..4) {
            0 => Keys::from([set(format!("{from}.priority"), self.dice.i32(..).rem_euclid(3))]),
            1 => Keys::from([set(format!("{from}.capacity"), percent(&keys, from) + 1)]),
            _ if from == to || percent(&keys, from) <= 5 => return,
            _ => {
                let had = if names.contains(&to) { percent(&keys, to) } else { 0 };
                let shares = [(from, percent(&keys, from) - 5), (to, had + 5)];
                shares.map(|(name, percent)| set(format!("{name}.capacity"), percent)).into()
            }
        };
        let is_new = edits.len() == 2 && !names.contains(&to);
        edits.extend(is_new.then(|| ("queues".into(), format!("{},{to}", keys["queues"]))));
        let updates =
            Value::from_iter(edits.iter().map(|(key, value)| (format!("{PREFIX}{key}"), &**value)));
        let (status, _) = self
            .site
            .ports
            .rest("PUT", "/scheduler-conf", json!({"global-updates": updates}))
            .await;
        let is_valid = is_valid(&keys.clone().into_iter().chain(edits.clone()).collect());
        // A new queue can meet a draining one of another kind.
        if self.judge(format!("queues {edits:?}"), status == 200, (!is_new).then_some(is_valid)) {
            self.model.change_queues(edits);
        }
    }

    async fn refresh(&mut self) {
        let is_accepted =
            self.site.ports.administer::<()>("ana", "refreshQueues", &()).await.is_ok();
        let (old, new) = (self.model.keys(), &self.model.on_disk);
        let has_same_shape =
            old["queues"] == new["queues"] && leaves(&old).keys().eq(leaves(new).keys());
        if self.judge("refresh", is_accepted, has_same_shape.then_some(true)) {
            (self.model.in_force, self.model.changes) = (self.model.on_disk.clone(), Vec::new());
        }
    }

    async fn change_labels(&mut self) {
        let (label, ports) = (self.pick(&LABELS), self.site.ports);
        let is_known = self.model.labels.contains(label);
        match self.dice.u8(..3) {
            0 => {
                let (is_accepted, is_due) =
                    (ports.add_labels([label]).await.is_ok(), is_known || self.model.has_labels[1]);
                if self.judge(format!("add {label}"), is_accepted, Some(is_due)) {
                    self.model.labels.insert(label);
                }
            }
            1 if self.judge(
                format!("remove {label}"),
                ports.remove_labels([label]).await.is_ok(),
                Some(is_known),
            ) =>
            {
                self.model.labels.remove(label);
                self.model.node_label =
                    Some(self.model.node_label).filter(|it| *it != label).unwrap_or("");
            }
            2 if self.judge(
                format!("label {label}"),
                ports.label(["127.0.0.1"], label).await.is_ok(),
                Some(is_known),
            ) =>
            {
                self.model.node_label = label;
            }
            _ => {}
        }
    }

    async fn resize(&mut self) {
        let (kind, amount) = (self.dice.usize(..2), self.pick(&[2048, 4096, 1 << 40]));
        let size = Value::from_iter([(["memory", "vCores"][kind], amount)]);
        let route = format!("/nodes/{}/resource", self.node.id);
        let (status, _) = self.site.ports.rest("POST", &route, json!({"resource": size})).await;
        if self.judge(format!("resize {size}"), status == 200, Some(amount < 1 << 40)) {
            self.model.node_size[kind] = amount;
        }
    }

    /// Whether a queue takes applications, unless that depends on how many were created.
    fn takes(&self, queue: &str) -> Option<bool> {
        (!queue.starts_with("root.made.")).then(|| leaves(&self.model.keys()).contains_key(queue))
    }

    async fn submit(&mut self) {
        let (queue, label) = (self.some_queue(), self.pick(&["", "", "x"]));
        let submit = self.client.submit(|it| {
            (it.queue, it.unmanaged_am, it.node_label_expression) =
                (queue.clone(), true, Some(label.into()));
        });
        let (answer, model) = (submit.await, &self.model);
        let has_label = label.is_empty() || (model.has_labels[1] && model.labels.contains(label));
        let is_due = if has_label { self.takes(&queue) } else { Some(false) };
        self.judge(format!("submit to {queue} {label}"), answer.is_ok(), is_due);
        if let Ok(id) = answer {
            self.model.created.extend(queue.starts_with("root.made.").then(|| queue.clone()));
            self.model.apps.insert(
                id,
                App { admitted_to: queue.clone(), queue, priority: 0, is_killed: false },
            );
        }
    }

    async fn change_app(&mut self) {
        let Some(id) = self.some_app() else { return };
        let (queue, priority) = (self.some_queue(), self.dice.i32(0..5));
        let (name, body, is_due) = match self.dice.u8(..3) {
            0 => ("state", json!({"state": "KILLED"}), Some(true)),
            1 => ("priority", json!({"priority": priority}), Some(true)),
            _ if queue == self.model.apps[&id].queue => return,
            _ => ("queue", json!({"queue": queue}), self.takes(&queue)),
        };
        let (status, _) =
            self.site.ports.rest("PUT", &format!("/apps/{id}/{name}"), body.clone()).await;
        if self.judge(format!("{id} {body}"), status == 200, is_due) {
            let app = self.model.apps.get_mut(&id).unwrap();
            match name {
                "state" => app.is_killed = true,
                "priority" => app.priority = priority,
                _ => (app.admitted_to, app.queue) = (queue.clone(), queue),
            }
        }
    }

    /// Holds what clients are told, and what the engine goes by, against the model.
    async fn compare(&mut self) {
        let (model, engine, keys) = (&self.model, self.site.engine(), self.model.keys());
        let story = || format!("{:#?}\n{model:#?}", self.story);
        engine.settle().await.unwrap();
        let (cluster, conf) =
            (engine.snapshot().await.unwrap(), self.site.ports.get("/scheduler-conf").await);
        let shown = conf["property"].as_array().unwrap().iter().filter_map(|it| {
            Some((it["name"].as_str()?.strip_prefix(PREFIX)?.into(), it["value"].as_str()?.into()))
        });
        assert_eq!(Keys::from_iter(shown), keys, "{}", story());

        let (made, set): (Vec<_>, Vec<_>) =
            cluster.queues.iter().filter(|it| it.leaf).partition(|it| it.dynamic);
        let shares =
            set.iter().map(|it| (it.path.clone(), (it.share().fraction * 100.0).round() as i32));
        assert_eq!(BTreeMap::from_iter(shares), leaves(&keys), "{}", story());
        for queue in made {
            let is_allowed =
                queue.state == QueueState::Running && model.created.contains(&queue.path);
            assert!(
                is_allowed || queue.state == QueueState::Draining,
                "{}: {}",
                queue.path,
                story()
            );
        }

        let partitions =
            BTreeSet::from_iter(cluster.partitions[1..].iter().map(|it| it.label.as_str()));
        let [node] = &cluster.nodes[..] else { panic!("{}", story()) };
        let labelled = if model.has_labels[1] {
            (model.labels.clone(), model.node_label)
        } else {
            Default::default()
        };
        assert_eq!((partitions, node.label.as_str()), labelled, "{}", story());
        assert_eq!(
            [node.total.memory_mb(), node.total.vcores() as u64],
            model.node_size,
            "{}",
            story()
        );

        let told = self.client.apps().await.into_iter().map(|it| {
            let is_killed = it.yarn_application_state() == YarnApplicationState::Killed;
            (it.application_id, it.queue, it.priority.priority, is_killed)
        });
        let due =
            model.apps.iter().map(|(&id, it)| (id, it.queue.clone(), it.priority, it.is_killed));
        assert_eq!(BTreeSet::from_iter(told), BTreeSet::from_iter(due), "{}", story());
        let live = cluster
            .apps
            .iter()
            .filter(|it| it.ended_at.is_none())
            .map(|it| (&it.queue, it.priority));
        let due = model.apps.values().filter(|it| !it.is_killed).map(|it| (&it.queue, it.priority));
        let [mut live, mut due] = [Vec::from_iter(live), Vec::from_iter(due)];
        [&mut live, &mut due].into_iter().for_each(|it| it.sort());
        assert_eq!(live, due, "{}", story());
    }

    async fn step(&mut self) {
        self.store.lock().is_full = self.dice.u8(..5) == 0;
        match self.dice.u8(..20) {
            0..3 => self.edit_files(),
            3..6 => self.restart().await,
            6..9 => self.change_queues().await,
            9 => self.refresh().await,
            10..13 => self.change_labels().await,
            13 => self.resize().await,
            14..17 => self.submit().await,
            _ => self.change_app().await,
        }
        self.compare().await;
    }
}

#[tokio::test]
async fn the_server_always_starts_and_agrees_with_the_model() {
    let seeds = std::env::var("HEDDLE_SEEDS").map_or(12, |it| it.parse().unwrap());
    let mut site = Site::new(&[MUTABLE, ("yarn.cluster.max-application-priority", "9")]);
    let mut node = NodeManager::new("127.0.0.1").await;
    for seed in 0..seeds {
        let store = MemoryStore::default();
        let first = [("queues", "a"), ("a.capacity", "100")];
        site.write("capacity-scheduler.xml", &crate::support::xml(PREFIX, &first));
        site.start_on(&store).await;
        let client = site.ports.client("ana").await;
        let model = Model { has_labels: [true; 2], node_size: [8192, 8], ..Model::default() };
        let (dice, story) = (Rng::with_seed(seed), vec![format!("seed {seed}")]);
        let mut run = Run { site: &mut site, node: &mut node, client, store, dice, model, story };
        run.edit_files();
        run.restart().await;
        for _ in 0..STEPS {
            run.step().await;
        }
        site.stop().await;
    }
}
