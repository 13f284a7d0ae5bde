use heddle::{
    Allocate, App, AppSpec, AppState, AttemptState, Engine, Error, Exit, Heartbeat, NoticeKind,
    Outcome, Settings,
};

use crate::support::*;

fn with_master(engine: &Engine, spec: AppSpec) -> App {
    engine.submit(spec.master(size("cpu=1"))).wait().unwrap()
}

fn standing(app: &App) -> (AppState, u32) {
    let report = app.report().wait().unwrap();
    (report.state, report.attempt)
}

fn exit_master(engine: &Engine, app: &App, code: i32) {
    let master = app.master().wait().unwrap();
    engine
        .node_by_id(master.node)
        .unwrap()
        .heartbeat(Heartbeat::new().completed(master.id, code))
        .unwrap();
    engine.settle().wait().unwrap();
}

#[test]
fn an_application_goes_through_its_states_in_order() {
    let engine = simulated(Settings::new());
    add_nodes(&engine, 1, "cpu=4");
    let mut notices = engine.subscribe(100);
    let job = with_master(&engine, AppSpec::new("default"));
    assert!(matches!(job.allocate(cpus(1)).wait(), Err(Error::WrongState { .. })));
    job.register().wait().unwrap();
    assert!(job.register().wait().is_err());
    obtain(&engine, &job, cpus(2));
    job.finish(Outcome::Failed).wait().unwrap();
    let master = job.report().wait().unwrap().master.unwrap();
    engine.node("n0").unwrap().heartbeat(Heartbeat::new().completed(master.id, 0)).unwrap();

    let attempts =
        std::iter::from_fn(|| notices.wait()).filter_map(|notice| match notice.unwrap().kind {
            NoticeKind::Attempt { state, .. } => Some(state),
            _ => None,
        });
    use AttemptState::*;
    assert_eq!(Vec::from_iter(attempts), [Scheduled, Allocated, Running, Finishing, Finished]);
    let report = job.report().wait().unwrap();
    assert_eq!((report.state, report.outcome), (AppState::Finished, Some(Outcome::Failed)));
    assert_at_zero(&engine);
}

#[test]
fn a_master_is_retried_and_only_its_own_failures_count() {
    let engine = simulated(Settings::new().max_attempts(2));
    add_nodes(&engine, 1, "cpu=4");
    let job = with_master(&engine, AppSpec::new("default").max_attempts(2));
    for code in [-100, -101, -102, -106, 0] {
        exit_master(&engine, &job, code);
    }
    assert_eq!(standing(&job), (AppState::Accepted, 6));
    exit_master(&engine, &job, 1);
    assert_eq!(standing(&job), (AppState::Failed, 6));
    assert!(job.report().wait().unwrap().diagnostics.contains("code 1"));

    let once = with_master(&engine, AppSpec::new("default").max_attempts(1));
    exit_master(&engine, &once, -102);
    assert_eq!(standing(&once), (AppState::Failed, 1));
    assert_at_zero(&engine);
}

#[test]
fn old_failures_are_forgotten_outside_the_window() {
    let engine = simulated(Settings::new().max_attempts(2));
    add_nodes(&engine, 1, "cpu=4");
    let job =
        with_master(&engine, AppSpec::new("default").max_attempts(2).failure_window(secs(60)));
    for _ in 0..3 {
        engine.advance(secs(61)).wait().unwrap();
        exit_master(&engine, &job, 1);
    }
    assert_eq!(standing(&job), (AppState::Accepted, 4));
    exit_master(&engine, &job, 1);
    assert_eq!(standing(&job), (AppState::Failed, 4));
}

#[test]
fn a_silent_master_fails_its_attempt() {
    let engine = simulated(Settings::new().master_timeout(Some(secs(600))).max_attempts(2));
    add_nodes(&engine, 1, "cpu=4");
    let job = with_master(&engine, AppSpec::new("default").max_attempts(2));
    job.register().wait().unwrap();
    engine.advance(secs(599)).wait().unwrap();
    obtain(&engine, &job, cpus(2));
    engine.advance(secs(599)).wait().unwrap();
    assert_eq!((standing(&job), held(&job)), ((AppState::Running, 1), 3));
    engine.advance(secs(1)).wait().unwrap();
    assert_eq!((standing(&job), held(&job)), ((AppState::Accepted, 2), 1));
}

#[test]
fn a_container_that_is_never_started_is_taken_back() {
    let engine = simulated(Settings::new().launch_timeout(Some(secs(600))));
    let node = add_nodes(&engine, 1, "cpu=4").remove(0);
    let job = app(&engine, "default", "ana");
    let granted = obtain(&engine, &job, cpus(2));
    node.heartbeat(Heartbeat::new().running([granted[0].id])).unwrap();
    engine.advance(secs(600)).wait().unwrap();
    let completed = job.allocate(Allocate::new()).wait().unwrap().completed;
    assert_eq!(
        Vec::from_iter(completed.iter().map(|it| (it.id, it.exit))),
        [(granted[1].id, Exit::Missing)]
    );
}

#[test]
fn a_container_that_is_lost_before_it_is_collected_is_asked_for_again() {
    let engine = simulated(Settings::new());
    let node = add_nodes(&engine, 1, "cpu=4").remove(0);
    let job = app(&engine, "default", "ana");
    job.allocate(cpus(2)).wait().unwrap();
    node.remove(heddle::Departure::Lost).wait().unwrap();
    let returned = add_nodes(&engine, 1, "cpu=4").remove(0);
    let news = job.allocate(Allocate::new()).wait().unwrap();
    assert!(news.completed.is_empty() && news.granted.len() == 2);
    assert!(news.granted.iter().all(|it| it.node == returned.id()));
}

#[test]
fn an_ask_that_is_lowered_while_tickets_are_out_gets_no_more_than_it_wants() {
    for seed in 0..200 {
        let engine = Engine::builder().seed(seed).simulate().unwrap();
        add_nodes(&engine, 2, "cpu=8");
        let job = app(&engine, "default", "ana");
        let calls = [job.allocate(cpus(10)).send(), job.allocate(cpus(3)).send()];
        let crossed: usize = calls.into_iter().map(|call| call.wait().unwrap().granted.len()).sum();
        assert_eq!(held(&job), (crossed + 3).min(16), "seed {seed}");
        assert_clean(&engine);
    }
}

#[test]
fn a_call_with_one_bad_ask_changes_nothing() {
    let engine = simulated(Settings::new().maximum_allocation(size("cpu=2")));
    add_nodes(&engine, 1, "cpu=8");
    let job = app(&engine, "default", "ana");
    let request = Allocate::new().ask(cpus(1)).ask(heddle::Ask::new(size("cpu=3")).id(1));
    assert!(matches!(job.allocate(request).wait(), Err(Error::TooLarge { .. })));
    assert_eq!(held(&job), 0);
}

#[test]
fn only_so_many_ended_applications_are_remembered() {
    let engine = simulated(Settings::new().max_ended_apps(4));
    let apps = Vec::from_iter((0..10).map(|_| app(&engine, "default", "ana")));
    apps.iter().for_each(|app| app.kill().wait().unwrap());
    assert_eq!(engine.snapshot().wait().unwrap().apps.len(), 4);
    assert!(matches!(apps[0].report().wait(), Err(Error::UnknownApp { .. })));
    assert_eq!(standing(&apps[9]).0, AppState::Killed);
}
