//! The whole story of a lease, on tokio: `cargo run --example embed`.

use std::time::Duration;

use heddle::{Engine, Lease, Queue};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let engine = Engine::builder()
        .queue(Queue::new("prod").weight(3))
        .queue(Queue::new("research").weight(1))
        .start()?;
    engine.add_node("gpu-1", "cpu=64,memory=512Gi,gpu=8".parse()?).await?;

    let job = engine.job("research").user("ana").open().await?;
    let lease = job.acquire("cpu=4,gpu=0.5".parse()?).timeout(Duration::from_secs(60)).await?;
    tokio::select! {
        () = train(&lease) => Ok(()),
        why = lease.revoked() => Err(format!("training stopped: {}", why?).into()),
    }
    // Dropping the lease gives its resources back.
}

async fn train(lease: &Lease) {
    println!("training on {} with CUDA_VISIBLE_DEVICES={}", lease.node(), lease.visible_devices());
    tokio::time::sleep(Duration::from_millis(100)).await;
}

#[test]
fn training_runs_to_its_end() {
    main().unwrap();
}
