//! Tells where in a file a table begins, and what separates its cells.

use std::io::{self, ErrorKind, Read};

use csv::{ReaderBuilder, StringRecord};

use super::TraceError;
use super::source::Source;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// What is put between the columns of a table of fixed widths.
const UNIT_SEPARATOR: u8 = 0x1f;
/// How far down a title may push the header.
const HEAD_LINES: usize = 20;
const HEAD_BYTES: u64 = 1 << 16;
const LONGEST_LINE: usize = 1 << 20;

/// Text in which every line, even the last, ends in one line feed.
pub(super) struct Lines {
    pub(super) source: Source,
    previous: u8,
    length: usize,
    /// The positions in a line at which a space separates two cells.
    gaps: Vec<usize>,
    /// The bytes that have been read for the present row, which quotes can make many lines long.
    pub(super) row_length: Option<usize>,
    /// Whether the end has been reached, in the middle of a line.
    pub(super) was_cut: bool,
    /// Whether more was asked for than there is.
    pub(super) has_ended: bool,
}

impl Lines {
    pub(super) fn new(source: Source) -> Self {
        let (gaps, was_cut, has_ended) = Default::default();
        Self { source, previous: b'\n', length: 0, gaps, row_length: None, was_cut, has_ended }
    }

    pub(super) fn of_table(source: Source, layout: &Layout) -> Self {
        Self { gaps: layout.gaps.clone(), ..Self::new(source) }
    }
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut kept = 0;
        while kept == 0 && !buffer.is_empty() {
            let mut count = self.source.read(buffer)?;
            if count == 0 && self.length == 0 {
                self.has_ended = true;
                break;
            } else if count == 0 {
                (buffer[0], count, self.was_cut) = (b'\n', 1, true);
            }
            for index in 0..count {
                let (byte, previous) = (buffer[index], self.previous);
                self.previous = byte;
                buffer[kept] = match byte {
                    b'\n' if previous == b'\r' => continue,
                    b'\r' => b'\n',
                    b' ' if self.gaps.binary_search(&self.length).is_ok() => UNIT_SEPARATOR,
                    other => other,
                };
                self.length = if buffer[kept] == b'\n' { 0 } else { self.length + 1 };
                kept += 1;
            }
        }
        self.row_length.iter_mut().for_each(|length| *length += kept);
        let cause = match self.row_length {
            _ if self.length > LONGEST_LINE => "a line is longer than 1 MiB",
            Some(length) if length > 2 * LONGEST_LINE => "a row goes on for over 2 MiB",
            _ => return Ok(kept),
        };
        Err(io::Error::new(ErrorKind::FileTooLarge, cause))
    }
}

/// The first lines of a file, from which its layout is told.
pub(super) struct Head(pub(super) Vec<String>);

#[derive(Clone)]
pub(super) struct Layout {
    /// That of the header, from 0.
    pub(super) line: usize,
    pub(super) delimiter: u8,
    has_quotes: bool,
    gaps: Vec<usize>,
}

impl Head {
    pub(super) fn read(source: &Source) -> Result<Self, TraceError> {
        let mut bytes = Vec::new();
        let read = Lines::new(source.again()?).take(HEAD_BYTES).read_to_end(&mut bytes);
        read.map_err(|error| TraceError::io(&source.file, None, &error))?;
        Ok(Self(String::from_utf8_lossy(&bytes).lines().map(String::from).collect()))
    }

    /// The first row of which `is_wanted` holds. It sees the cells as names of columns.
    pub(super) fn find(&self, is_wanted: fn(&Header) -> bool) -> Option<Layout> {
        let layouts = |line| {
            DELIMITERS.map(|delimiter| Layout {
                line,
                delimiter,
                has_quotes: true,
                gaps: Vec::new(),
            })
        };
        (0..self.0.len().min(HEAD_LINES)).flat_map(layouts).find(|it| self.has(it, is_wanted))
    }

    /// The same for a program's output, which may have any delimiter, or columns over a rule of dashes.
    pub(super) fn find_printed(&self, is_wanted: fn(&Header) -> bool) -> Option<Layout> {
        let layout = |line: usize| {
            let rule = self
                .0
                .get(line + 1)
                .filter(|it| it.contains("- ") && it.trim_matches(['-', ' ']).is_empty());
            let gaps = Vec::from_iter(
                rule.iter().flat_map(|it| it.match_indices("- ")).map(|(at, _)| at + 1),
            );
            let text = self.0[line].trim();
            let first =
                text.bytes().find(|it| !it.is_ascii_alphanumeric() && !b" _\"".contains(it));
            let first = first.or(text.contains(' ').then_some(b' '));
            let delimiter = if rule.is_some() { UNIT_SEPARATOR } else { first? };
            // Quotes are a spreadsheet's doing, and that leaves no bars.
            Some(Layout { line, delimiter, has_quotes: DELIMITERS[..3].contains(&delimiter), gaps })
        };
        let mut layouts = (0..self.0.len().min(HEAD_LINES)).filter_map(layout);
        layouts.find(|it| self.has(it, is_wanted)).or_else(|| self.find(is_wanted))
    }

    fn has(&self, layout: &Layout, is_wanted: fn(&Header) -> bool) -> bool {
        let mut text = self.0[layout.line].clone().into_bytes();
        layout
            .gaps
            .iter()
            .for_each(|&at| text.get_mut(at).into_iter().for_each(|it| *it = UNIT_SEPARATOR));
        let cells = layout.builder().from_reader(&*text).into_records().next();
        cells.is_some_and(|cells| cells.is_ok_and(|it| is_wanted(&Header::new(&it))))
    }
}

impl Layout {
    pub(super) fn builder(&self) -> ReaderBuilder {
        let mut builder = ReaderBuilder::new();
        builder
            .delimiter(self.delimiter)
            .quoting(self.has_quotes)
            .has_headers(false)
            .flexible(true);
        builder
    }
}

/// The names of columns in one spelling: `Memory (MB)` is `memory_mb`.
#[derive(Clone, PartialEq)]
pub(super) struct Header(pub(super) Vec<String>);

impl Header {
    pub(super) fn new(cells: &StringRecord) -> Self {
        let name = |cell: &str| {
            let words = cell.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
            Vec::from_iter(words).join("_").to_lowercase()
        };
        let mut names: Vec<_> = cells.iter().map(name).collect();
        while names.pop_if(|name| name.is_empty()).is_some() {}
        Self(names)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|known| known == name)
    }

    /// The one column that has any of these names.
    pub(super) fn column(&self, names: &[&str]) -> Result<Option<usize>, String> {
        let mut found = (0..self.0.len()).filter(|&index| names.contains(&&*self.0[index]));
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => Err(format!(
                "columns {} and {} are both {}; keep one",
                one + 1,
                other + 1,
                names[0]
            )),
            (first, _) => Ok(first),
        }
    }

    pub(super) fn needed(&self, name: &str) -> Result<usize, String> {
        self.column(&[name])?.ok_or_else(|| format!("there is no column {name}; add it"))
    }
}
