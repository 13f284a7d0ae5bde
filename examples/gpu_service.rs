//! An HTTP service that hands out GPU leases: `cargo run --example gpu_service [PORT]`.
//!
//! ```sh
//! curl localhost:7070/leases --json '{"queue": "research", "user": "ana", "size": "gpu=0.5"}'
//! curl localhost:7070/leases/1            # where it runs, and whether it has been revoked
//! curl localhost:7070/waits               # who waits, and why
//! curl localhost:7070/leases/1 -X DELETE
//! ```
//!
//! It believes whatever user a client names, so it listens on loopback only.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use heddle::{Engine, Error, Lease, Preemption, Queue, Resources, Settings};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let port = std::env::args().nth(1).map_or(Ok(7070), |port| port.parse())?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, routes(cluster().await?)).await?)
}

async fn cluster() -> Result<Engine, Error> {
    let settings = Settings::new()
        .queue(Queue::new("prod").weight(3))
        .queue(Queue::new("research").weight(1))
        .preemption(Preemption::new());
    let engine = Engine::builder().settings(settings).start()?;
    for name in ["gpu-1", "gpu-2"] {
        engine.add_node(name, "cpu=64,memory=512Gi,gpu=4".parse()?).await?;
    }
    Ok(engine)
}

fn routes(engine: Engine) -> Router {
    Router::new()
        .route("/leases", post(acquire))
        .route("/leases/{id}", get(show).delete(release))
        .route("/waits", get(waits))
        .with_state(Arc::new(Service { engine, leases: Mutex::default(), next_id: 1.into() }))
}

struct Service {
    engine: Engine,
    leases: Mutex<HashMap<u64, Lease>>,
    next_id: AtomicU64,
}

impl Service {
    fn leases(&self) -> MutexGuard<'_, HashMap<u64, Lease>> {
        self.leases.lock().expect("no handler panics")
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    queue: String,
    user: String,
    size: Resources,
    wait_seconds: Option<u32>,
}

type Shared = State<Arc<Service>>;
type Refusal = (StatusCode, String);

/// If the client hangs up, axum drops this future, and that withdraws the ask.
async fn acquire(service: Shared, Json(request): Json<Request>) -> Result<Json<Value>, Refusal> {
    let patience = Duration::from_secs(request.wait_seconds.unwrap_or(30).into());
    let job = service.engine.job(&request.queue).user(request.user.as_str());
    let job = job.open().await.map_err(refusal)?;
    let lease = job.acquire(request.size).timeout(patience).await.map_err(refusal)?;
    let id = service.next_id.fetch_add(1, Ordering::Relaxed);
    let answer = describe(id, &lease);
    service.leases().insert(id, lease);
    Ok(answer)
}

async fn show(service: Shared, Path(id): Path<u64>) -> Result<Json<Value>, StatusCode> {
    service.leases().get(&id).map(|lease| describe(id, lease)).ok_or(StatusCode::NOT_FOUND)
}

/// Dropping a lease is all that it takes to release it.
async fn release(service: Shared, Path(id): Path<u64>) -> StatusCode {
    service.leases().remove(&id).map_or(StatusCode::NOT_FOUND, |_| StatusCode::NO_CONTENT)
}

async fn waits(service: Shared) -> Result<Json<Vec<String>>, Refusal> {
    let waits = service.engine.waits().await.map_err(refusal)?;
    Ok(Json(waits.iter().map(ToString::to_string).collect()))
}

fn describe(id: u64, lease: &Lease) -> Json<Value> {
    let (node, devices, revoked) = (lease.node(), lease.devices(), lease.revocation());
    Json(json!({ "id": id, "node": node, "devices": devices, "revoked": revoked }))
}

#[allow(clippy::needless_pass_by_value, reason = "it is passed to `map_err`")]
fn refusal(error: Error) -> Refusal {
    let status = match error {
        Error::TimedOut => StatusCode::SERVICE_UNAVAILABLE,
        _ if error.is_fatal() => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::BAD_REQUEST,
    };
    (status, error.to_string())
}

#[test]
fn clients_take_wait_for_and_lose_gpus() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let engine = runtime.block_on(cluster()).unwrap();
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, routes(engine.clone())).into_future());

    let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let parse = |answer: ureq::http::Response<ureq::Body>| -> Value {
        serde_json::from_reader(answer.into_body().into_reader()).unwrap()
    };
    let get = |path: &str| client.get(format!("{url}{path}")).call().map(parse);
    let take = |queue: &str, size: &str, seconds: u32| {
        let request = json!({"queue": queue, "user": "ana", "size": size, "wait_seconds": seconds});
        let post = client.post(format!("{url}/leases")).content_type("application/json");
        post.send(request.to_string()).map(parse)
    };

    let [first, second] = [(); 2].map(|()| take("prod", "gpu=4", 600).unwrap());
    assert_eq!(first["devices"], json!([0, 1, 2, 3]));
    assert_ne!(first["node"], second["node"]);
    assert!(matches!(take("prod", "gpu=1", 0), Err(ureq::Error::StatusCode(503))));
    assert!(matches!(take("nowhere", "gpu=1", 0), Err(ureq::Error::StatusCode(400))));

    let third = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| take("prod", "gpu=0.5", 600).unwrap());
        let is_waiting = |waits: Value| waits.to_string().contains("gpu=0.5");
        while !is_waiting(get("/waits").unwrap()) {
            assert!(!waiting.is_finished(), "the cluster is full");
        }
        client.delete(format!("{url}/leases/1")).call().unwrap();
        waiting.join().unwrap()
    });
    assert_eq!((&third["node"], &third["devices"]), (&first["node"], &json!([0])));
    assert!(matches!(get("/leases/1"), Err(ureq::Error::StatusCode(404))));

    let node = engine.node(second["node"].as_str().unwrap()).unwrap();
    node.remove(heddle::Departure::Lost).wait().unwrap();
    engine.settle().wait().unwrap();
    assert_eq!(get("/leases/2").unwrap()["revoked"], "node-lost");
    assert_eq!(get("/leases/3").unwrap()["revoked"], Value::Null);
}
