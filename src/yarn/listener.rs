//! The server's end of Hadoop's RPC: handshakes, calls, and the limits on both.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::digest::{self, Challenge};
use super::frame::{self, CONTEXT_CALL, Frame, PING_CALL, SASL_CALL, UNKNOWN_CALL};
use super::wire::{
    IpcConnectionContext, RequestHeader, RpcRequestHeader, RpcResponseHeader, RpcSasl, RpcStatus,
    SaslState, UserInformation,
};
use super::{Class, Fault};

/// The most that a frame of the handshake may have. Larger calls draw on a common budget.
const SMALL_FRAME: usize = 64 << 10;
/// The budget holds so many of the largest frames.
const LARGE_FRAMES: usize = 4;
/// The bytes of a port's large answers that may wait for their readers.
const WAITING_BYTES: usize = 128 << 20;
/// A connection with so many unanswered calls is not read until one is answered.
const CALLS_OF_ONE: usize = 64;

/// What one port answers.
pub(crate) trait Service: Send + Sync + 'static {
    type Caller: Send + Sync + 'static;

    /// Whether callers must show a token. Otherwise they only say who they are.
    const NEEDS_TOKEN: bool = false;

    fn password(&self, _identifier: &[u8]) -> Result<Vec<u8>, Fault> {
        Err(Class::InvalidToken.because("this port takes no tokens"))
    }

    fn admit(&self, peer: Peer) -> impl Future<Output = Result<Self::Caller, Fault>> + Send;

    fn call(
        &self,
        caller: &Self::Caller,
        method: &RequestHeader,
        request: Bytes,
    ) -> impl Future<Output = Result<Vec<u8>, Fault>> + Send;
}

/// Who has connected.
pub(crate) struct Peer {
    pub(crate) address: IpAddr,
    pub(crate) claims: UserInformation,
    /// The identifier of the token whose password it has proved to know.
    pub(crate) token: Option<Vec<u8>>,
}

/// Those of one port, so that a flood of clients cannot shut out the nodes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) frame: usize,
    pub(crate) connections: usize,
    pub(crate) calls: usize,
    /// For a handshake, for the rest of a frame, and for taking an answer.
    pub(crate) patience: Duration,
    /// Between frames. Clients ping once a minute while they wait.
    pub(crate) idle: Duration,
}

pub(super) struct Port<S> {
    service: S,
    limits: Limits,
    calls: Arc<Semaphore>,
    budget: Arc<Semaphore>,
    outbox: Semaphore,
}

/// Serves until `stop`. Calls that have begun are finished, even if nobody takes their answers.
pub(crate) async fn serve<S: Service>(
    listener: TcpListener,
    service: S,
    limits: Limits,
    stop: CancellationToken,
) {
    let (port, places) = (Port::new(service, limits), Arc::new(Semaphore::new(limits.connections)));
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let Ok((stream, from)) =
            accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept"))
        else {
            // Mostly the process is out of files, which only time can mend.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        // Clients take a closed connection as a reason to try again.
        let Ok(place) = Arc::clone(&places).try_acquire_owned() else { continue };
        let _ = stream.set_nodelay(true);
        let (port, (reader, writer)) = (Arc::clone(&port), stream.into_split());
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            port.converse(reader, writer, from.ip().to_canonical()).await;
            drop(place);
        }));
    }
}

impl<S: Service> Port<S> {
    pub(super) fn new(service: S, limits: Limits) -> Arc<Self> {
        let [calls, budget] = [limits.calls, LARGE_FRAMES * limits.frame]
            .map(|count| Arc::new(Semaphore::new(count)));
        Arc::new(Self { service, limits, calls, budget, outbox: Semaphore::new(WAITING_BYTES) })
    }

