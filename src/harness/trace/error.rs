use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// Why a trace or a list of nodes could not be read: the file, the line, the cause and the remedy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TraceError {
    file: Arc<Path>,
    line: Option<u64>,
    sentence: String,
}

impl TraceError {
    pub(super) fn new(file: &Arc<Path>, line: Option<u64>, sentence: impl Into<String>) -> Self {
        Self { file: Arc::clone(file), line, sentence: sentence.into() }
    }

    pub(super) fn io(file: &Arc<Path>, line: Option<u64>, error: &std::io::Error) -> Self {
        use std::io::ErrorKind;
        let remedy = match error.kind() {
            ErrorKind::NotFound => "check the path",
            ErrorKind::UnexpectedEof => "the file is cut short, so copy it again",
            ErrorKind::InvalidData => "save it as UTF-8 text",
            _ => "check that the file is whole and can be read",
        };
        Self::new(file, line, format!("{error}; {remedy}"))
    }
}

impl fmt::Display for TraceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))?;
        write!(f, ": {}", self.sentence)
    }
}

impl std::error::Error for TraceError {}

/// Enough of a value to recognise it by.
pub(super) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 40;
    let shown: String = text.chars().take(LONGEST).collect();
    format!("`{}{}`", shown.replace(char::is_control, " "), if shown == text { "" } else { "…" })
}
