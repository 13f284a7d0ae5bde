//! A placement policy of one's own: `cargo run --example custom_policy`.

use heddle::{AskView, Engine, Error, NodeSpec, NodeView, Placement};

/// Fills cheap nodes first, and keeps work that needs no GPU off the nodes that have some.
struct Thrifty;

impl Placement for Thrifty {
    /// What depends on the node alone. It breaks ties between scores.
    fn rank(&self, node: &NodeView<'_>) -> u8 {
        node.attribute("price").and_then(|price| price.parse().ok()).unwrap_or(u8::MAX)
    }

    fn scores(&self) -> bool {
        true
    }

    /// What depends on the ask too. The lowest score wins.
    fn score(&self, node: &NodeView<'_>, ask: &AskView<'_>) -> f64 {
        if ask.amount("gpu") == 0.0 { node.free("gpu") } else { 0.0 }
    }
}

/// Returns the nodes of four leases that need no GPU.
fn place() -> Result<Vec<String>, Error> {
    // A simulated engine runs the same code as a started one, with the same result every time.
    let engine = Engine::builder().placement(Thrifty).simulate()?;
    let nodes = [("rented", "cpu=4", "9"), ("gpu", "cpu=4,gpu=2", "1"), ("owned", "cpu=8", "2")];
    for (name, size, price) in nodes {
        engine
            .register_node(NodeSpec::new(name, size.parse()?).attribute("price", price))
            .wait()?;
    }
    let job = engine.job("default").open().wait()?;
    let leases = (0..4).map(|_| job.acquire("cpu=4".parse()?).wait());
    let leases = leases.collect::<Result<Vec<_>, _>>()?;
    Ok(leases.iter().map(|lease| lease.node().to_owned()).collect())
}

fn main() -> Result<(), Error> {
    println!("placed on {}", place()?.join(", then "));
    Ok(())
}

#[test]
fn cheap_nodes_fill_first_and_the_gpu_node_last() {
    assert_eq!(place().unwrap(), ["owned", "owned", "rented", "gpu"]);
}
