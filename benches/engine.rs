//! Small, repeatable measurements of single paths. `heddle bench` has the whole workloads.

#![allow(missing_docs, reason = "criterion's macros make public items")]

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use heddle::{
    Allocate, AppSpec, Ask, Engine, EngineBuilder, Heartbeat, Node, Pack, Resources, Settings,
};

const CONTAINERS: u32 = 1000;

fn cluster(engine: &Engine, nodes: usize) -> Vec<Node> {
    let size = Resources::new(65_536, 32);
    let sent: Vec<_> =
        (0..nodes).map(|n| engine.add_node(&format!("n{n}"), size.clone()).send()).collect();
    sent.into_iter().map(|node| node.wait().unwrap()).collect()
}

/// From the ask to the release, on one thread, so that only the work is measured.
fn containers(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("containers");
    group.throughput(Throughput::Elements(CONTAINERS.into()));
    let with_gap = |gap| Engine::builder().settings(Settings::new().gap(gap));
    let builders: [(&str, EngineBuilder); 3] = [
        ("gap-1", with_gap(1)),
        ("gap-10", with_gap(10)),
        ("pack", Engine::builder().placement(Pack)),
    ];
    for (name, builder) in builders {
        let engine = builder.simulate().unwrap();
        cluster(&engine, 2000);
        let app = engine.submit(AppSpec::new("default")).wait().unwrap();
        let ask = Ask::new(Resources::new(2048, 1)).count(CONTAINERS);
        group.bench_function(BenchmarkId::from_parameter(name), |bencher| {
            bencher.iter(|| {
                app.allocate(ask.clone()).wait().unwrap();
                let granted = app.allocate(Allocate::new()).wait().unwrap().granted;
                assert_eq!(granted.len(), CONTAINERS as usize);
                let release = granted.iter().fold(Allocate::new(), |all, it| all.release(it.id));
                app.allocate(release).wait().unwrap()
            });
        });
    }
}

/// One lease there and back, across threads.
fn lease(criterion: &mut Criterion) {
    let engine = Engine::builder().start().unwrap();
    cluster(&engine, 100);
    let (job, size) = (engine.job("default").open().wait().unwrap(), Resources::new(1024, 1));
    criterion.bench_function("lease", |bencher| {
        bencher.iter(|| job.acquire(size.clone()).wait().unwrap())
    });
}

fn heartbeats(criterion: &mut Criterion) {
    let engine = Engine::builder().start().unwrap();
    let nodes = cluster(&engine, 5000);
    criterion.benchmark_group("heartbeats").throughput(Throughput::Elements(5000)).bench_function(
        "idle",
        |bencher| {
            bencher.iter(|| {
                nodes.iter().for_each(|node| drop(node.heartbeat(Heartbeat::new()).unwrap()));
                engine.settle().wait().unwrap();
            });
        },
    );
}

criterion_group!(benches, containers, lease, heartbeats);
criterion_main!(benches);