    pub(super) async fn converse<W: AsyncWrite + Unpin + Send + 'static>(
        self: Arc<Self>,
        reader: impl AsyncRead + Unpin,
        writer: W,
        address: IpAddr,
    ) {
        let mut reader = BufReader::with_capacity(2048, reader);
        let writer = Arc::new(Writer { half: Mutex::new(writer), patience: self.limits.patience });
        let conversation = async {
            let peer =
                timeout(self.limits.patience, self.greet(&mut reader, &writer, address)).await??;
            let caller = Arc::new(self.service.admit(peer).await?);
            self.take_calls(&mut reader, &writer, caller).await
        };
        if let Err(fault) = conversation.await
            && fault.class != Class::Io
        {
            tracing::warn!(%address, reason = fault.message, "refused a connection");
            let header = RpcRequestHeader { call_id: UNKNOWN_CALL, ..Default::default() };
            writer.send(refusal(&header, &fault, RpcStatus::Fatal)).await;
            // Closing with unread input would reset the connection, and the reason could be lost.
            let mut rest = reader.take(self.limits.frame as u64);
            let _ =
                timeout(self.limits.patience, tokio::io::copy(&mut rest, &mut tokio::io::sink()))
                    .await;
        }
    }

    async fn greet<W: AsyncWrite + Unpin>(
        &self,
        reader: &mut (impl AsyncRead + Unpin),
        writer: &Writer<W>,
        address: IpAddr,
    ) -> Result<Peer, Fault> {
        let mut preamble = [0; 7];
        reader.read_exact(&mut preamble).await?;
        if preamble[..5] != frame::PREAMBLE[..5] {
            return Err(
                Class::Malformed.because("this port speaks version 9 of Hadoop's RPC, and no HTTP")
            );
        }
        let token = match preamble[6] {
            frame::SASL => self.negotiate(reader, writer).await?,
            _ => None,
        };
        if S::NEEDS_TOKEN && token.is_none() {
            return Err(
                Class::AccessDenied.because("this port needs a token; SIMPLE is not enough")
            );
        }
        let context: IpcConnectionContext = expect(reader, CONTEXT_CALL).await?;
        Ok(Peer { address, claims: context.user_info.unwrap_or_default(), token })
    }

    async fn negotiate<W: AsyncWrite + Unpin>(
        &self,
        reader: &mut (impl AsyncRead + Unpin),
        writer: &Writer<W>,
    ) -> Result<Option<Vec<u8>>, Fault> {
        let say = |state: SaslState, token, auths| {
            let header = RpcRequestHeader { call_id: SASL_CALL, ..Default::default() };
            let message = RpcSasl { state: state.into(), token, auths };
            writer.send(Frame::new(&answer_to(&header)).with(&message).finish())
        };
        expect::<RpcSasl>(reader, SASL_CALL).await?;
        if !S::NEEDS_TOKEN {
            say(SaslState::Success, None, Vec::new()).await;
            return Ok(None);
        }
        let challenge = Challenge::new();
        say(SaslState::Negotiate, None, vec![challenge.offer()]).await;
        let RpcSasl { token, auths, .. } = expect(reader, SASL_CALL).await?;
        let Some(response) = token.filter(|_| auths.iter().any(|it| it.method == digest::METHOD))
        else {
            return Ok(None);
        };
        let identifier = Challenge::identifier(&response)?;
        let proof = challenge.verify(&response, &self.service.password(&identifier)?)?;
        say(SaslState::Success, Some(proof), Vec::new()).await;
        Ok(Some(identifier))
    }

    async fn take_calls<W: AsyncWrite + Unpin + Send + 'static>(
        self: &Arc<Self>,
        reader: &mut BufReader<impl AsyncRead + Unpin>,
        writer: &Arc<Writer<W>>,
        caller: Arc<S::Caller>,
    ) -> Result<(), Fault> {
        let unanswered = Arc::new(Semaphore::new(CALLS_OF_ONE));
        loop {
            let turn = Arc::clone(&unanswered).acquire_owned().await;
            if timeout(self.limits.idle, reader.fill_buf()).await??.is_empty() {
                return Ok(());
            }
            let read = async {
                let length = frame::read_length(reader, self.limits.frame).await?;
                let cost = if length > SMALL_FRAME { length as u32 } else { 0 };
                let room = Arc::clone(&self.budget).acquire_many_owned(cost).await;
                Ok::<_, Fault>((frame::read_body(reader, length).await?, room))
            };
            let (mut frame, room) = timeout(self.limits.patience, read).await??;
            let header: RpcRequestHeader = frame::take(&mut frame)?;
            if header.call_id == PING_CALL {
                continue;
            }
            let (method, request) = (frame::take(&mut frame)?, frame::take_encoded(&mut frame)?);
            let Ok(place) = Arc::clone(&self.calls).try_acquire_owned() else {
                let busy = Class::Retriable.because("too many calls are under way; try again");
                writer.send(refusal(&header, &busy, RpcStatus::Error)).await;
                continue;
            };
            let (port, caller, writer) =
                (Arc::clone(self), Arc::clone(&caller), Arc::clone(writer));
            tokio::spawn(async move {
                let answer = port.service.call(&caller, &method, request).await;
                let (frame, _bytes) = port.frame(&header, answer);
                writer.send(frame).await;
                drop((turn, room, place));
            });
        }
    }

    /// Only a call that reads, or one whose answer is kept for a repeat, has a large answer. So that
    /// can be dropped when too many bytes wait already.
    fn frame(
        &self,
        header: &RpcRequestHeader,
        answer: Result<Vec<u8>, Fault>,
    ) -> (Vec<u8>, Option<SemaphorePermit<'_>>) {
        let weighed = answer.and_then(|answer| {
            if answer.len() <= SMALL_FRAME {
                return Ok((answer, None));
            }
            let bytes = self.outbox.try_acquire_many(answer.len().min(WAITING_BYTES) as u32);
            let busy = |_| Class::Retriable.because("too many large answers are unread; try again");
            Ok((answer, Some(bytes.map_err(busy)?)))
        });
        match weighed {
            Ok((answer, bytes)) => {
                (Frame::new(&answer_to(header)).with_encoded(&answer).finish(), bytes)
            }
            Err(fault) => (refusal(header, &fault, RpcStatus::Error), None),
        }
    }
}

