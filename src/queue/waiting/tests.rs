use std::cell::Cell;

use super::*;
use crate::model::{AppId, Name};
use crate::queue::fixture::{id, node};

#[test]
fn any_blocker_finds_an_ask_and_waking_takes_it_from_all() {
    let (mut waiting, host) = (Waiting::default(), Blocker::Host(node(3)));
    let [early, late] = [1, 2].map(|number| (id(number), Pool::own(0)));
    waiting.file(late, Position::nth(2), vec![host, Blocker::Delay(Time(5))]);
    waiting.file(early, Position::nth(1), vec![host, Blocker::Delay(Time(9))]);
    assert_eq!(Vec::from_iter(waiting.behind(host)), [early, late]);
    assert_eq!(waiting.next_deadline(), Some(Time(5)));
    waiting.unfile(late);
    assert_eq!(waiting.next_deadline(), Some(Time(9)));
    waiting.file(early, Position::nth(1), vec![Blocker::Cluster]);
    assert_eq!((waiting.next_deadline(), waiting.behind(host).count()), (None, 0));
    assert!(!waiting.is_delayed(early) && !waiting.is_empty());
}

#[test]
fn the_oldest_application_that_no_limit_holds_is_next_and_a_backlog_is_not_read() {
    let (mut parallel, leaf, reads) = (Parallel::default(), id(1), Cell::new(0));
    let users: [Name; 2] = ["ana".into(), "ben".into()];
    let limits = |user: &Name| [(Limit::User(user.clone()), 1), (Limit::Queue(leaf), 2)];
    let reached = |parallel: &Parallel, _, user: &Name, _: &Limit| {
        reads.set(reads.get() + 1);
        limits(user)
            .into_iter()
            .find(|(limit, most)| parallel.running(limit) >= *most)
            .map(|it| it.0)
    };
    let count = |parallel: &mut Parallel, user, runs| {
        limits(user).into_iter().for_each(|(limit, _)| parallel.count(limit, runs));
    };
    users.iter().for_each(|user| count(&mut parallel, user, true));
    for app in 0..10_000 {
        parallel.add(leaf, &users[app as usize / 5000], AppId(app), Limit::Queue(leaf));
    }
    assert_eq!(parallel.next(reached), None);
    count(&mut parallel, &users[1], false);
    assert_eq!(parallel.next(reached), Some(AppId(5000)));
    parallel.remove(leaf, &users[1], AppId(5000));
    count(&mut parallel, &users[1], true);
    count(&mut parallel, &users[0], false);
    assert_eq!(parallel.next(reached), Some(AppId(0)));
    assert!(reads.get() < 10, "{} reads", reads.get());
}
