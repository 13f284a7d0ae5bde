//! How many submissions a second `heddle serve` makes durable, and how soon it then serves again.
//!
//! ```sh
//! cargo bench --bench durable
//! ```

#[path = "../tests/support/mod.rs"]
mod support;
#[path = "../src/yarn/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the server and the tests use the rest")]
mod yarn;

use std::io::Write;
use std::time::Instant;

use futures_util::future::join_all;

use self::support::peers::Ports;
use self::support::{Process, write_conf};

const APPS: usize = 10_000;
const CLIENTS: usize = 50;
/// About what a Spark job's launch context has.
const COMMAND_BYTES: usize = 2000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    // The system's folder for temporary files may be in memory, where a sync costs nothing.
    let (ports, folder) = (Ports::free(), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?);
    write_conf(
        folder.path(),
        ports.keys("").iter().chain(&[("heddle.store.dir".into(), "state".into())]),
    );
    let serve = || Process::serve(folder.path(), &[]);

    let (mut file, began) = (std::fs::File::create(folder.path().join("probe"))?, Instant::now());
    (0..200)
        .try_for_each(|_| file.write_all(&[0; COMMAND_BYTES]).and_then(|()| file.sync_data()))?;
    let syncs = 200.0 / began.elapsed().as_secs_f64();

    let server = serve();
    let clients = join_all((0..CLIENTS).map(|_| ports.client("ana"))).await;
    let began = Instant::now();
    join_all(clients.into_iter().map(async |mut client| {
        for _ in 0..APPS / CLIENTS {
            client
                .submit(|it| it.am_container_spec.command = vec!["x".repeat(COMMAND_BYTES)])
                .await
                .expect("it is accepted");
        }
    }))
    .await;
    let rate = APPS as f64 / began.elapsed().as_secs_f64();
    println!(
        "{rate:.0} durable submissions a second from {CLIENTS} clients: {:.1} times the disk's {syncs:.0} syncs",
        rate / syncs
    );

    drop(server);
    let (began, _server) = (Instant::now(), serve());
    let mut client = ports.client("ana").await;
    client.draft().await.expect("it serves");
    println!(
        "after kill -9 it served again in {:.2} s, with {} applications",
        began.elapsed().as_secs_f64(),
        client.apps().await.len()
    );
    Ok(())
}
