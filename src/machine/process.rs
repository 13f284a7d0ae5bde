//! Runs a program that may hang, without the signal handler that crates for this would install in
//! the host's process.

use std::io::{self, ErrorKind, Read};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

const MAX_OUTPUT_MIB: u64 = 16;
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Like [`Command::output`], but the child is killed if it takes too long or says too much.
pub(super) fn output_within(command: &mut Command, timeout: Duration) -> io::Result<Output> {
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let output = collect(&mut child, timeout);
    if output.is_err() {
        let _ = child.kill();
        // A process that is stuck in a driver outlives even a kill, so nobody may wait for it here.
        let _ = thread::Builder::new().spawn(move || child.wait());
    }
    output
}

fn collect(child: &mut Child, timeout: Duration) -> io::Result<Output> {
    let start = Instant::now();
    let time_left = || timeout.checked_sub(start.elapsed()).ok_or(ErrorKind::TimedOut);
    let receive = |pipe: Receiver<_>| pipe.recv_timeout(time_left()?).or(Err(ErrorKind::TimedOut));
    let (stdout, stderr) = (drain(child.stdout.take())?, drain(child.stderr.take())?);
    let (stdout, stderr) = (receive(stdout)??, receive(stderr)??);
    loop {
        match child.try_wait()? {
            Some(status) => return Ok(Output { status, stdout, stderr }),
            None => thread::sleep(time_left()?.min(POLL_INTERVAL)),
        }
    }
}

/// Reads a pipe to its end, on a thread of its own.
fn drain(pipe: Option<impl Read + Send + 'static>) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let pipe = pipe.ok_or(ErrorKind::BrokenPipe)?;
    let read = move || {
        let (limit, mut bytes) = (MAX_OUTPUT_MIB << 20, Vec::new());
        if pipe.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
            return Err(io::Error::other(format!("it wrote more than {MAX_OUTPUT_MIB} MiB")));
        }
        Ok(bytes)
    };
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(read()))?;
    Ok(receiver)
}
