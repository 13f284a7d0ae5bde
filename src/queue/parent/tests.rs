use super::*;
use crate::config::Blocked;
use crate::model::Calculator;
use crate::queue::fixture::{gib, tree};
use crate::queue::ids::DEFAULT;
use crate::queue::tree::Tree;

const POOL: Pool = Pool::own(DEFAULT);

/// The parents of a tree of 16 GiB whose leaves all ask.
fn asking(toml: &str) -> (Tree, Parents) {
    let tree = tree(toml, 16);
    let mut parents = Parents::new(tree.root(), Arithmetic::new(Calculator::Memory, 2, gib(1), 1));
    for id in tree.subtree(tree.root()) {
        parents.allot(id, &tree[id]);
        if tree[id].is_leaf {
            parents.list(id, POOL, &Standing::Asking);
        }
    }
    (tree, parents)
}

fn next<'t>(tree: &'t Tree, parents: &mut Parents, blocked: Blocked) -> Option<&'t str> {
    parents.next(POOL, blocked).map(|offer| tree[offer.leaf].name())
}

#[test]
fn each_parent_serves_the_child_that_uses_least_of_its_guarantee() {
    let (tree, mut parents) = asking("queues.a = {}\nqueues.p.queues = { x.weight = 3, y = {} }");
    let mut order = String::new();
    for _ in 0..10 {
        let leaf = parents.next(POOL, Blocked::IsPassed).unwrap().leaf;
        order += tree[leaf].name();
        parents.book(leaf, DEFAULT, Booking::Used, &gib(1));
        parents.list(leaf, POOL, &Standing::Asking);
    }
    assert_eq!(order, "axayaxaxax");
}

#[test]
fn an_ask_beyond_its_guarantee_goes_after_one_within() {
    let (tree, mut parents) = asking("queues.p.queues.x = {}\nqueues.z = {}");
    let [x, z] = ["x", "z"].map(|name| tree.find_leaf(name).unwrap());
    parents.book(z, DEFAULT, Booking::Used, &gib(7));
    parents.list(z, POOL, &Standing::AskingFor(gib(1)));
    assert_eq!(next(&tree, &mut parents, Blocked::IsPassed), Some("x"));
    parents.list(x, POOL, &Standing::AskingFor(gib(9)));
    assert_eq!(next(&tree, &mut parents, Blocked::IsPassed), Some("z"));
}

#[test]
fn a_blocked_leaf_keeps_its_headroom_from_its_cousins_until_it_is_put_back() {
    let (tree, mut parents) = asking("queues.p.queues.x.max-percent = 25\nqueues.z = {}");
    let headroom = |parents: &mut Parents| {
        let offer = parents.next(POOL, Blocked::KeepsHeadroom).unwrap();
        (offer.leaf, parents.limit(&offer, DEFAULT).unwrap().headroom)
    };
    let (x, own) = headroom(&mut parents);
    assert_eq!((tree[x].name(), own), ("x", gib(4)));
    parents.pass_over(x, POOL, own);
    let (z, rest) = headroom(&mut parents);
    assert_eq!((tree[z].name(), rest), ("z", gib(12)));
    parents.pass_over(z, POOL, rest);
    assert_eq!(next(&tree, &mut parents, Blocked::KeepsHeadroom), None);
    parents.put_back(POOL);
    assert_eq!(headroom(&mut parents), (x, own));
}

#[test]
fn a_hold_counts_against_a_maximum_and_not_for_the_order() {
    let (tree, mut parents) = asking("queues.a.max-percent = 50\nqueues.b = {}");
    let a = tree.find_leaf("a").unwrap();
    parents.book(a, DEFAULT, Booking::Held, &gib(3));
    parents.list(a, POOL, &Standing::Asking);
    let caps = Vec::from_iter(parents.caps(a, POOL).map(|(queue, room)| (queue, room.memory())));
    assert_eq!(caps, [(a, gib(5).memory())]);
    assert_eq!(next(&tree, &mut parents, Blocked::IsPassed), Some("a"));
}
