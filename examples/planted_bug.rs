//! The checker finds a bug that was planted in a placement policy.
//!
//! The policy should keep replicas apart, by sending each to the emptiest node. It does, until a
//! node comes back at another size.

use heddle::check::{Check, CheckError, Fault};
use heddle::{AskView, NodeView, Placement};

struct KeepApart {
    buggy: bool,
}

impl Placement for KeepApart {
    fn rank(&self, _: &NodeView<'_>) -> u8 {
        0
    }

    fn scores(&self) -> bool {
        true
    }

    fn score(&self, node: &NodeView<'_>, _: &AskView<'_>) -> f64 {
        // The bug: most free memory means fewest replicas only while all nodes are the same size.
        if self.buggy { -node.free("memory") } else { node.containers() as f64 }
    }
}

const THREE_REPLICAS: &str = "
    set root.queues = default
    set root.default.capacity = 100
    node n memory=4096 vcores=4 count=3
    submit store master=false
    ask store count=3";

fn check(policy: KeepApart) -> Result<u64, CheckError> {
    let scenario = THREE_REPLICAS.parse().expect("the scenario is valid");
    let report = Check::new(scenario)
        .placement(policy)
        .faults([Fault::Resize, Fault::Refresh])
        .invariant("one replica to a node", |cluster| {
            cluster.nodes.iter().all(|node| node.containers <= 1)
        })
        .exhaustive(1)
        .run()?;
    Ok(report.runs)
}

fn main() {
    for buggy in [true, false] {
        match check(KeepApart { buggy }) {
            Ok(runs) => println!("The mended policy passes all {runs} runs."),
            Err(failure) => println!("The checker found this:\n\n{failure}"),
        }
    }
}

#[test]
fn the_bug_is_found_and_the_mended_policy_passes() {
    let Err(CheckError::Failed(failure)) = check(KeepApart { buggy: true }) else {
        panic!("it was missed")
    };
    assert!(failure.trace.steps().any(|step| step.starts_with("resize")), "{failure}");
    check(KeepApart { buggy: false }).unwrap();
}
