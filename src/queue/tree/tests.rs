use std::time::Duration;

use super::*;
use crate::config::Settings;
use crate::model::Time;
use crate::queue::fixture::{gib, tree};

const CREATING: &str = "[queues.pool]\ncreates-queues = true\nmax-created-queues = 100000";

fn guarantee(tree: &Tree, path: &str) -> i64 {
    tree[tree.find(path).unwrap().unwrap()].allotments[0].guarantee.memory()
}

#[test]
fn weights_divide_a_parent_and_maximums_cap_its_children() {
    let toml = "queues.a.weight = 3\nqueues.b = { max-percent = 50, queues = { x = {}, y = {} } }";
    let tree = tree(toml, 16);
    assert_eq!(
        ["a", "b", "x"].map(|it| guarantee(&tree, it)),
        [12, 4, 2].map(|it| gib(it).memory())
    );
    assert_eq!(tree[tree.find_leaf("y").unwrap()].allotments[0].maximum, gib(8));
}

#[test]
fn many_created_queues_cost_few_divisions_and_stay_near_their_share() {
    let (mut tree, mut allotted) = (tree(CREATING, 1000), 0);
    for count in 1..=4000 {
        tree.create_leaf(&format!("root.pool.q{count}"), Time::START).unwrap();
        allotted += tree.take_changes().allotted.len();
        let (own, exact) = (guarantee(&tree, &format!("q{count}")), gib(1000).memory() / count);
        assert!((own - exact).abs() <= exact / 15, "{own} in place of {exact} for {count}");
    }
    assert!(allotted < 100 * 4000, "{allotted} allotments");
    tree.divide_drifted();
    assert_eq!(guarantee(&tree, "q1"), gib(1000).memory() / 4000);
}

#[test]
fn a_created_queue_goes_once_two_sweeps_have_found_it_empty() {
    let mut tree = tree(CREATING, 8);
    let [idle, busy] = ["root.pool.idle", "root.pool.busy"].map(|path| {
        let (_, leaf) = tree.create_leaf(path, Time::START).unwrap();
        tree.occupy(leaf, Time::START);
        leaf
    });
    tree.vacate(idle);
    let mut now = Time::START;
    while tree.get(idle).is_some() {
        now = tree.next_upkeep(now);
        tree.keep_up(now);
    }
    assert_eq!(Some(now - Time::START), tree.plan.upkeep.expiry.map(|it: Duration| 2 * it));
    assert_eq!(tree[busy].allotments[0].guarantee, gib(8));
}

#[test]
fn settings_that_would_evict_an_application_fail_the_check_and_change_nothing() {
    let mut tree = tree("queues.a = {}\nqueues.b = {}", 8);
    let next = Settings::from_toml("queues.a = {}").unwrap().plan().unwrap();
    assert!(tree.check(&next, |_| 0).is_ok());
    tree.occupy(tree.find_leaf("b").unwrap(), Time::START);
    assert!(tree.check(&next, |_| 1).unwrap_err().to_string().contains("cannot be removed"));
    assert_eq!(guarantee(&tree, "a"), gib(4).memory());
}
