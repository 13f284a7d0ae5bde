use heddle::{Engine, GpuMix, Job, Lease, LeastFragmentation, NodeSpec};

use crate::support::*;

fn mix(shapes: &[(&str, u32)]) -> GpuMix {
    shapes.iter().fold(GpuMix::new(), |mix, &(shape, count)| mix.shape(&size(shape), count))
}

/// Each node's name is also its model.
fn cluster(mix: &GpuMix, nodes: &[(&str, &str)]) -> (Engine, Job) {
    let engine = Engine::builder().placement(LeastFragmentation::new(mix)).simulate().unwrap();
    for &(name, each) in nodes {
        let spec = NodeSpec::new(name, size(each)).attribute("model", name);
        engine.register_node(spec).wait().unwrap();
    }
    let job = engine.job("default").open().wait().unwrap();
    (engine, job)
}

fn take(job: &Job, wanted: &str) -> Lease {
    job.acquire(size(wanted)).wait().unwrap()
}

#[test]
fn a_part_goes_to_the_device_where_the_rest_stays_usable() {
    // With 0.4 and 0.55 free, the tightest fit for 0.15 would spoil the 0.4.
    let device_after_two = |mix: &GpuMix| {
        let (_engine, job) = cluster(mix, &[("n", "gpu=2")]);
        let _held = [take(&job, "gpu=0.6"), take(&job, "gpu=0.45")];
        take(&job, "gpu=0.15").devices().to_string()
    };
    assert_eq!(device_after_two(&mix(&[("gpu=0.4", 1)])), "1");
    assert_eq!(device_after_two(&GpuMix::new()), "0");

    let (_engine, job) = cluster(&mix(&[("gpu=0.5", 1)]), &[("a", "gpu=1"), ("b", "gpu=1")]);
    let _held = [("a", "gpu=0.5"), ("b", "gpu=0.3")]
        .map(|(host, part)| job.acquire(size(part)).host(host).strict().wait().unwrap());
    assert_eq!(take(&job, "gpu=0.2").node(), "b", "the tightest fit would leave 0.3 on a");
}

#[test]
fn work_without_gpus_goes_where_it_strands_none() {
    let nodes = [("tight", "cpu=16,gpu=2"), ("roomy", "cpu=48,gpu=4")];
    let (_engine, job) = cluster(&mix(&[("cpu=8,gpu=1", 1)]), &nodes);
    assert_eq!(take(&job, "cpu=16").node(), "roomy");

    let nodes = [("tight", "memory=16,gpu=2"), ("roomy", "memory=48,gpu=4")];
    let (_engine, job) = cluster(&mix(&[("memory=8,gpu=1", 1)]), &nodes);
    assert_eq!(take(&job, "memory=16").node(), "roomy");
}

#[test]
fn a_node_is_kept_whole_for_the_large_asks_that_are_expected() {
    let node_for_one = |mix: &GpuMix| {
        let (_engine, job) = cluster(mix, &[("four", "gpu=4"), ("five", "gpu=5")]);
        take(&job, "gpu=1").node().to_owned()
    };
    assert_eq!(node_for_one(&mix(&[("gpu=1", 9), ("gpu=4", 1)])), "five");
    assert_eq!(node_for_one(&mix(&[("gpu=1", 9)])), "four");
    assert_eq!(node_for_one(&GpuMix::new()), "four");
}

#[test]
fn a_model_that_others_need_is_left_to_them() {
    for (needed, other) in [("T4", "A10"), ("A10", "T4")] {
        let mix = mix(&[("gpu=1", 1)]).shape_on(&size("gpu=1"), 1, "model", [needed]);
        let (_engine, job) = cluster(&mix, &[("T4", "gpu=1"), ("A10", "gpu=1")]);
        assert_eq!(take(&job, "gpu=1").node(), other);
    }
}

#[test]
fn asks_that_were_not_expected_keep_the_books_right() {
    let nodes = [("a", "cpu=8,gpu=2"), ("b", "cpu=2,gpu=8"), ("c", "cpu=16")];
    let (engine, job) = cluster(&mix(&[("cpu=4,gpu=0.5", 3), ("cpu=1", 1), ("gpu=2", 0)]), &nodes);
    let (mut dice, mut held) = (fastrand::Rng::with_seed(1), Vec::new());
    for _ in 0..500 {
        let gpus = [0.0, 0.07, 0.35, 0.9, 1.0, 3.0][dice.usize(..6)];
        held.extend(job.acquire(size("cpu=0.5").with("gpu", gpus)).wait());
        if held.len() > 12 {
            drop(held.swap_remove(dice.usize(..held.len())));
        }
        assert_clean(&engine);
    }
    assert_eq!(held.len(), 12);
    drop(held);
    assert_at_zero(&engine);
}
