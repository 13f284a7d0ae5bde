use heddle::{Allocate, Ask, Departure, Engine, Error, Queue, Settings};

use crate::support::*;

#[test]
fn two_gangs_that_each_fit_alone_never_hold_half_each() {
    for seed in 0..100 {
        let settings = Settings::new().queue(Queue::new("a")).queue(Queue::new("b")).schedulers(2);
        let engine = Engine::builder().settings(settings).seed(seed).simulate().unwrap();
        // There is room for both in all, but only for six of the eight members.
        add_nodes(&engine, 6, "cpu=3");
        let apps = ["a", "b"].map(|queue| app(&engine, queue, "ana"));
        let gang = || Ask::new(size("cpu=2")).count(4).gang();
        apps.each_ref()
            .map(|app| app.allocate(gang()).send())
            .into_iter()
            .for_each(|it| drop(it.wait().unwrap()));
        let winner = apps.iter().position(|app| held(app) == 4).expect("one gang runs");
        assert_eq!(held(&apps[1 - winner]), 0);
        apps[winner].kill().wait().unwrap();
        assert_eq!(held(&apps[1 - winner]), 4);
        assert_clean(&engine);
    }
}

#[test]
fn a_gang_that_can_never_fit_is_refused_with_the_reason() {
    let engine = simulated(
        Settings::new().queue(Queue::new("all")).queue(Queue::new("half").max_percent(50)),
    );
    add_nodes(&engine, 4, "cpu=3");
    let refusal = |queue, count| {
        let error = engine
            .job(queue)
            .open()
            .wait()
            .unwrap()
            .acquire_gang(count, size("cpu=2"))
            .wait()
            .unwrap_err();
        assert!(matches!(error, Error::ImpossibleGang { .. }), "{error}");
        error.to_string()
    };
    assert!(refusal("all", 5).contains("hold only 4"));
    assert!(refusal("half", 4).contains("queue `root.half`"));
}

#[test]
fn a_waiting_gang_is_not_starved_by_a_stream_of_small_containers() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 4, "cpu=4");
    let (gang, stream) = (app(&engine, "default", "ana"), app(&engine, "default", "ben"));
    let mut running = std::collections::VecDeque::from(obtain(&engine, &stream, cpus(1000)));
    obtain(&engine, &gang, Ask::new(size("cpu=4")).count(2).gang());
    for _ in 0..32 {
        stream.allocate(Allocate::new().release(running.pop_front().unwrap().id)).wait().unwrap();
        running.extend(stream.allocate(Allocate::new()).wait().unwrap().granted);
    }
    assert_eq!((held(&gang), held(&stream)), (2, 8));
}

#[test]
fn a_gang_that_the_cluster_has_become_too_small_for_gives_its_room_back() {
    let engine = simulated(Settings::new());
    let nodes = add_nodes(&engine, 3, "cpu=3");
    let (filler, gang) = (app(&engine, "default", "ana"), app(&engine, "default", "ben"));
    obtain(&engine, &filler, Ask::new(size("cpu=2")).host("n0").strict());
    assert_eq!(obtain(&engine, &gang, Ask::new(size("cpu=2")).count(3).gang()), []);
    nodes[0].remove(Departure::Lost).wait().unwrap();
    assert_eq!(obtain(&engine, &filler, cpus(6)).len(), 6);
    filler.kill().wait().unwrap();
    engine.add_node("n0", size("cpu=3")).wait().unwrap();
    assert_eq!(held(&gang), 3);
    assert_clean(&engine);
}
