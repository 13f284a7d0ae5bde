//! The packing figures on Alibaba's GPU trace, against the best that have been published.
//!
//! `HEDDLE_SHARED=FOLDER cargo test --release --test external pack:: -- --nocapture`

use heddle::harness::pack::{PackingTest, Policy};

use crate::recorded::shared;

const SEEDS: u32 = 10;

/// `published` is the mean of fragmentation gradient descent in its authors' own results.
fn assert_beats(list: &str, published: f64) {
    let folder = shared("data/traces/alibaba-gpu-2023");
    let pods = folder.join(format!("openb_pod_list_{list}.csv"));
    let test = PackingTest::open(pods, folder.join("openb_node_list_gpu_node.csv")).unwrap();
    let percents = Vec::from_iter((0..SEEDS).map(|seed| {
        let packing = test.run(Policy::default(), seed.into()).unwrap();
        assert_eq!((packing.nodes, packing.gpus), (1213, 6212.0));
        packing.gpu_allocated_percent
    }));
    let mean = percents.iter().sum::<f64>() / f64::from(SEEDS);
    println!("{list}: {mean:.2}%, the mean of {percents:.2?}");
    assert!(mean > published, "{list}: {mean:.2}% does not beat {published}%");
}

#[test]
fn the_default_list() {
    assert_beats("default", 95.39);
}

#[test]
fn pods_that_need_certain_models() {
    assert_beats("gpuspec33", 94.55);
}

#[test]
fn pods_that_need_several_gpus() {
    assert_beats("multigpu20", 95.65);
}
