//! Rows of cells, however a spreadsheet has saved them.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use csv::{ReaderBuilder, StringRecord, Trim};

use super::error::excerpt;
use super::job::Record;
use super::source::Source;
use super::{Reader, TraceError};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How far down a title may push the header.
const HEAD_LINES: usize = 20;
const HEAD_BYTES: u64 = 1 << 16;
const LONGEST_LINE: usize = 1 << 20;

/// Text in which every line, even the last, ends in one line feed.
pub(super) struct Lines {
    pub(super) source: Source,
    previous: u8,
    length: usize,
    /// Whether the end has been reached, in the middle of a line.
    was_cut: bool,
}

impl Lines {
    pub(super) fn new(source: Source) -> Self {
        Self { source, previous: b'\n', length: 0, was_cut: false }
    }
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut kept = 0;
        while kept == 0 && !buffer.is_empty() {
            let mut count = self.source.read(buffer)?;
            if count == 0 && self.length == 0 {
                break;
            } else if count == 0 {
                (buffer[0], count, self.was_cut) = (b'\n', 1, true);
            }
            for index in 0..count {
                let (byte, previous) = (buffer[index], self.previous);
                self.previous = byte;
                if (previous, byte) != (b'\r', b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    self.length = if buffer[kept] == b'\n' { 0 } else { self.length + 1 };
                    kept += 1;
                }
            }
        }
        match self.length > LONGEST_LINE {
            true => Err(io::Error::new(ErrorKind::InvalidData, "a line is longer than 1 MiB")),
            false => Ok(kept),
        }
    }
}

/// The first lines of a file, from which its layout is told.
pub(super) struct Head(pub(super) Vec<String>);

/// Where a table begins, and what separates its cells.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    line: usize,
    pub(super) delimiter: u8,
}

impl Head {
    pub(super) fn read(source: &Source) -> Result<Self, TraceError> {
        let mut bytes = Vec::new();
        let read = Lines::new(Source::open(&source.file)?).take(HEAD_BYTES).read_to_end(&mut bytes);
        read.map_err(|error| TraceError::io(&source.file, None, &error))?;
        Ok(Self(String::from_utf8_lossy(&bytes).lines().map(String::from).collect()))
    }

    /// The first row of which `is_wanted` holds. It sees the cells as names of columns.
    pub(super) fn find(&self, is_wanted: fn(&Header) -> bool) -> Option<Layout> {
        let lines = self.0.iter().take(HEAD_LINES).enumerate();
        let mut tries = lines.flat_map(|line| DELIMITERS.map(|delimiter| (line, delimiter)));
        tries.find_map(|((line, text), delimiter)| {
            let cells = builder(delimiter).from_reader(text.as_bytes()).into_records().next()?;
            is_wanted(&Header::new(&cells.ok()?)).then_some(Layout { line, delimiter })
        })
    }
}

fn builder(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    builder
}

/// The names of columns in one spelling: `Memory (MB)` is `memory_mb`.
#[derive(PartialEq)]
pub(super) struct Header(pub(super) Vec<String>);

impl Header {
    fn new(cells: &StringRecord) -> Self {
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

pub(super) struct Table {
    rows: csv::Reader<BufReader<Lines>>,
    layout: Layout,
    pub(super) header: Header,
    cells: StringRecord,
    line: u64,
}

impl Table {
    /// Without `names`, its first row is its header.
    pub(super) fn open(
        source: Source,
        layout: Layout,
        names: Option<&[&str]>,
    ) -> Result<Self, TraceError> {
        let mut text = BufReader::new(Lines::new(source));
        for _ in 0..layout.line {
            let skipped = text.skip_until(b'\n');
            skipped.map_err(|error| TraceError::io(&text.get_ref().source.file, None, &error))?;
        }
        let header = Header(names.unwrap_or_default().iter().map(|&name| name.into()).collect());
        let rows = builder(layout.delimiter).from_reader(text);
        let mut table = Self { rows, layout, header, cells: StringRecord::new(), line: 0 };
        if names.is_none() && table.advance()? {
            table.header = Header::new(&table.cells);
        }
        Ok(table)
    }

    /// Passes over empty rows, comments and repeats of the header.
    pub(super) fn next(&mut self) -> Result<Option<Row<'_>>, TraceError> {
        while self.advance()? {
            let filled = self.cells.iter().filter(|cell| !cell.is_empty()).count();
            let is_comment = filled == 1 && self.cells[0].starts_with('#');
            let starts_like_header =
                self.header.0.first().is_some_and(|it| it.eq_ignore_ascii_case(&self.cells[0]));
            if filled == 0
                || is_comment
                || (starts_like_header && Header::new(&self.cells) == self.header)
            {
                continue;
            }
            let (cells, columns) = (self.cells.len(), self.header.0.len());
            if cells < columns && self.lines().was_cut {
                let cause = format!("the last row has {cells} of {columns} cells");
                return Err(self.error(format!("{cause}; the file is cut short, so copy it again")));
            }
            return Ok(Some(Row { table: self }));
        }
        Ok(None)
    }

    pub(super) fn error(&self, sentence: String) -> TraceError {
        self.lines().source.error(self.line, sentence)
    }

    /// A reader that makes one record of each row, after those that are given.
    pub(super) fn each(
        self,
        first: Option<Record>,
        convert: impl FnMut(Row<'_>) -> Result<Record, String> + 'static,
    ) -> Box<dyn Reader> {
        Box::new(Each(self, first, convert))
    }

    fn lines(&self) -> &Lines {
        self.rows.get_ref().get_ref()
    }

    fn advance(&mut self) -> Result<bool, TraceError> {
        let read = self.rows.read_record(&mut self.cells);
        self.line = self.layout.line as u64 + self.rows.position().line() - 1;
        read.map_err(|error| match error.kind() {
            csv::ErrorKind::Io(error) => {
                TraceError::io(&self.lines().source.file, Some(self.line + 1), error)
            }
            _ => self.error("this is not UTF-8; save the file as \"CSV UTF-8\"".into()),
        })
    }
}

struct Each<F>(Table, Option<Record>, F);

impl<F: FnMut(Row<'_>) -> Result<Record, String>> Reader for Each<F> {
    fn next(&mut self) -> Result<Option<(u64, Record)>, TraceError> {
        let Self(table, first, convert) = self;
        let mut convert = |row: Row<'_>| match row.is_total() {
            true => Ok(Record::Skipped("it is a row of totals")),
            false => convert(row),
        };
        let record = match first.take() {
            Some(record) => Some(Ok(record)),
            None => table.next()?.map(&mut convert),
        };
        let record = record.transpose().map_err(|sentence| table.error(sentence))?;
        Ok(record.map(|record| (table.line, record)))
    }
}

/// A column is `None` if the table lacks it, and then reads as empty.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    table: &'a Table,
}

