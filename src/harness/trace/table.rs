//! Rows of cells, however a spreadsheet has saved them.

use std::io::{BufRead, BufReader, ErrorKind};
use std::vec;

use csv::StringRecord;

use super::columns::are_units;
use super::error::excerpt;
use super::job::Record;
pub(super) use super::layout::Header;
use super::layout::{Layout, Lines};
use super::source::Source;
use super::{Reader, TraceError};

/// What programs write in a cell that has no value.
const BLANKS: [&str; 9] = ["-", "–", "n/a", "#n/a", "na", "nan", "null", "none", "unknown"];
const CLOSE_IT: &str = "close the quote, or write it as \"\" inside a quoted cell";

/// From the header, a row with more cells than that and the delimiter, makes one cell for each column.
type Regroup = fn(&[String], &[&str], &str) -> Option<Vec<String>>;

pub(super) struct Table {
    rows: csv::Reader<BufReader<Lines>>,
    layout: Layout,
    pub(super) header: Header,
    cells: StringRecord,
    /// Where the row in `cells` begins.
    line: u64,
    /// The same, while that row has yet to be shown and complaints are about the header.
    peeked: Option<u64>,
    regroup: Option<Regroup>,
}

impl Table {
    /// Without `names`, its first row is its header.
    pub(super) fn open(
        source: Source,
        layout: Layout,
        names: Option<&[&str]>,
    ) -> Result<Self, TraceError> {
        let mut text = BufReader::new(Lines::of_table(source, &layout));
        for _ in 0..layout.line {
            let skipped = text.skip_until(b'\n');
            skipped.map_err(|error| TraceError::io(&text.get_ref().source.file, None, &error))?;
        }
        let header = Header(names.unwrap_or_default().iter().map(|&name| name.into()).collect());
        let (rows, cells) = (layout.builder().from_reader(text), StringRecord::new());
        let mut table = Self { rows, layout, header, cells, line: 0, peeked: None, regroup: None };
        if names.is_none() && table.advance()? {
            table.header = Header::new(&table.cells);
        }
        Ok(table)
    }

    /// The same table from its first row. It must have a header.
    pub(super) fn again(&self) -> Result<Self, TraceError> {
        let table = Self::open(self.lines().source.again()?, self.layout.clone(), None)?;
        Ok(Self { regroup: self.regroup, ..table })
    }

    /// For a writer that does not quote the cells that hold its delimiter.
    pub(super) fn regrouped(self, regroup: Regroup) -> Self {
        Self { regroup: Some(regroup), ..self }
    }

    /// Takes the first row, if it gives the units of the columns.
    pub(super) fn units(&mut self) -> Result<Option<Header>, TraceError> {
        let header_line = self.line;
        let has_row = self.next()?.is_some();
        let units = Some(Header::new(&self.cells)).filter(|it| has_row && are_units(it));
        self.peeked = (has_row && units.is_none()).then_some(self.line);
        self.line = header_line;
        Ok(units)
    }

    /// Passes over empty rows, rules, comments and repeats of the header.
    pub(super) fn next(&mut self) -> Result<Option<Row<'_>>, TraceError> {
        if let Some(line) = self.peeked.take() {
            self.line = line;
            return Ok(Some(Row { table: self }));
        }
        while self.advance()? {
            let mut filled = self.cells.iter().map(str::trim).filter(|cell| !cell.is_empty());
            let is_comment = filled.clone().count() == 1 && self.cells[0].trim().starts_with('#');
            let is_empty = filled.all(|cell| cell.trim_matches(['-', '=', ':']).is_empty());
            let starts_like_header = self
                .header
                .0
                .first()
                .is_some_and(|it| it.eq_ignore_ascii_case(self.cells[0].trim()));
            if is_empty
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
            if let Some(regroup) = self.regroup.filter(|_| cells > columns) {
                let delimiter = char::from(self.layout.delimiter).to_string();
                let joined = regroup(&self.header.0, &Vec::from_iter(&self.cells), &delimiter);
                joined.into_iter().for_each(|cells| self.cells = cells.into());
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
        first: impl IntoIterator<Item = Record>,
        convert: impl FnMut(Row<'_>) -> Result<Record, String> + 'static,
    ) -> Box<dyn Reader> {
        Box::new(Each(self, Vec::from_iter(first).into_iter(), convert))
    }

    fn lines(&self) -> &Lines {
        self.rows.get_ref().get_ref()
    }

    fn advance(&mut self) -> Result<bool, TraceError> {
        let reached = |table: &Self| table.layout.line as u64 + table.rows.position().line();
        self.line = reached(self);
        self.rows.get_mut().get_mut().row_length = Some(0);
        let has_row =
            self.rows.read_record(&mut self.cells).map_err(|error| match error.kind() {
                csv::ErrorKind::Io(error) if error.kind() == ErrorKind::FileTooLarge => {
                    self.error(format!("{error}; if a quote is open, {CLOSE_IT}"))
                }
                csv::ErrorKind::Io(error) => {
                    TraceError::io(&self.lines().source.file, Some(self.line), error)
                }
                _ => self.error("this is not UTF-8; save the file as \"CSV UTF-8\"".into()),
            })?;
        let is_open = has_row && self.lines().has_ended;
        let breaks = self.cells.as_slice().matches('\n').count() as u64;
        self.line = reached(self) - breaks - u64::from(!is_open);
        // A second stray quote closes the first, and the rows between them would be lost.
        let (delimiter, columns) = (char::from(self.layout.delimiter), self.header.0.len().max(2));
        let holds_rows =
            |cell: &str| cell.contains('\n') && cell.matches(delimiter).count() + 1 >= columns;
        match is_open || (breaks > 0 && self.cells.iter().any(holds_rows)) {
            true => {
                Err(self
                    .error(format!("a quote opens here, and takes in the lines below; {CLOSE_IT}")))
            }
            false => Ok(has_row),
        }
    }
}

struct Each<F>(Table, vec::IntoIter<Record>, F);

impl<F: FnMut(Row<'_>) -> Result<Record, String>> Reader for Each<F> {
    fn next(&mut self) -> Result<Option<(u64, Record)>, TraceError> {
        let Self(table, first, convert) = self;
        let mut convert = |row: Row<'_>| match row.is_total() {
            true => Ok(Record::Skipped("it is a row of totals")),
            false => convert(row),
        };
        let record = match Iterator::next(first) {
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
        match self
            .table
            .cells
            .iter()
            .skip(self.table.header.0.len())
            .find(|it| !it.trim().is_empty())
        {
            None => Ok(self),
            Some(extra) => Err(format!(
                "{} is beyond the last column; name its column, or quote a cell that holds `{}`",
                excerpt(extra),
                char::from(self.table.layout.delimiter).escape_default(),
            )),
        }
    }

    pub(super) fn text(self, column: impl Into<Option<usize>>) -> Option<&'a str> {
        let cell = self.table.cells.get(column.into()?)?.trim();
        // A space after the delimiter hides the quotes from the parser.
        let unquoted = cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"'));
        Some(unquoted.unwrap_or(cell)).filter(|cell| !cell.is_empty())
    }

    /// The text, unless it only says that there is no value.
    pub(super) fn known(self, column: usize) -> Option<&'a str> {
        self.text(column).filter(|text| !BLANKS.iter().any(|it| it.eq_ignore_ascii_case(text)))
    }

    /// The column, unless its cell is empty or says that there is no value.
    pub(super) fn given(self, column: Option<usize>) -> Option<usize> {
        column.filter(|&it| self.known(it).is_some())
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
