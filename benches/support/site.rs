//! A ResourceManager in a process of its own, with one queue and free ports on loopback.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

const HADOOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/hadoop/rm");
/// The first start of Hadoop also fetches it.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy)]
pub(crate) enum Kind {
    Heddle,
    Hadoop,
}

/// The process is killed when this is dropped.
pub(crate) struct Site {
    process: Child,
    folder: TempDir,
}

impl Site {
    /// It returns once the server listens. The keys are the scheduler's.
    pub(crate) fn start(kind: Kind, mut keys: Vec<(String, String)>) -> io::Result<Self> {
        let folder = TempDir::new()?;
        let names = ["", "scheduler.", "resource-tracker.", "admin.", "webapp."];
        let probes = names.iter().map(|_| TcpListener::bind("127.0.0.1:0"));
        let probes = probes.collect::<io::Result<Vec<_>>>()?;
        let ports = probes
            .into_iter()
            .map(|it| it.local_addr())
            .collect::<io::Result<Vec<SocketAddr>>>()?;
        let addresses = names.iter().zip(&ports);
        let addresses = addresses
            .map(|(name, at)| (format!("yarn.resourcemanager.{name}address"), at.to_string()));
        write(&folder.path().join("yarn-site.xml"), addresses)?;
        let queues = [("root.queues", "default"), ("root.default.capacity", "100")];
        keys.extend(
            queues.map(|(key, value)| (format!("yarn.scheduler.capacity.{key}"), value.into())),
        );
        write(&folder.path().join("capacity-scheduler.xml"), keys.into_iter())?;

        let mut command = match kind {
            Kind::Heddle => Command::new(env!("CARGO_BIN_EXE_heddle")),
            Kind::Hadoop => Command::new(HADOOP),
        };
        if let Kind::Heddle = kind {
            // Hadoop stores nothing by default.
            command.args(["serve", "--set", "yarn.resourcemanager.recovery.enabled=false"]);
            command.arg("--conf").env("HEDDLE_LOG", "error");
        }
        let process = command.arg(folder.path()).stdin(Stdio::null()).spawn()?;
        let (mut site, began) = (Self { process, folder }, Instant::now());
        while ports[..3].iter().any(|port| TcpStream::connect(port).is_err()) {
            if site.process.try_wait()?.is_some() || began.elapsed() > PATIENCE {
                return Err(io::Error::other(format!("{kind:?} did not start")));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(site)
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

fn write(file: &Path, keys: impl Iterator<Item = (String, String)>) -> io::Result<()> {
    let rows = keys.map(|(key, value)| {
        format!("<property><name>{key}</name><value>{value}</value></property>\n")
    });
    std::fs::write(file, format!("<configuration>\n{}</configuration>\n", String::from_iter(rows)))
}
