//! Asks a running ResourceManager, with nothing but GET.

use std::cell::Cell;
use std::io::{self, Read};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use ureq::Agent;
use ureq::http::Uri;

use super::answer;
use super::history::History;
use crate::harness::trace::{Source, Stream};

const APPS: &str = "/ws/v1/cluster/apps";
/// A server may refuse any of these. Keys from a later one replace those from an earlier one.
const OTHER_ROUTES: [&str; 5] = [
    "/ws/v1/cluster/nodes",
    "/ws/v1/cluster/get-node-labels",
    "/ws/v1/cluster/scheduler",
    "/conf",
    "/ws/v1/cluster/scheduler-conf",
];
const LARGEST_ANSWER_GIB: u64 = 2;
const MOST_REDIRECTS: u32 = 5;
const SAVE_THEM: &str = "save the answers of /ws/v1/cluster/apps, nodes and scheduler with \
    `curl -L --negotiate -u : -H 'Accept: application/json' URL -o FILE`, and import the files";

pub(crate) struct Server {
    /// Without a slash at its end.
    base: String,
    user: Option<String>,
    agent: Agent,
}

/// A body whose error is kept, since only that tells what has become of the connection.
struct Watched<R>(R, Rc<Cell<Option<io::Error>>>);

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            let kind = error.kind();
            self.1.set(Some(error));
            kind.into()
        })
    }
}

enum Failure {
    /// It has answered, but not with what was asked for.
    Refused {
        cause: String,
        remedy: String,
    },
    Broken(String),
}

impl Server {
    /// `None` if this is the name of a file.
    pub(crate) fn named(
        source: &Path,
        user: Option<&str>,
        timeout: Duration,
    ) -> Result<Option<Self>, String> {
        let Some(text) = source.to_str().filter(|it| !source.exists() && is_address(it)) else {
            return Ok(None);
        };
        let config = Agent::config_builder()
            .timeout_global(Some(timeout))
            .max_redirects(MOST_REDIRECTS)
            .proxy(None)
            .accept("application/json");
        let (user, agent) = (user.map(String::from), config.build().into());
        Ok(Some(Self { base: base(text)?, user, agent }))
    }

    pub(crate) fn read(&self, history: &mut History) -> Result<(), String> {
        for route in [APPS].into_iter().chain(OTHER_ROUTES) {
            let url = format!("{}{route}", self.base);
            match self.get(&url, history) {
                Ok(false) if route == APPS => {
                    let remedy = "give the address of a ResourceManager's web port";
                    return Err(format!("{url}: the answer lists no applications; {remedy}"));
                }
                Ok(_) => history.sources.push(url),
                Err(Failure::Refused { cause, .. }) if route != APPS => {
                    history.passed_over.push(format!("{url}: {cause}"));
                }
                Err(Failure::Refused { cause, remedy }) => {
                    return Err(format!("{url}: {cause}; {remedy}"));
                }
                Err(Failure::Broken(sentence)) => return Err(format!("{url}: {sentence}")),
            }
        }
        Ok(())
    }

    /// Returns whether the answer was of any use.
    fn get(&self, url: &str, history: &mut History) -> Result<bool, Failure> {
        let user = self.user.iter().map(|user| ("user.name", user));
        let body = self.agent.get(url).query_pairs(user).call()?.into_body();
        let text = body.into_with_config().limit(LARGEST_ANSWER_GIB << 30).reader();
        let broken = Rc::default();
        let mut source = Source::new(&Path::new("line").into(), Watched(text, Rc::clone(&broken)));
        let is_json = source.peek_word().is_ok_and(|first| first == Some(b'{'));
        match (is_json.then(|| answer::read(Stream::new(source), history)), broken.take()) {
            (_, Some(error)) => Err(ureq::Error::from(error).into()),
            (Some(read), None) => read.map_err(|error| Failure::Broken(error.to_string())),
            (None, None) => Err(Failure::Refused {
                cause: "the answer is not JSON".into(),
                remedy: "give the address of a ResourceManager's web port".into(),
            }),
        }
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        Self::Broken(match error {
            ureq::Error::StatusCode(status) => {
                let remedy = match status {
                    401 | 403 => format!("name a user with --user, or under Kerberos {SAVE_THEM}"),
                    500.. => "try again when a ResourceManager is active".into(),
                    _ => "give the address of a ResourceManager's web port".into(),
                };
                return Self::Refused { cause: format!("the status is {status}"), remedy };
            }
            ureq::Error::Timeout(_) => "the answer took too long; raise --timeout".into(),
            ureq::Error::TooManyRedirects => {
                "the redirects do not end; try again when a ResourceManager is active".into()
            }
            ureq::Error::TlsRequired => format!("it redirects to https; {SAVE_THEM}"),
            ureq::Error::BodyExceedsLimit(_) => {
                format!("the answer is above the limit of {LARGEST_ANSWER_GIB} GiB; {SAVE_THEM}")
            }
            other => format!("{other}; check the address, and that the ResourceManager is up"),
        })
    }
}

/// A URL, or `host:port`.
fn is_address(text: &str) -> bool {
    let authority = text.split('/').next().unwrap_or_default();
    let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    has_port || text.contains("://")
}

/// The address of any page of a ResourceManager's, cut back to its root. A gateway's path stays.
fn base(text: &str) -> Result<String, String> {
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    // This message does not repeat the address, which may have a password.
    if rest.split('/').next().is_some_and(|authority| authority.contains('@')) {
        return Err(format!("the address has a login; use --user, or {SAVE_THEM}"));
    }
    if !scheme.eq_ignore_ascii_case("http") {
        return Err(format!("{text}: only http:// can be asked; {SAVE_THEM}"));
    }
    let wrong = || format!("{text}: this is no address; write one like http://localhost:8088");
    let uri: Uri = format!("http://{rest}").parse().map_err(|_| wrong())?;
    let authority = uri.authority().ok_or_else(wrong)?;
    // Otherwise a mistyped port would be taken for port 80.
    if authority.port().is_none() && authority.as_str() != authority.host() {
        return Err(wrong());
    }
    let segments = uri.path().split('/').filter(|segment| !segment.is_empty());
    let gateway = segments.take_while(|segment| !["ws", "cluster", "ui2"].contains(segment));
    Ok(gateway.fold(format!("http://{authority}"), |base, segment| format!("{base}/{segment}")))
}
