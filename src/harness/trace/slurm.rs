//! What Slurm's own notation asks of a reader: cells that hold the delimiter, and lists of hosts.

use std::collections::HashSet;

use super::dates;

/// What `sacct` prints for a time that has not come.
const NEVER: [&str; 3] = ["unknown", "none", "n/a"];
/// A row with more cells is left as it is, since the search takes their square and recurses.
const MOST_CELLS: usize = 400;
/// The columns whose text is a user's or an administrator's own.
const FREE_TEXTS: [&str; 10] = [
    "jobname",
    "workdir",
    "submitline",
    "comment",
    "admincomment",
    "systemcomment",
    "constraints",
    "flags",
    "licenses",
    "reason",
];

/// Deals a row's cells to fewer columns, so that each gets a text of its kind.
struct Dealer<'a> {
    columns: Vec<String>,
    delimiter: &'a str,
    /// A job that never started lists all partitions that it asked for.
    lists_partitions: bool,
    /// Each column that has been tried, with the number of cells that were left for it.
    tried: HashSet<(usize, usize)>,
}

/// Joins the cells that were one before `sacct`, which quotes nothing, printed them.
pub(super) fn regroup(header: &[String], cells: &[&str], delimiter: &str) -> Option<Vec<String>> {
    let deal = |lists_partitions| {
        let columns = header.iter().map(|name| name.replace('_', "")).collect();
        Dealer { columns, delimiter, lists_partitions, tried: HashSet::new() }.deal(0, cells)
    };
    let mut texts = (cells.len() <= MOST_CELLS).then(|| deal(false).or_else(|| deal(true)))??;
    texts.reverse();
    Some(texts)
}

impl Dealer<'_> {
    /// The texts of the columns from this one on, the last first.
    fn deal(&mut self, column: usize, cells: &[&str]) -> Option<Vec<String>> {
        let Some(name) = self.columns.get(column).cloned() else {
            // `--parsable` ends each row with a delimiter.
            return cells.iter().all(|cell| cell.trim().is_empty()).then(Vec::new);
        };
        if !self.tried.insert((column, cells.len())) {
            return None;
        }
        let spare = (column + cells.len()).checked_sub(self.columns.len())?;
        // The form of a list shows where it ends. A free text takes only what no other column can.
        let is_list = ["tres", "gres", "nodelist"].iter().any(|kind| name.contains(kind));
        let is_free =
            FREE_TEXTS.contains(&&*name) || (self.lists_partitions && name == "partition");
        let widths = match () {
            () if is_list && self.delimiter == "," => Vec::from_iter((1..=spare + 1).rev()),
            () if is_free => Vec::from_iter(1..=spare + 1),
            () => vec![1],
        };
        widths.into_iter().find_map(|width| {
            let text =
                Some(cells[..width].join(self.delimiter)).filter(|it| fits(&name, it.trim()))?;
            let mut texts = self.deal(column + 1, &cells[width..])?;
            texts.push(text);
            Some(texts)
        })
    }
}

/// Whether `sacct` could have printed this in that column.
fn fits(column: &str, text: &str) -> bool {
    let is_numeric = text.starts_with(char::is_numeric);
    match column {
        _ if text.is_empty() => true,
        "eligible" | "submit" | "start" | "end" => {
            text.parse::<u64>().is_ok() || !has_come(text) || dates::is_date(text)
        }
        "elapsed" => text.contains(':') || text == "INVALID",
        "state" => text.bytes().take(4).all(|byte| byte.is_ascii_uppercase()),
        "elapsedraw" | "reqmem" | "exitcode" => is_numeric,
        "nodelist" => !text.contains(',') && !text.contains('[') || count_hosts(text).is_some(),
        _ if column.ends_with("cpus") || column.ends_with("nodes") => is_numeric,
        _ if column.ends_with("gres") => {
            !text.contains(',') || text.split(',').all(|it| it.contains(':'))
        }
        "alloctres" | "reqtres" => {
            let mut keys = HashSet::new();
            text.split(',')
                .all(|item| item.split_once('=').is_some_and(|(key, _)| keys.insert(key)))
        }
        _ if column.contains("tres") => text.split(',').all(|item| item.contains('=')),
        _ => true,
    }
}

pub(super) fn has_come(moment: &str) -> bool {
    !NEVER.iter().any(|word| word.eq_ignore_ascii_case(moment))
}

/// How many hosts a list such as `n[01-04,07],gpu2` names. Each name must have a number.
pub(super) fn count_hosts(list: &str) -> Option<f64> {
    let width = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(f64::from(last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?) + 1.0)
    };
    let (mut rest, mut total) = (list, 0.0);
    loop {
        let (name, mut count) = (rest, 1.0);
        while let Some(open) = rest.find([',', '[']).filter(|&at| rest[at..].starts_with('[')) {
            let (ranges, after) = rest[open + 1..].split_once(']')?;
            count *= ranges.split(',').map(width).sum::<Option<f64>>()?;
            rest = after;
        }
        let (end, next) = rest.split_once(',').map_or((rest, None), |it| (it.0, Some(it.1)));
        let name = &name[..name.len() - rest.len() + end.len()];
        if !name.starts_with(char::is_alphabetic)
            || !name.contains(char::is_numeric)
            || end.contains(['=', ' '])
        {
            return None;
        }
        total += count;
        let Some(next) = next else { return Some(total) };
        rest = next;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_hosts_is_counted() {
        for (list, count) in [("n1", 1.0), ("n[01-04,07],gpu2", 6.0), ("r[1-2]n[0-9]-ib,x1", 21.0)]
        {
            assert_eq!(count_hosts(list), Some(count), "{list}");
        }
        for list in ["", "None assigned", "n[1-4", "n[4-1]", "n1,ana", "n1,4", "n1,cpu=4", "é[é]"]
        {
            assert_eq!(count_hosts(list), None, "{list}");
        }
    }
}
