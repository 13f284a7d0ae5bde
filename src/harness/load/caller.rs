//! A connection that is opened when it is needed, and again after it has failed.

use std::net::SocketAddr;

use prost::Message;

use crate::yarn::client::{Connection, Login};
use crate::yarn::wire::Token;
use crate::yarn::{Class, Fault};

pub(super) struct Caller {
    address: SocketAddr,
    protocol: &'static str,
    identity: Identity,
    connection: Option<Connection>,
}

pub(super) enum Identity {
    User(String),
    Token(Token),
}

impl Caller {
    pub(super) fn new(address: SocketAddr, protocol: &'static str, identity: Identity) -> Self {
        Self { address, protocol, identity, connection: None }
    }

    /// It may be given up half way.
    pub(super) async fn call<A: Message + Default>(
        &mut self,
        method: &str,
        request: &impl Message,
    ) -> Result<A, Fault> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => Connection::open(self.address, self.protocol, self.login())
                .await
                .map_err(|it| it.class.because(format!("{it} at {}", self.address)))?,
        };
        let answer = connection.call(method, request).await;
        if !answer.as_ref().is_err_and(|it| matches!(it.class, Class::Io | Class::Malformed)) {
            self.connection = Some(connection);
        }
        answer
    }

    /// A master's token is replaced when its key rolls.
    pub(super) fn renew(&mut self, token: Token) {
        self.identity = Identity::Token(token);
    }

    fn login(&self) -> Login<'_> {
        match &self.identity {
            Identity::User(user) => Login::User(user),
            Identity::Token(token) => Login::Token(token),
        }
    }
}

/// Whether the same call may succeed later.
pub(super) fn is_passing(fault: &Fault) -> bool {
    matches!(fault.class, Class::Io | Class::Retriable | Class::Standby)
}
