//! Random clusters, and random things to do in them.

use fastrand::Rng;

use super::fault::Targets;

const LEAVES: [&str; 3] = ["a", "x", "y"];
const USERS: [&str; 3] = ["ana", "ben", "cy"];

/// The seed picks the features as well as the figures, so that each is also met alone.
pub(super) struct Generator {
    dice: Rng,
    hadoop: bool,
    gpus: bool,
    labels: bool,
    gangs: bool,
    places: bool,
    preemption: bool,
    created_queues: bool,
    nodes: usize,
    apps: usize,
}

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        let mut dice = Rng::with_seed(seed);
        let [hadoop, gpus, labels, gangs, places, preemption, created_queues] =
            [2, 3, 3, 2, 3, 2, 3].map(|odds| dice.u8(..odds) == 0);
        Self {
            dice,
            hadoop,
            gpus,
            labels,
            gangs,
            places,
            preemption,
            created_queues,
            nodes: 0,
            apps: 0,
        }
    }

    /// With every feature on.
    pub(super) fn rich(seed: u64) -> Self {
        Self {
            gpus: true,
            labels: true,
            gangs: true,
            places: true,
            preemption: true,
            created_queues: true,
            ..Self::new(seed)
        }
    }

    /// The settings, the first nodes and the first applications.
    pub(super) fn opening(&mut self) -> Vec<String> {
        let mut lines = self.settings();
        lines.extend(
            self.dice.bool().then(|| format!("placement {}", self.pick(&["spread", "pack"]))),
        );
        lines.extend(self.places.then(|| "heartbeat 1s".into()));
        lines.extend(self.labels.then(|| format!("label ssd exclusive={}", self.dice.bool())));
        lines.extend((0..self.dice.usize(2..=4)).map(|_| self.node()));
        lines.extend((0..2).map(|_| self.submission()));
        lines
    }

    pub(super) fn length(&mut self) -> usize {
        self.dice.usize(8..=24)
    }

    /// Settings that differ in their figures from one call to the next.
    pub(super) fn settings(&mut self) -> Vec<String> {
        let (weight, maximum) = (self.dice.u8(1..=4), self.pick(&[50, 75, 100, 100]));
        let (factor, share, order) =
            (self.pick(&[0.5, 1.0, 4.0, 4.0]), self.pick(&[25, 100]), self.pick(&["fifo", "fair"]));
        let (parallel, masters) = (self.pick(&[2, 100, 100]), self.pick(&[20, 100, 100]));
        if !self.hadoop {
            let leaf = format!(
                "{{ order = \"{order}\", minimum-user-percent = {share}, max-parallel-apps = {parallel}, master-percent = {masters} }}"
            );
            let mut keys = vec![
                format!("queues.a = {{ weight = {weight}, max-percent = {maximum} }}"),
                format!(
                    "queues.p.queues = {{ x = {leaf}, y = {{ user-limit-factor = {factor:?} }} }}"
                ),
            ];
            keys.extend(self.created_queues.then(|| "queues.pool.creates-queues = true".into()));
            keys.extend(
                self.preemption
                    .then(|| "preemption = { pace-percent = 50, within-queues = {} }".into()),
            );
            return vec![format!("toml {}", keys.join(" ; "))];
        }
        let mut keys = vec![
            format!("root.queues = a,p{}", if self.created_queues { ",pool" } else { "" }),
            format!("root.a.capacity = {weight}w"),
            format!("root.a.maximum-capacity = {maximum}"),
            "root.p.capacity = 2w".into(),
            "root.p.queues = x,y".into(),
            "root.p.x.capacity = 50".into(),
            "root.p.y.capacity = 50".into(),
            format!("root.p.x.ordering-policy = {order}"),
            format!("root.p.x.minimum-user-limit-percent = {share}"),
            format!("root.p.x.max-parallel-apps = {parallel}"),
            format!("root.p.y.user-limit-factor = {factor}"),
            "user-limit-factor = -1".into(),
            format!("maximum-am-resource-percent = {}", f64::from(masters) / 100.0),
            "yarn.cluster.max-application-priority = 3".into(),
        ];
        let mut add = |wanted: bool, more: &[&str]| {
            keys.extend(more.iter().filter(|_| wanted).map(ToString::to_string))
        };
        add(
            self.gpus || self.gangs,
            &[
                "resource-calculator = org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
            ],
        );
        add(self.gpus, &["yarn.resource-types = yarn.io/gpu"]);
        add(
            self.labels,
            &[
                "yarn.node-labels.enabled = true",
                "root.accessible-node-labels.ssd.capacity = 100",
                "root.a.accessible-node-labels.ssd.capacity = 1w",
                "root.p.accessible-node-labels.ssd.capacity = 1w",
                "root.p.x.accessible-node-labels.ssd.capacity = 100",
            ],
        );
        add(
            self.created_queues,
            &["root.pool.capacity = 1w", "root.pool.auto-queue-creation-v2.enabled = true"],
        );
        add(
            self.preemption,
            &[
                "yarn.resourcemanager.monitor.capacity.preemption.intra-queue-preemption.enabled = true",
            ],
        );
        let policies = [
            (self.preemption, "monitor.capacity.ProportionalCapacityPreemptionPolicy"),
            (self.created_queues, "scheduler.capacity.AutoCreatedQueueDeletionPolicy"),
        ];
        let policies = policies
            .iter()
            .filter(|(on, _)| *on)
            .map(|(_, class)| format!("org.apache.hadoop.yarn.server.resourcemanager.{class}"));
        let policies = Vec::from_iter(policies).join(",");
        add(
            !policies.is_empty(),
            &[
                "yarn.resourcemanager.scheduler.monitor.enable = true",
                &format!("yarn.resourcemanager.scheduler.monitor.policies = {policies}"),
            ],
        );
        keys.into_iter().map(|key| format!("set {key}")).collect()
    }

    /// What the cluster's users do next. It keeps the numbers of nodes and applications small.
    pub(super) fn action(&mut self, targets: &Targets) -> String {
        if targets.nodes.len() < 2 {
            return self.node();
        }
        if targets.apps.len() < 2 {
            return self.submission();
        }
        let (app, node) =
            (self.pick(&Vec::from_iter(&targets.apps)), self.pick(&Vec::from_iter(&targets.nodes)));
        match self.dice.u8(..100) {
            0..15 if targets.apps.len() < 8 => self.submission(),
            15..19 if targets.nodes.len() < 6 => self.node(),
            0..7 | 19..24 => format!("finish {app}"),
            24..30 => format!("cancel {app}"),
            30..33 if self.places => format!("blacklist {app} host={node}"),
            33..35 => format!("decommission {node} timeout=10s"),
            35..39 => "advance 4s".into(),
            39..60 => format!("complete {app} count={}", self.dice.u8(1..=4)),
            _ => self.ask(app, node),
        }
    }

    fn node(&mut self) -> String {
        self.nodes += 1;
        let units = self.pick(&[3, 4, 5, 8]);
        let mut line = format!(
            "node n{} memory={} vcores={units} rack=/r{}",
            self.nodes,
            units * 1024,
            self.nodes % 2
        );
        line += self.option(self.gpus, &[" yarn.io/gpu=1", " yarn.io/gpu=2"]);
        line + self.option(self.labels && self.nodes > 1, &[" label=ssd"])
    }

    fn submission(&mut self) -> String {
        self.apps += 1;
        let queue = match self.created_queues && self.dice.u8(..3) == 0 {
            true => format!("root.pool.{}", self.pick(&["t1", "t2", "team.t3"])),
            false => self.pick(&LEAVES).into(),
        };
        let user = self.pick(&USERS);
        let line = format!("submit app{} queue={queue} user={user}", self.apps);
        line + self.option(
            true,
            &[" master=false", " master=false", " keep-containers=true", " priority=2"],
        )
    }

    fn ask(&mut self, app: &str, node: &str) -> String {
        let units = self.pick(&[1, 1, 2, 3]);
        let mut line = format!("ask {app} memory={} vcores={units}", units * 1024);
        line += self.option(self.gpus, &[" yarn.io/gpu=1", " yarn.io/gpu=0.6", " yarn.io/gpu=0.3"]);
        if self.gangs && self.dice.u8(..3) == 0 {
            return format!("{line} count={} gang=true", self.dice.u8(2..=4));
        }
        let (host, strict) = (format!(" host={node}"), format!(" host={node} relax=false"));
        let places = [
            &host,
            &strict,
            " rack=/r1",
            " tags=db anti-affinity=db",
            " tags=db cardinality=db:0..1 scope=rack",
        ];
        line += match self.option(self.places, &places) {
            "" => self.option(self.labels, &[" label=ssd", " label=*ssd*"]),
            place => place,
        };
        format!("{line} count={}", self.dice.u8(1..=8))
    }

    /// Half of the time one of `options`, if the feature is on.
    fn option<'o>(&mut self, on: bool, options: &[&'o str]) -> &'o str {
        if on && self.dice.bool() { self.pick(options) } else { "" }
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.dice.usize(..options.len())]
    }
}
