//! Which rack a host is in, by Hadoop's table or by the operator's script.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::PathBuf;

use tokio::process::Command;
use tokio::sync::Semaphore;

use crate::HadoopConf;
use crate::Typed;
use crate::server::system;

const DEFAULT_RACK: &str = "/default-rack";
const SCRIPT_KEY: &str = "net.topology.script.file.name";
const SCRIPTS_AT_ONCE: usize = 8;

pub(crate) struct Racks {
    table: HashMap<String, String>,
    script: Option<PathBuf>,
    running: Semaphore,
}

impl Racks {
    pub(crate) fn new(conf: &HadoopConf) -> Typed<Self> {
        let table = conf.file("net.topology.table.file.name")?.unwrap_or_default();
        let rows = table
            .split(['\n', '\r'])
            .filter(|line| !line.trim_start().starts_with('#'))
            .filter_map(|line| {
                let mut words = line
                    .split(|it: char| it.is_whitespace() || it == ',')
                    .filter(|it| !it.is_empty());
                Some((words.next()?.to_lowercase(), words.next()?.into()))
            });
        let script = conf.path(SCRIPT_KEY)?;
        if let Some(missing) = script.as_ref().filter(|path| !path.exists()) {
            let cause = format!("there is no {}", missing.display());
            return Err(conf.refuse(SCRIPT_KEY, cause, "create it, or unset the key"));
        }
        Ok(Self { table: rows.collect(), script, running: Semaphore::new(SCRIPTS_AT_ONCE) })
    }

    /// Like Hadoop, this gives the script an address, so no node's own text reaches it.
    pub(super) async fn of(&self, host: &str, address: IpAddr) -> String {
        let listed =
            self.table.get(&host.to_lowercase()).or_else(|| self.table.get(&address.to_string()));
        let (None, Some(script)) = (listed, &self.script) else {
            return listed.map_or(DEFAULT_RACK, |rack| rack).into();
        };
        let _turn = self.running.acquire().await;
        let printed =
            system::output(Command::new(script).arg(address.to_string())).await.unwrap_or_default();
        printed.split_whitespace().next().map(Into::into).unwrap_or_else(|| {
            tracing::warn!(host, script = %script.display(), "the script gave no rack");
            DEFAULT_RACK.into()
        })
    }
}
