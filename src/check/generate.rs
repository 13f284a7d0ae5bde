//! Random clusters, and random things to do in them.

use fastrand::Rng;

use super::fault::Targets;
use super::queue_setup::QueueSetup;

const LEAVES: [&str; 3] = ["a", "x", "y"];
const LIMITS: [&str; 4] =
    [" time-limit=10s", " time-limit=1m", " time-limit=20m", " time-limit=3h"];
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
    /// Whether gangs have roles, extras and topologies.
    formations: bool,
    time_limits: bool,
    /// Whether work is protected, for good or for a time.
    protection: bool,
    resizes: bool,
    nodes: usize,
    apps: usize,
}

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        let mut dice = Rng::with_seed(seed);
        let [gangs, places, priorities, crowded] =
            [65, 35, 50, 65].map(|percent| dice.u8(..100) < percent);
        let queues = QueueSetup::draw(&mut dice);
        let [formations, time_limits, protection, resizes] =
            [45, 35, 25, 25].map(|percent| dice.u8(..100) < percent);
        Self {
            dice,
            queues,
            gangs: gangs || formations,
            places,
            priorities,
            crowded,
            formations,
            time_limits,
            protection,
            resizes,
            nodes: 0,
            apps: 0,
        }
    }

    /// With every feature on.
    pub(super) fn rich(seed: u64) -> Self {
        let drawn = Self::new(seed);
        Self {
            queues: drawn.queues.rich(),
            gangs: true,
            places: true,
            priorities: true,
            formations: true,
            time_limits: true,
            protection: true,
            resizes: true,
            ..drawn
        }
    }

    /// The settings, the first nodes, and the first applications with their asks.
    pub(super) fn opening(&mut self) -> Vec<String> {
        let mut lines = self.settings();
        lines.extend(self.dice.bool().then(|| {
            format!("placement {}", self.pick(&["spread", "pack", "least-fragmentation"]))
        }));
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
            let (least, limit) = (
                self.option(self.formations, &["1..", "2.."]),
                self.option(self.time_limits, &LIMITS),
            );
            // With limits, some room stays free for a gang to hold.
            let count = if limit.is_empty() { count } else { count / 2 };
            lines.push(format!(
                "ask app1 memory={memory} vcores={units} count={least}{count}{limit}"
            ));
            if !limit.is_empty() {
                let (members, short) = (self.dice.u8(3..=7), self.pick(&LIMITS));
                lines.push(format!("ask app2 memory=2048 vcores=2 count={members} gang=true"));
                lines.extend(["rest".into(), format!("ask app2 count=2{short}"), "rest".into()]);
            }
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
            _ if self.resizes && self.dice.u8(..4) == 0 => self.resize(),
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
            56..61 if self.formations => format!("replace {app}"),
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
        if self.formations {
            line += self.pick(&[
                "",
                " attributes=block=b0",
                " attributes=block=b0",
                " attributes=block=b1",
            ]);
        }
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
        let line = line
            + self.option(
                self.protection && self.apps.is_multiple_of(2),
                &[" preemptable=false", " least-run=30s"],
            );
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
        line += self
            .option(self.protection, &[" preemptable=false", " least-run=30s", " least-run=1h"]);
        if self.time_limits && self.dice.u8(..5) > 0 {
            line += self.pick(&LIMITS);
        }
        let (host, strict) = (format!(" host={node}"), format!(" host={node} relax=false"));
        if self.gangs && self.dice.bool() {
            line += self.place(&[&host, &strict, " rack=/r0 relax=false", " rack=/r1 relax=false"]);
            return match self.formations && self.dice.u8(..4) > 0 {
                true => line + &self.formation(),
                false => format!("{line} count={} gang=true", self.dice.u8(2..=4)),
            };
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

    /// The first two applications are the likeliest to have a container.
    fn resize(&mut self) -> String {
        let (app, units) = (self.pick(&[1, 1, 2, self.apps]), self.dice.u32(1..=4));
        let gpus = self.option(
            self.queues.has_gpus(),
            &[" yarn.io/gpu=0", " yarn.io/gpu=0.3", " yarn.io/gpu=1"],
        );
        format!("resize-container app{app} memory={} vcores={units}{gpus}", units * 1024)
    }

    fn formation(&mut self) -> String {
        let (least, more) = (self.dice.u8(1..=3), self.pick(&[0, 0, 1, 4]));
        let (members, units) = (format!("{least}..{}", least + more), self.pick(&[1, 2, 3]));
        let other = format!("chief-memory={} chief-vcores={units}", units * 1024);
        let mut options = match self.dice.u8(..4) {
            0 => format!(" roles=chief:1,worker:{members} {other}"),
            1 => format!(" roles=worker:{members},chief:0..2 {other} chief-per-node=1"),
            _ => format!(" count={members} gang=true"),
        };
        options += self.option(
            true,
            &[" within=rack", " within=rack", " within=block", " prefer-within=rack"],
        );
        options += self.option(true, &[" per-node=1", " per-node=2", " tags=db"]);
        options + self.option(true, &[" repair-within=30s"])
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