impl<'a> Row<'a> {
    pub(super) fn name(self, column: usize) -> &'a str {
        &self.table.header.0[column]
    }

    pub(super) fn is_total(self) -> bool {
        let first = self.text(0).map(str::to_lowercase);
        matches!(first.as_deref(), Some("total" | "totals" | "grand total"))
    }

    /// Refuses a row in which an unquoted delimiter has shifted the cells.
    pub(super) fn aligned(self) -> Result<Self, String> {
        match self.table.cells.iter().skip(self.table.header.0.len()).find(|it| !it.is_empty()) {
            None => Ok(self),
            Some(extra) => Err(format!(
                "{} is beyond the last column; name its column, or quote a cell that holds `{}`",
                excerpt(extra),
                char::from(self.table.layout.delimiter).escape_default(),
            )),
        }
    }

    pub(super) fn text(self, column: impl Into<Option<usize>>) -> Option<&'a str> {
        let cell = self.table.cells.get(column.into()?)?;
        // A space after the delimiter hides the quotes from the parser.
        let unquoted = cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"'));
        Some(unquoted.unwrap_or(cell)).filter(|cell| !cell.is_empty())
    }

    /// A name, without the `'` that keeps a spreadsheet from taking it for a formula.
    pub(super) fn literal(self, column: impl Into<Option<usize>>) -> Option<&'a str> {
        let text = self.text(column)?;
        let guarded = text.strip_prefix('\'');
        guarded.filter(|it| it.starts_with(['=', '+', '-', '@', '\'', '"'])).or(Some(text))
    }

    /// A number that may have decimals.
    pub(super) fn decimal(self, column: impl Into<Option<usize>>) -> Result<Option<f64>, String> {
        column.into().map_or(Ok(None), |column| self.number(column, false))
    }

    /// A number in a column that has no decimals, so that `1,024` is not in doubt.
    pub(super) fn whole(self, column: impl Into<Option<usize>>) -> Result<Option<f64>, String> {
        column.into().map_or(Ok(None), |column| self.number(column, true))
    }

    pub(super) fn needed(self, column: usize) -> Result<f64, String> {
        self.whole(column)?.ok_or_else(|| self.missing(column))
    }

    pub(super) fn missing(self, column: usize) -> String {
        format!("{} is empty; fill it in, or remove the row", self.name(column))
    }

    pub(super) fn wrong(self, column: usize, remedy: &str) -> String {
        format!("{} is {}; {remedy}", self.name(column), excerpt(self.text(column).unwrap_or("")))
    }

    fn number(self, column: usize, is_whole: bool) -> Result<Option<f64>, String> {
        let Some(text) = self.text(column) else { return Ok(None) };
        let text = text.replace([' ', '\u{a0}', '\u{202f}', '\''], "");
        let last = text.rfind(['.', ',']).map(|at| char::from(text.as_bytes()[at]));
        let plain = match last {
            None => text,
            Some(mark) if !is_grouped(&text, mark) => {
                let (whole, decimals) = text.rsplit_once(mark).unwrap_or_default();
                let other = if mark == '.' { ',' } else { '.' };
                let whole =
                    if is_grouped(whole, other) { whole.replace(other, "") } else { whole.into() };
                format!("{whole}.{decimals}")
            }
            Some(mark) if text.matches(mark).count() > 1 => text.replace(mark, ""),
            // Those who write decimal commas separate their cells with semicolons or tabs.
            Some('.') if self.table.layout.delimiter == b',' => text,
            Some(mark) if is_whole => text.replace(mark, ""),
            Some('.') if self.table.layout.delimiter != b';' => text,
            Some(_) => {
                let remedy = "that may be thousands or decimals, so leave out the separator, or add a 0 at the end";
                return Err(self.wrong(column, remedy));
            }
        };
        let number = plain.parse().ok().filter(|number: &f64| number.is_finite());
        number.map(Some).ok_or_else(|| self.wrong(column, "give a number"))
    }
}

/// Whether `mark` could be separating thousands.
fn is_grouped(text: &str, mark: char) -> bool {
    let mut groups = text.trim_start_matches(['-', '+']).split(mark);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = groups.next().unwrap_or_default();
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && is_digits(first)
        && groups.all(|group| group.len() == 3 && is_digits(group))
}
