//! The client's end of Hadoop's RPC, with one call at a time.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use subtle::ConstantTimeEq;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, ToSocketAddrs};
use tokio::time::timeout;

use super::frame::{self, CONTEXT_CALL, Frame, SASL_CALL};
use super::wire::{
    IpcConnectionContext, RequestHeader, RpcKind, RpcRequestHeader, RpcResponseHeader, RpcSasl,
    RpcStatus, SaslAuth, SaslState, Token, UserInformation,
};
use super::{Class, Fault, digest, token};

/// Hadoop's own limits.
const LARGEST_ANSWER: usize = 128 << 20;
const PATIENCE: Duration = Duration::from_secs(120);

/// Who connects.
#[derive(Clone, Copy)]
pub(crate) enum Login<'a> {
    #[cfg_attr(
        not(feature = "harness"),
        expect(dead_code, reason = "the server shows only tokens")
    )]
    User(&'a str),
    Token(&'a Token),
}

/// After a [`Class::Io`] failure, or a call that was given up half way, it is of no more use.
pub(crate) struct Connection {
    stream: BufReader<TcpStream>,
    protocol: &'static str,
    client_id: [u8; 16],
    calls: i32,
}

impl Connection {
    pub(crate) async fn open(
        address: impl ToSocketAddrs,
        protocol: &'static str,
        login: Login<'_>,
    ) -> Result<Self, Fault> {
        let stream = timeout(PATIENCE, TcpStream::connect(address)).await??;
        stream.set_nodelay(true)?;
        let stream = BufReader::with_capacity(2048, stream);
        let mut connection = Self { stream, protocol, client_id: token::random(), calls: 0 };
        let mode = if matches!(login, Login::Token(_)) { frame::SASL } else { 0 };
        connection.stream.write_all(&[&frame::PREAMBLE[..], &[mode]].concat()).await?;
        let effective_user = match login {
            Login::User(user) => Some(user.into()),
            Login::Token(token) => connection.prove(token).await.map(|()| None)?,
        };
        let user_info = Some(UserInformation { effective_user, real_user: None });
        let context = IpcConnectionContext { user_info, protocol: protocol.into() };
        let frame = connection.frame(CONTEXT_CALL).with(&context).finish();
        connection.stream.write_all(&frame).await?;
        Ok(connection)
    }

    pub(crate) async fn call<A: Message + Default>(
        &mut self,
        method: &str,
        request: &impl Message,
    ) -> Result<A, Fault> {
        self.calls = super::next_response_id(self.calls);
        let method = RequestHeader {
            method_name: method.into(),
            declaring_class_protocol_name: self.protocol.into(),
            client_protocol_version: 1,
        };
        let frame = self.frame(self.calls).with(&method).with(request);
        frame::take(&mut self.exchange(frame).await?)
    }

    async fn prove(&mut self, token: &Token) -> Result<(), Fault> {
        let hello = RpcSasl { state: SaslState::Negotiate.into(), ..Default::default() };
        let offers: RpcSasl =
            frame::take(&mut self.exchange(self.frame(SASL_CALL).with(&hello)).await?)?;
        let offer = offers.auths.into_iter().find(|auth| auth.method == digest::METHOD);
        let offer =
            offer.ok_or_else(|| Class::AccessDenied.because("that port takes no tokens"))?;
        let (response, expected) = digest::respond(offer.challenge(), token)?;
        let auths = vec![SaslAuth { challenge: None, ..offer }];
        let claim = RpcSasl { state: SaslState::Initiate.into(), token: Some(response), auths };
        let verdict: RpcSasl =
            frame::take(&mut self.exchange(self.frame(SASL_CALL).with(&claim)).await?)?;
        match verdict.token().ct_eq(&expected).into() {
            true => Ok(()),
            false => {
                Err(Class::AccessDenied.because("the server does not know the token's password"))
            }
        }
    }

    fn frame(&self, call_id: i32) -> Frame {
        let client_id = if call_id == SASL_CALL { Vec::new() } else { self.client_id.into() };
        let rpc_kind = RpcKind::ProtocolBuffer.into();
        Frame::new(&RpcRequestHeader { rpc_kind, call_id, client_id, ..Default::default() })
    }

    async fn exchange(&mut self, frame: Frame) -> Result<Bytes, Fault> {
        let exchange = async {
            self.stream.write_all(&frame.finish()).await?;
            frame::read(&mut self.stream, LARGEST_ANSWER).await
        };
        let mut answer = timeout(PATIENCE, exchange).await??;
        let header: RpcResponseHeader = frame::take(&mut answer)?;
        if header.status == RpcStatus::Success as i32 {
            return Ok(answer);
        }
        // Hadoop's servers add a stack trace.
        let message = header.error_msg().split("\n\tat ").next().unwrap_or_default();
        Err(Class::from_java_name(header.exception_class_name()).because(message))
    }
}
