use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// Why a trace or a list of nodes could not be read: the file, the line, the cause and the remedy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TraceError(String);

impl TraceError {
    pub(super) fn new(file: &Arc<Path>, line: Option<u64>, sentence: impl Into<String>) -> Self {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        Self(format!("{}{line}: {}", file.display(), sentence.into()))
    }

    /// From a message that names its place already.
    pub(super) fn placed(message: String) -> Self {
        Self(message)
    }

    pub(super) fn io(file: &Arc<Path>, line: Option<u64>, error: &std::io::Error) -> Self {
        use std::io::ErrorKind;
        let remedy = match error.kind() {
            ErrorKind::NotFound => "check the path",
            ErrorKind::UnexpectedEof => "the file is cut short, so copy it again",
            ErrorKind::InvalidData | ErrorKind::FileTooLarge => "save it as UTF-8 text",
            _ => "check that the file is whole and can be read",
        };
        Self::new(file, line, format!("{error}; {remedy}"))
    }
}

impl fmt::Display for TraceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for TraceError {}

/// Enough of a value to recognise it by.
pub(super) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 40;
    let shown: String = text.chars().take(LONGEST).collect();
    format!("`{}{}`", shown.replace(char::is_control, " "), if shown == text { "" } else { "…" })
}
