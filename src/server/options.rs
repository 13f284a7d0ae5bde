//! The settings that hold for as long as the process runs.

use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, lookup_host};

use super::ServerError;
use super::conf::{Conf, rm};
use crate::yarn::listener::Limits;
pub(super) use crate::yarn::port::Port;
use crate::yarn::token::Hash;

/// Thousands of nodes connect at once after a restart.
const BACKLOG: u32 = 4096;

/// After `heddle.`.
const OWN_KEYS: [&str; 12] = [
    "rest.max-body-bytes",
    "rest.max-connections",
    "rest.max-requests",
    "rest.open-writes",
    "rest.token-file",
    "rpc.idle-timeout-ms",
    "rpc.max-calls",
    "rpc.max-connections",
    "rpc.timeout-ms",
    "store.dir",
    "zk.max-request-bytes",
    "zk.root",
];

pub(super) struct Options {
    /// As it was at start-up.
    pub(super) conf: Conf,
    /// Which of a pair this is.
    pub(super) ha_id: Option<String>,
    pub(super) hash: Hash,
    pub(super) limits: Limits,
    pub(super) heartbeat_interval: Duration,
    pub(super) node_expiry: Duration,
    pub(super) master_expiry: Duration,
    pub(super) container_expiry: Duration,
    pub(super) recovery_wait: Duration,
    pub(super) max_ended_apps: usize,
    pub(super) has_labels: bool,
    pub(super) aggregates_logs: bool,
}

impl Options {
    pub(super) async fn read(conf: Conf) -> Result<Self, ServerError> {
        refuse_security_that_is_not_given(&conf)?;
        refuse_unknown_keys(&conf)?;
        let expiry = |key: &str| conf.millis(key, 600_000);
        Ok(Self {
            ha_id: ha_id(&conf).await?,
            hash: hash(&conf)?,
            limits: Limits {
                frame: conf.number("ipc.maximum.data.length", 8 << 20)?.min(128 << 20) as usize,
                connections: conf.number("heddle.rpc.max-connections", 65_536)? as usize,
                calls: conf.number("heddle.rpc.max-calls", 8192)? as usize,
                patience: conf.millis("heddle.rpc.timeout-ms", 20_000)?,
                idle: conf.millis("heddle.rpc.idle-timeout-ms", 180_000)?,
            },
            heartbeat_interval: conf.millis(&rm("nodemanagers.heartbeat-interval-ms"), 1000)?,
            node_expiry: expiry("yarn.nm.liveness-monitor.expiry-interval-ms")?,
            master_expiry: conf.millis("yarn.am.liveness-monitor.expiry-interval-ms", 900_000)?,
            container_expiry: expiry(&rm("rm.container-allocation.expiry-interval-ms"))?,
            recovery_wait: conf
                .millis(&rm("work-preserving-recovery.scheduling-wait-ms"), 10_000)?,
            max_ended_apps: conf.number(&rm("max-completed-applications"), 1000)? as usize,
            has_labels: conf.flag("yarn.node-labels.enabled")?,
            aggregates_logs: conf.flag("yarn.log-aggregation-enable")?,
            conf,
        })
    }

    /// The host and port by which others know one of this server's ports.
    pub(super) fn address(&self, port: Port) -> Result<(String, u16), ServerError> {
        address(&self.conf, port, self.ha_id.as_deref())
    }

    pub(super) async fn listen(&self, port: Port) -> Result<TcpListener, ServerError> {
        let (host, number) = self.address(port)?;
        let host = self.conf.text(&rm("bind-host"))?.unwrap_or(host);
        let listen = async {
            let found = lookup_host((&*host, number)).await?.min_by_key(|it| it.is_ipv6());
            let address = found.ok_or(std::io::ErrorKind::AddrNotAvailable)?;
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        };
        listen.await.map_err(|error| {
            let remedy = "stop what has that port, or set another address";
            let reason = format!("cannot listen on {host}:{number}: {error}; {remedy}");
            ServerError::setting(port.key(), reason)
        })
    }
}

/// That of one of a pair, or of the only one.
pub(super) fn address(
    conf: &Conf,
    port: Port,
    id: Option<&str>,
) -> Result<(String, u16), ServerError> {
    port.address(id, |key| conf.text(key))
}

/// Unless it is set, this is the only one of the pair whose host is this machine.
async fn ha_id(conf: &Conf) -> Result<Option<String>, ServerError> {
    if !conf.flag(&rm("ha.enabled"))? {
        return Ok(None);
    }
    let (key, ids, set) = (rm("ha.id"), conf.list(&rm("ha.rm-ids"))?, conf.text(&rm("ha.id"))?);
    let mut own = Vec::new();
    for id in &ids {
        let host = address(conf, Port::Client, Some(id))?.0;
        if set.as_ref() == Some(id) || (set.is_none() && TcpListener::bind((host, 0)).await.is_ok())
        {
            own.push(id.clone());
        }
    }
    let unclear = format!("it is not clear which this is; set it to one of ha.rm-ids, {ids:?}");
    let [id] = own.try_into().map_err(|_| ServerError::setting(&key, unclear))?;
    Ok(Some(id))
}

fn hash(conf: &Conf) -> Result<Hash, ServerError> {
    let key = "hadoop.security.secret-manager.key-generator.algorithm";
    match conf.text(key)?.map(|name| name.to_lowercase()).as_deref() {
        None | Some("hmacsha1") => Ok(Hash::Sha1),
        Some("hmacsha256") => Ok(Hash::Sha256),
        Some(_) => {
            Err(ServerError::setting(key, "Heddle has only HmacSHA1 and HmacSHA256; use one"))
        }
    }
}

/// A slip in the key of the store or of the token would go unnoticed until it mattered.
fn refuse_unknown_keys(conf: &Conf) -> Result<(), ServerError> {
    let is_unknown =
        |key: &&str| key.strip_prefix("heddle.").is_some_and(|it| !OWN_KEYS.contains(&it));
    conf.keys.iter().map(|(key, _)| key).find(is_unknown).map_or(Ok(()), |key| {
        let nearest =
            OWN_KEYS.iter().min_by_key(|it| strsim::osa_distance(&key["heddle.".len()..], it));
        Err(ServerError::setting(
            key,
            format!("there is no such key; did you mean heddle.{}?", nearest.unwrap_or(&"")),
        ))
    })
}

/// Serving with less protection than the files ask for would leave a cluster open in silence.
fn refuse_security_that_is_not_given(conf: &Conf) -> Result<(), ServerError> {
    let demands: [(&str, &[&str], &str); 6] = [
        ("hadoop.security.authentication", &["simple"], "Kerberos"),
        ("hadoop.http.authentication.type", &["simple"], "authentication of that kind"),
        ("hadoop.rpc.protection", &["authentication"], "integrity or privacy on the wire"),
        ("hadoop.security.sasl.mechanism", &["digest-md5"], "other SASL mechanism"),
        ("hadoop.security.authorization", &["false"], "service-level access lists"),
        ("yarn.http.policy", &["http_only", "http_and_https"], "HTTPS"),
    ];
    for (key, given, lacking) in demands {
        let asked = conf.list(key)?;
        if !asked.is_empty() && !asked.iter().any(|it| given.contains(&&*it.to_lowercase())) {
            let remedy = format!("set it to {} if the cluster can do without", given[0]);
            return Err(ServerError::setting(key, format!("Heddle has no {lacking}; {remedy}")));
        }
    }
    Ok(())
}
