//! The web port: Hadoop's REST API and beans, the proxy to masters' pages, and pages of its own.
//!
//! A request passes [`connections`], then [`gate`], which applies every limit and the [`guard`],
//! and only then reaches a route. So no route can forget a check.

mod apps;
mod body;
mod call;
mod cluster;
mod connections;
mod gate;
mod guard;
mod jmx;
mod labels;
mod monitor;
mod nodes;
mod pages;
mod proxy;
mod refusal;
mod scheduler;
mod scheduler_conf;
mod shapes;
mod submission;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::{get, post, put};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, Semaphore};

use self::guard::Guard;
use self::refusal::Refusal;
use super::ServerError;
use super::front::Front;
use super::options::Port;

const API: &str = "/ws/v1/cluster";
/// How many large answers are built at a time, each on a thread of its own.
const BUILDERS: usize = 2;

/// What all requests share.
struct Site {
    front: Arc<Front>,
    guard: Guard,
    /// The name by which others know this machine.
    host: String,
    /// As in `http://host:8088`.
    url: String,
    /// Who a caller is that does not say.
    static_user: String,
    /// Whether lists leave out the applications that the caller may not see.
    hides_apps: bool,
    patience: Duration,
    largest_body: usize,
    connections: Arc<Semaphore>,
    requests: Arc<Semaphore>,
    /// Apart from the other requests, so that slow masters cannot shut those out.
    proxied: Arc<Semaphore>,
    builders: Arc<Semaphore>,
    /// A change of the queues is worked out from their keys, which must hold still meanwhile.
    changing_queues: Mutex<()>,
}

/// Checks the settings. The future serves until the process stops.
pub(super) fn serve(
    listener: TcpListener,
    front: Arc<Front>,
) -> Result<impl Future<Output = ()> + Send + use<>, ServerError> {
    let options = &front.shared.options;
    let (conf, host) = (&options.conf, options.address(Port::Web)?.0);
    let places = |count: u32| Arc::new(Semaphore::new(count.min(1 << 24) as usize));
    let requests = conf.limit("heddle.rest.max-requests", 256)?;
    let site = Arc::new(Site {
        guard: Guard::new(conf, front.web_address, &host)?,
        url: url(&host, front.web_address.port()),
        host,
        static_user: conf.text("hadoop.http.staticuser.user")?.unwrap_or("dr.who".into()),
        hides_apps: conf.flag("yarn.webapp.filter-entity-list-by-user")?,
        patience: options.limits.patience,
        largest_body: conf.limit("heddle.rest.max-body-bytes", 1 << 20)? as usize,
        connections: places(conf.limit("heddle.rest.max-connections", 1024)?),
        requests: places(requests),
        proxied: places(requests),
        builders: Arc::new(Semaphore::new(BUILDERS)),
        changing_queues: Mutex::new(()),
        front,
    });
    let routes = routes().with_state(Arc::clone(&site));
    Ok(connections::serve(listener, site, routes))
}

fn url(host: &str, port: u16) -> String {
    if host.contains(':') {
        format!("http://[{host}]:{port}")
    } else {
        format!("http://{host}:{port}")
    }
}

fn routes() -> Router<Arc<Site>> {
    let api = Router::new()
        .route("/", get(cluster::info))
        .route("/info", get(cluster::info))
        .route("/metrics", get(cluster::metrics))
        .route("/scheduler", get(scheduler::tree))
        .route("/scheduler-conf", get(scheduler_conf::show).put(scheduler_conf::change))
        .route("/appstatistics", get(apps::statistics))
        .route("/apps", get(apps::list).post(submission::submit))
        .route("/apps/new-application", post(submission::new_application))
        .route("/apps/{app}", get(apps::one))
        .route("/apps/{app}/state", get(apps::state).put(apps::kill))
        .route("/apps/{app}/queue", get(apps::queue).put(apps::move_to_queue))
        .route("/apps/{app}/priority", get(apps::priority).put(apps::set_priority))
        .route("/apps/{app}/timeouts", get(apps::timeouts))
        .route("/apps/{app}/timeouts/{type}", get(apps::timeout))
        .route("/apps/{app}/timeout", put(apps::set_timeout))
        .route("/apps/{app}/appattempts", get(apps::attempts))
        .route("/apps/{app}/appattempts/{attempt}", get(apps::attempt))
        .route("/apps/{app}/appattempts/{attempt}/containers", get(apps::containers))
        .route("/apps/{app}/appattempts/{attempt}/containers/{container}", get(apps::container))
        .route("/nodes", get(nodes::list))
        .route("/nodes/{node}", get(nodes::one))
        .route("/nodes/{node}/resource", post(nodes::resize))
        .route("/nodes/{node}/get-labels", get(labels::of_node))
        .route("/nodes/{node}/replace-labels", post(labels::replace_on_node))
        .route("/get-node-labels", get(labels::list))
        .route("/get-rm-node-labels", get(labels::list_with_counts))
        .route("/get-node-to-labels", get(labels::by_node))
        .route("/label-mappings", get(labels::by_label))
        .route("/add-node-labels", post(labels::add))
        .route("/remove-node-labels", post(labels::remove))
        .route("/replace-node-to-labels", post(labels::replace));
    let forward = get(proxy::forward).put(proxy::forward);
    Router::new()
        .nest(API, api)
        .route("/", get(async || Redirect::temporary("/cluster")))
        .merge(pages::routes())
        .route("/isActive", get(cluster::is_active))
        .route("/jmx", get(jmx::beans))
        .route("/metrics", get(monitor::metrics))
        .route("/healthz", get(monitor::health))
        .route("/readyz", get(monitor::readiness))
        .route("/proxy/{*rest}", forward)
        .fallback(async || Refusal::not_found("there is no such route; start at /cluster"))
        .method_not_allowed_fallback(async || {
            Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this route takes other methods; see Allow",
            )
        })
}