struct Writer<W> {
    half: Mutex<W>,
    patience: Duration,
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    /// A client that does not take its answer gets no other: half a frame may have been sent.
    async fn send(&self, frame: Vec<u8>) {
        let mut half = self.half.lock().await;
        if timeout(self.patience, half.write_all(&frame)).await.is_err() {
            let _ = half.shutdown().await;
        }
    }
}

async fn expect<M: prost::Message + Default>(
    reader: &mut (impl AsyncRead + Unpin),
    call: i32,
) -> Result<M, Fault> {
    let mut frame = frame::read(reader, SMALL_FRAME).await?;
    match frame::take::<RpcRequestHeader>(&mut frame)?.call_id {
        id if id == call => frame::take(&mut frame),
        id => Err(Class::Malformed.because(format!("call {id} came where {call} was due"))),
    }
}

fn answer_to(request: &RpcRequestHeader) -> RpcResponseHeader {
    RpcResponseHeader {
        call_id: request.call_id as u32,
        server_ipc_version_num: frame::VERSION.into(),
        client_id: request.client_id.clone(),
        retry_count: request.retry_count,
        ..Default::default()
    }
}

fn refusal(request: &RpcRequestHeader, fault: &Fault, status: RpcStatus) -> Vec<u8> {
    let header = RpcResponseHeader {
        status: status.into(),
        exception_class_name: Some(fault.class.java_name().into()),
        // It can repeat what the caller has sent.
        error_msg: Some(fault.message.chars().take(SMALL_FRAME / 4).collect()),
        error_detail: Some(fault.class.code(status == RpcStatus::Fatal).into()),
        ..answer_to(request)
    };
    Frame::new(&header).finish()
}
