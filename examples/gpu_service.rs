//! An HTTP service that hands out GPU leases and runs elastic training jobs:
//! `cargo run --example gpu_service [PORT]`.
//!
//! ```sh
//! curl localhost:7070/leases --json '{"queue": "research", "user": "ana", "size": "gpu=0.5"}'
//! curl localhost:7070/leases/1            # where it runs, and whether it has been revoked
//! curl localhost:7070/waits               # who waits, and why
//! curl localhost:7070/leases/1 -X DELETE
//! curl localhost:7070/trainings --json \
//!     '{"queue": "research", "user": "ana", "size": "gpu=2", "least": 2, "most": 4, "hours": 6}'
//! curl localhost:7070/trainings/2         # its launcher, and the workers that it has now
//! curl localhost:7070/trainings/2 -X DELETE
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
use heddle::{
    Domain, Engine, Error, Gang, GangChange, Lease, Preemption, Queue, Resources, Settings,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;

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
        .route("/trainings", post(train))
        .route("/trainings/{id}", get(progress).delete(stop))
        .route("/waits", get(waits))
        .with_state(Arc::new(Service {
            engine,
            leases: Mutex::default(),
            trainings: Mutex::default(),
            next_id: 1.into(),
        }))
}

struct Service {
    engine: Engine,
    leases: Mutex<HashMap<u64, Lease>>,
    /// What each training job last told. It ends when its receiver is dropped.
    trainings: Mutex<HashMap<u64, watch::Receiver<Value>>>,
    next_id: AtomicU64,
}

impl Service {
    fn leases(&self) -> MutexGuard<'_, HashMap<u64, Lease>> {
        self.leases.lock().expect("no handler panics")
    }

    fn trainings(&self) -> MutexGuard<'_, HashMap<u64, watch::Receiver<Value>>> {
        self.trainings.lock().expect("no handler panics")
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Training {
    queue: String,
    user: String,
    /// Of each worker.
    size: Resources,
    least: u32,
    most: u32,
    hours: u16,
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

/// Answers when the launcher and the least of the workers run, all in one rack.
async fn train(service: Shared, Json(request): Json<Training>) -> Result<Json<u64>, Refusal> {
    let job = service.engine.job(&request.queue).user(request.user.as_str());
    let gang = job
        .open()
        .await
        .map_err(refusal)?
        .gang()
        .role("launcher", 1, Resources::new(2048, 1))
        .role("worker", request.least..=request.most, request.size)
        .within(Domain::Rack)
        .time_limit(Duration::from_secs(3600) * request.hours.into())
        .await
        .map_err(refusal)?;
    let (status, watcher) = watch::channel(members(&gang));
    let id = service.next_id.fetch_add(1, Ordering::Relaxed);
    service.trainings().insert(id, watcher);
    tokio::spawn(supervise(gang, status));
    Ok(Json(id))
}

/// A real service would start and stop its processes here, and tell the launcher of each change.
async fn supervise(mut gang: Gang, status: watch::Sender<Value>) {
    loop {
        let change = tokio::select! {
            change = gang.changed() => change,
            () = status.closed() => return,
        };
        // This is refused if the gang has not outlived the loss, which the next change tells.
        if let Some(GangChange::Lost(member, _)) = change {
            let _ = gang.replace(member).await;
        }
        status.send_replace(members(&gang));
        if change.is_none() {
            return;
        }
    }
}

fn members(gang: &Gang) -> Value {
    let place = |lease: &Lease| json!({ "node": lease.node(), "devices": lease.devices() });
    let of =
        |role| Value::from_iter(gang.role(role).filter(|_| gang.revocation().is_none()).map(place));
    json!({ "launcher": of("launcher")[0], "workers": of("worker"), "revoked": gang.revocation() })
}

async fn progress(service: Shared, Path(id): Path<u64>) -> Result<Json<Value>, StatusCode> {
    service.trainings().get(&id).map(|it| Json(it.borrow().clone())).ok_or(StatusCode::NOT_FOUND)
}

async fn stop(service: Shared, Path(id): Path<u64>) -> StatusCode {
    service.trainings().remove(&id).map_or(StatusCode::NOT_FOUND, |_| StatusCode::NO_CONTENT)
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
fn clients_take_wait_for_and_lose_gpus_and_a_training_job_grows() {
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

    let request = json!({"queue": "research", "user": "ben", "size": "gpu=1", "least": 2, "most": 9, "hours": 6});
    let post = client.post(format!("{url}/trainings")).content_type("application/json");
    let training = format!("/trainings/{}", post.send(request.to_string()).map(parse).unwrap());
    let grows_to = |workers: usize| {
        let status = || get(&training).unwrap();
        let has_them = |_| status()["workers"].as_array().unwrap().len() == workers;
        assert!(
            (0..10_000).any(has_them) && status()["launcher"]["node"] == third["node"],
            "{}",
            status()
        );
    };
    grows_to(3);
    client.delete(format!("{url}/leases/3")).call().unwrap();
    grows_to(4);
    client.delete(format!("{url}{training}")).call().unwrap();
    assert_eq!(take("prod", "gpu=4", 600).unwrap()["devices"], json!([0, 1, 2, 3]));
}
