//! YARN on the wire: messages, ids, tokens, and both ends of Hadoop's RPC. It knows no engine.

pub(crate) mod client;
pub(crate) mod credentials;
mod digest;
mod fault;
mod frame;
#[cfg(test)]
mod fuzz;
mod ids;
pub(crate) mod listener;
pub(crate) mod port;
pub(crate) mod token;
pub(crate) mod wire;

pub(crate) use fault::{Class, Fault};

/// The version of Hadoop whose protocols are spoken. Either end can demand a minimum.
pub(crate) const HADOOP_VERSION: &str = "3.5.0";

/// The names of the protocols, as calls give them.
pub(crate) mod protocol {
    pub(crate) const CLIENT: &str = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB";
    pub(crate) const MASTER: &str = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB";
    pub(crate) const TRACKER: &str = "org.apache.hadoop.yarn.server.api.ResourceTrackerPB";
    pub(crate) const ADMIN: &str =
        "org.apache.hadoop.yarn.server.api.ResourceManagerAdministrationProtocolPB";
    pub(crate) const HA: &str = "org.apache.hadoop.ha.HAServiceProtocol";
    pub(crate) const NODE: &str = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB";
}

/// The id that follows a heartbeat's or an allocate call's.
pub(crate) fn next_response_id(id: i32) -> i32 {
    id.wrapping_add(1) & i32::MAX
}
