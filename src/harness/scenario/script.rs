//! From a file's lines to its steps, and back.

use std::path::Path;

use super::command::Command;
use super::error::Mistake;

/// A command, with what it is expected to print.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    /// Where it starts. The first line is 1.
    pub(crate) line: usize,
    /// Its lines, joined.
    pub(crate) text: String,
    pub(crate) command: Command,
    pub(crate) expected: Vec<Expectation>,
    /// Where its last continuation is.
    last_line: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct Expectation {
    pub(crate) line: usize,
    pub(crate) text: String,
}

struct Written {
    line: usize,
    last_line: usize,
    text: String,
    expected: Vec<Expectation>,
}

/// The steps, or the first mistake with its line.
pub(super) fn parse(text: &str, folder: &Path) -> Result<Vec<Step>, (usize, Mistake)> {
    let step = |Written { line, last_line, text, expected }| {
        let command = Command::parse(&text, folder).map_err(|mistake| (line, mistake))?;
        Ok(Step { line, text, command, expected, last_line })
    };
    gather(text)?.into_iter().map(step).collect()
}

fn gather(text: &str) -> Result<Vec<Written>, (usize, Mistake)> {
    let mut commands: Vec<Written> = Vec::new();
    // A scenario that is indented as a whole, as in a string literal, keeps its meaning.
    let mut margin = None;
    for (line, whole) in (1..).zip(lines(text)) {
        let whole = whole.trim_start_matches('\u{feff}');
        let (content, indent) = (whole.trim(), indent(whole).len());
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        let continues = indent > *margin.get_or_insert(indent);
        match (content.strip_prefix('>'), commands.last_mut()) {
            (Some(_), None) => {
                return Err((line, "no command comes before this expectation; add one".into()));
            }
            (Some(text), Some(last)) => {
                last.expected.push(Expectation { line, text: text.trim().into() });
            }
            (None, Some(last)) if continues && !last.expected.is_empty() => {
                let mistake = "an indented line follows an expectation; remove the indent, or \
                               move the line up to its command";
                return Err((line, mistake.into()));
            }
            (None, Some(last)) if continues => {
                last.text.extend([" ", content]);
                last.last_line = line;
            }
            (None, _) => {
                let (text, expected) = (content.into(), Vec::new());
                commands.push(Written { line, last_line: line, text, expected });
            }
        }
    }
    Ok(commands)
}

/// The text with each step's expectations replaced. Every other byte stays.
pub(super) fn rewrite(text: &str, steps: &[Step], expectations: &[Vec<String>]) -> String {
    let mut lines: Vec<String> = lines(text).map(String::from).collect();
    let first = lines.first().map_or("", |line| line_end(line));
    let end = if first.is_empty() { "\n" } else { first }.to_owned();
    for (step, new) in steps.iter().zip(expectations) {
        if step.expected.iter().map(|old| &old.text).eq(new) {
            continue;
        }
        let margin = indent(&lines[step.line - 1]).to_owned();
        step.expected.iter().for_each(|old| lines[old.line - 1].clear());
        let place = &mut lines[step.expected.first().map_or(step.last_line, |old| old.line) - 1];
        if !place.is_empty() && line_end(place).is_empty() {
            place.push_str(&end);
        }
        place.extend(new.iter().flat_map(|text| [&margin, "> ", text, &end]));
    }
    lines.concat()
}

/// The lines with their ends, which may be those of Unix, Windows or the old Macintosh.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(if text.contains('\n') { '\n' } else { '\r' })
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

fn line_end(line: &str) -> &str {
    &line[line.trim_end_matches(['\r', '\n']).len()..]
}
