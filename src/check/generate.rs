//! Random clusters, and random things to do in them.

use fastrand::Rng;

use super::fault::Targets;
use super::queue_setup::QueueSetup;

const LEAVES: [&str; 3] = ["a", "x", "y"];
const USERS: [&str; 3] = ["ana", "ben", "cy"];

/// The seed picks the features as well as the figures, so that each is also met alone.
pub(super) struct Generator {
    dice: Rng,
    queues: QueueSetup,
    gangs: bool,
    places: bool,
    priorities: bool,
    /// Whether the first application takes all it can before the others ask.
    crowded: bool,
    nodes: usize,
    apps: usize,
}

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        let mut dice = Rng::with_seed(seed);
        let [gangs, places, priorities, crowded] =
            [65, 35, 50, 65].map(|percent| dice.u8(..100) < percent);
        let queues = QueueSetup::draw(&mut dice);
        Self { dice, queues, gangs, places, priorities, crowded, nodes: 0, apps: 0 }
    }

    /// With every feature on.
    pub(super) fn rich(seed: u64) -> Self {
        let drawn = Self::new(seed);
        Self { queues: drawn.queues.rich(), gangs: true, places: true, priorities: true, ..drawn }
    }

    /// The settings, the first nodes, and the first applications with their asks.
    pub(super) fn opening(&mut self) -> Vec<String> {
        let mut lines = self.settings();
        lines.extend(
            self.dice.bool().then(|| format!("placement {}", self.pick(&["spread", "pack"]))),
        );
        lines.extend(self.places.then(|| "heartbeat 1s".into()));
        let labels = self.queues.has_labels();
        lines.extend(labels.then(|| format!("label ssd exclusive={}", self.dice.bool())));
        lines.extend(self.queues.preempts().then(|| "ask-again".into()));
        lines.extend((0..self.dice.usize(2..=4)).map(|_| self.node()));
        lines.extend((0..self.dice.usize(2..=3)).map(|_| self.submission()));
        if self.crowded {
            let units = self.pick(&[1, 2, 2]);
            let (memory, count) = (units * 1024, 16 / units);
            lines.push("rest".into());
            lines.push(format!("ask app1 memory={memory} vcores={units} count={count}"));
            lines.extend((2..=self.apps).map(|app| self.ask(&format!("app{app}"), "n1")));
        }
        lines
    }

    pub(super) fn length(&mut self) -> usize {
        self.dice.usize(6..=20)
    }

    /// Settings that differ in their figures from one call to the next.
    pub(super) fn settings(&mut self) -> Vec<String> {
        self.queues.lines(&mut self.dice)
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
            0..7 | 19..23 => format!("finish {app}"),
            23..26 => format!("cancel {app}"),
            26..30 if self.queues.has_labels() => {
                format!("relabel {node}{}", self.option(true, &[" ssd"]))
            }
            30..33 if self.places => format!("blacklist {app} host={node}"),
            33..35 => format!("decommission {node} timeout=10s"),
            35..39 => "advance 4s".into(),
            39..56 => format!("complete {app} count={}", self.dice.u8(1..=4)),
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
        line += self.option(self.queues.has_gpus(), &[" yarn.io/gpu=1", " yarn.io/gpu=2"]);
        line + self.option(self.queues.has_labels() && self.nodes > 1, &[" label=ssd"])
    }

    fn submission(&mut self) -> String {
        self.apps += 1;
        let queue = match self.queues.creates_queues() && self.dice.u8(..3) == 0 {
            true => format!("root.pool.{}", self.pick(&["t1", "t2", "team.t3"])),
            false => self.pick(&LEAVES).into(),
        };
        let user = self.pick(&USERS);
        let line = format!("submit app{} queue={queue} user={user}", self.apps);
        let line = line + self.option(self.priorities, &[" priority=1", " priority=2"]);
        line + self.pick(&["", "", " master=false", " master=false", " keep-containers=true"])
    }

    fn ask(&mut self, app: &str, node: &str) -> String {
        let units = self.pick(&[1, 1, 2, 3]);
        let mut line = format!("ask {app} memory={} vcores={units}", units * 1024);
        line += self.option(
            self.queues.has_gpus(),
            &[" yarn.io/gpu=1", " yarn.io/gpu=0.6", " yarn.io/gpu=0.3"],
        );
        line += self.option(self.priorities, &[" priority=2"]);
        let (host, strict) = (format!(" host={node}"), format!(" host={node} relax=false"));
        if self.gangs && self.dice.bool() {
            line += self.place(&[&host, &strict, " rack=/r0 relax=false", " rack=/r1 relax=false"]);
            return format!("{line} count={} gang=true", self.dice.u8(2..=4));
        }
        let places = [
            &host,
            &strict,
            " rack=/r1",
            " tags=db anti-affinity=db",
            " tags=db cardinality=db:0..1 scope=rack",
        ];
        format!("{line}{} count={}", self.place(&places), self.dice.u8(1..=8))
    }

    /// One of `places`, a label or nothing. An ask cannot have both a place and a label.
    fn place<'p>(&mut self, places: &[&'p str]) -> &'p str {
        match self.option(self.places, places) {
            "" => self.option(self.queues.has_labels(), &[" label=ssd", " label=*ssd*"]),
            place => place,
        }
    }

    /// Half of the time one of `options`, if the feature is on.
    fn option<'o>(&mut self, on: bool, options: &[&'o str]) -> &'o str {
        if on && self.dice.bool() { self.pick(options) } else { "" }
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.dice.usize(..options.len())]
    }
}
