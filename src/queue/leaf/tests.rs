use super::*;
use crate::config::Identity;
use crate::ledger::AskKey;
use crate::model::{AppId, Calculator};
use crate::queue::fixture::{demand, gib, id, tree};
use crate::queue::ids::DEFAULT;
use crate::queue::tree::Tree;

const POOL: Pool = Pool::own(DEFAULT);

/// The only leaf of a cluster of 16 GiB.
struct Alone {
    tree: Tree,
    leaf: Leaf,
    made: u64,
}

impl Alone {
    fn new(settings: &str) -> Self {
        let tree = tree(&format!("[queues.q]\n{settings}"), 16);
        let arithmetic = Arithmetic::new(Calculator::Dominant, 2, Vector::ZERO, 1);
        let (mut leaf, queue) =
            (Leaf::new(arithmetic, Policies::NATIVE), &tree[tree.find_leaf("q").unwrap()]);
        leaf.allot(&queue.rules, &queue.allotments, tree.cluster());
        Self { tree, leaf, made: 0 }
    }

    fn submit(&mut self, user: &str, priority: i32, master: Option<i64>) -> AppSlot {
        self.made += 1;
        let app = App::new(AppId(self.made), Identity::new(user), None, priority);
        let slot = self.leaf.add_app(app, &self.tree[self.tree.find_leaf("q").unwrap()].rules);
        let master = master.map(|size| (DEFAULT, gib(size)));
        self.leaf.begin_attempt(slot, Attempt { master, ..Attempt::default() }, Time::START);
        self.leaf.set_stage(slot, if master.is_some() { Stage::Waiting } else { Stage::Active });
        self.leaf.activate();
        slot
    }

    fn ask(&mut self, app: AppSlot, size: i64, count: i64) -> AskSlot {
        self.made += 1;
        let ask =
            Ask::new(id(self.made), app, AskKey(self.made), demand(size, false), None, false, None);
        let slot = self.leaf.add_ask(ask);
        self.leaf.want(slot, count, Time::START, 0);
        self.leaf.set_bids(slot, [(POOL, ShapeId(size as u64))], false);
        slot
    }

    /// Grants the next ask whose user is within the limit, and returns that user.
    fn grant(&mut self) -> Option<&str> {
        self.leaf.readmit(POOL);
        let mut entry = self.leaf.first(POOL)?;
        while !self.leaf.admits(entry.user, POOL) {
            entry = self.leaf.first(POOL)?;
        }
        self.leaf.issue(entry.ask, self.leaf.ask(entry.ask).members(), DEFAULT, 0);
        Some(self.leaf.users()[entry.user].name())
    }
}

#[test]
fn a_search_finds_what_a_plain_scan_finds() {
    for seed in 0..40 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let mut alone = Alone::new(if seed % 2 == 0 { "" } else { "order = \"fair\"" });
        let apps = Vec::from_iter(
            (0..8).map(|n| alone.submit(["ana", "ben", "cy"][n % 3], dice.i32(0..3), None)),
        );
        for _ in 0..200 {
            match dice.u8(..4) {
                0 => _ = alone.grant(),
                1 => alone.leaf.set_priority(apps[dice.usize(..8)], dice.i32(0..3)),
                _ => _ = alone.ask(apps[dice.usize(..8)], dice.i64(1..20), dice.i64(1..3)),
            }
            let (leaf, room) = (&alone.leaf, gib(dice.i64(1..8)));
            let pending = leaf.asks().filter(|(_, ask)| ask.outstanding() > 0);
            let mut listed = Vec::from_iter(pending.map(|(slot, _)| leaf.entry(slot)));
            listed.sort_by_key(|entry| entry.position);
            let after = listed.get(dice.usize(..=listed.len())).map(|entry| entry.position);
            let scanned =
                listed.iter().find(|it| Some(it.position) > after && leaf.ask(it.ask).size <= room);
            assert_eq!(leaf.search(POOL, after, |_, bulk| bulk.whole <= room).as_ref(), scanned);
            assert_eq!(leaf.first(POOL).as_ref(), listed.first());
        }
    }
}

#[test]
fn users_who_are_over_the_limit_return_as_it_catches_up() {
    let mut alone = Alone::new("minimum-user-percent = 25");
    for user in ["ana", "ben"] {
        let app = alone.submit(user, 0, None);
        alone.ask(app, 1, 100);
    }
    let order = String::from_iter((0..16).map(|_| alone.grant().unwrap().chars().next().unwrap()));
    assert_eq!(&order[..10], "aaaaabbbbb");
    assert_eq!(order.matches('a').count(), 8);
}

#[test]
fn a_master_that_does_not_fit_is_skipped_and_starts_when_it_does() {
    let mut alone = Alone::new("master-percent = 25");
    let apps = [2, 3, 2, 1].map(|size| alone.submit("ana", 0, Some(size)));
    let active = |leaf: &Leaf| apps.map(|app| leaf.app(app).stage == Stage::Active);
    assert_eq!(active(&alone.leaf), [true, false, true, false]);
    for ended in [0, 2] {
        alone.leaf.set_stage(apps[ended], Stage::Idle);
    }
    alone.leaf.activate();
    assert_eq!(active(&alone.leaf), [false, true, false, true]);
}

#[test]
fn an_application_moves_with_its_charges_and_its_closed_asks() {
    let (mut from, mut to) = (Alone::new(""), Alone::new(""));
    let app = from.submit("ana", 0, None);
    let ask = from.ask(app, 3, 1);
    from.grant();
    from.leaf.set_bids(ask, [], false);
    from.leaf.close(ask);
    let rules = &to.tree[to.tree.find_leaf("q").unwrap()].rules;
    let (app, asks) = to.leaf.move_in(from.leaf.move_out(app), rules);
    assert_eq!((from.leaf.users().iter().count(), from.leaf.asks().count()), (0, 0));
    assert_eq!(to.leaf.users()[to.leaf.app(app).user].charged(DEFAULT), &gib(3));
    to.leaf.book(asks[0], DEFAULT, &gib(-3), -1);
    assert_eq!(to.leaf.remove_ask_if_spent(asks[0]), Some(app));
}
