//! All that a command prints or logs goes through here, so that users' text stays text.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};

use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format;

use crate::Printable;

/// Writes a line of results. A reader that has had enough, such as `head`, is no error.
pub(super) fn print(text: impl Display) -> io::Result<()> {
    match writeln!(io::stdout().lock(), "{}", in_lines(&text.to_string())) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Writes a line that is no result. Nothing can be done if standard error is closed.
pub(super) fn say(text: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{}", in_lines(&text.to_string()));
}

/// Logs one line for each event, at `level` unless `HEDDLE_LOG` says otherwise.
pub(super) fn start_log(level: &str) {
    let filter = EnvFilter::try_from_env("HEDDLE_LOG").unwrap_or_else(|_| EnvFilter::new(level));
    let field =
        |line: &mut format::Writer<'_>, field: &tracing::field::Field, value: &dyn fmt::Debug| {
            let name =
                if field.name() == "message" { Cow::from("") } else { format!("{field}=").into() };
            write!(line, "{name}{}", Printable(&format!("{value:?}")))
        };
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    // To report that standard error is closed would panic in whichever task logs.
    let log = log.with_ansi(io::stderr().is_terminal()).log_internal_errors(false);
    log.fmt_fields(format::debug_fn(field).delimited(" ")).init();
}

/// Keeps the line ends and tabs with which a command lays its output out.
fn in_lines(text: &str) -> String {
    let parts = text.split_inclusive(['\n', '\t']).map(|part| {
        let own = part.trim_end_matches(['\n', '\t']);
        format!("{}{}", Printable(own), &part[own.len()..])
    });
    parts.collect()
}
