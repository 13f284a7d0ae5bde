//! Dates as people, spreadsheets and programs write them. One without an offset is in UTC.

use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::fmt::strtime;
use jiff::tz::Offset;

use super::job::LONGEST;

const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p"];

/// Which comes first in a date such as `01/02/2025`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    DayFirst,
    MonthFirst,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Doubt {
    NoDate,
    /// It is one date in each order.
    Order,
}

/// Whether this is meant as a date, and not as a number or a length of time.
pub(super) fn is_date(text: &str) -> bool {
    let words = Written::new(text).map_or(0, |it| it.words.len());
    words == 3 && text.parse::<f64>().is_err() && !is_grouped_number(text)
}

/// The order that this date shows, if it can be read in only one.
pub(super) fn order(text: &str) -> Option<Order> {
    let [day_first, month_first] =
        [Order::DayFirst, Order::MonthFirst].map(|it| parse(text, Some(it)).is_ok());
    (day_first != month_first).then_some(if day_first {
        Order::DayFirst
    } else {
        Order::MonthFirst
    })
}

/// Whether dates that are written like this one can be read in either order.
pub(super) fn may_differ(text: &str) -> bool {
    let is_short = |word: &&str| word.len() <= 2 && word.starts_with(char::is_numeric);
    Written::new(text)
        .is_some_and(|it| it.mark != Some('.') && it.words.iter().take(2).all(is_short))
}

/// The time since 1970.
pub(crate) fn parse(text: &str, order: Option<Order>) -> Result<Duration, Doubt> {
    let written = Written::new(text).ok_or(Doubt::NoDate)?;
    let date = match order {
        Some(order) => written.date(order),
        None => match [Order::DayFirst, Order::MonthFirst].map(|order| written.date(order)) {
            [Some(one), Some(other)] if one != other => return Err(Doubt::Order),
            [one, other] => one.or(other),
        },
    };
    let since = || {
        let moment = written.offset.to_timestamp(date?.to_datetime(written.time)).ok()?;
        Duration::try_from(moment.as_duration()).ok().filter(|&since| since <= LONGEST)
    };
    since().ok_or(Doubt::NoDate)
}

/// A date whose parts have been told apart, but not the order of those.
struct Written<'a> {
    /// The year, the month and the day.
    words: Vec<&'a str>,
    /// What stands between the first two.
    mark: Option<char>,
    time: Time,
    offset: Offset,
}

impl<'a> Written<'a> {
    fn new(text: &'a str) -> Option<Self> {
        let start_of_hour =
            |colon: usize| text[..colon].trim_end_matches(|it: char| it.is_ascii_digit()).len();
        let (date, clock) = text.split_at(text.find(':').map_or(text.len(), start_of_hour));
        // Java and `date` put the year last.
        let year =
            clock.rsplit_once(' ').filter(|it| it.1.len() == 4 && it.1.starts_with(['1', '2']));
        let (clock, year) = year.map_or((clock, None), |(clock, year)| (clock, Some(year)));
        let date = date
            .strip_suffix(['T', 't'])
            .filter(|it| it.ends_with(char::is_numeric))
            .unwrap_or(date);
        let is_filler = |word: &str| {
            let start = word.get(..3).unwrap_or(word);
            word.is_empty()
                || word == "at"
                || WEEKDAYS.iter().any(|it| it.eq_ignore_ascii_case(start))
        };
        let words = date.split(|it: char| !it.is_alphanumeric()).filter(|it| !is_filler(it));
        let (time, offset) = time_of_day(clock)?;
        let mark = date.chars().find(|it| matches!(it, '.' | '-' | '/'));
        Some(Self { words: words.chain(year).take(4).collect(), mark, time, offset })
    }

    fn date(&self, order: Order) -> Option<Date> {
        let is_name = |word: &str| word.starts_with(char::is_alphabetic);
        let [year, month, day] = match self.words[..] {
            [year, month, day] if year.len() == 4 && !is_name(year) => [year, month, day],
            [month, day, year] if is_name(month) => [year, month, day],
            [day, month, year] if is_name(month) => [year, month, day],
            // `25-01-27` may as well begin with its year.
            [_, _, year] if year.len() < 4 && self.mark == Some('-') => return None,
            [day, month, year] if self.mark == Some('.') || order == Order::DayFirst => {
                [year, month, day]
            }
            [month, day, year] => [year, month, day],
            _ => return None,
        };
        let month = match is_name(month) {
            true => strtime::parse("%b", month.get(..3)?).ok()?.month()?,
            false => month.parse().ok()?,
        };
        let year = strtime::parse(if year.len() == 2 { "%y" } else { "%Y" }, year).ok()?.year()?;
        Date::new(year, month, day.trim_end_matches(char::is_alphabetic).parse().ok()?).ok()
    }
}

fn time_of_day(clock: &str) -> Option<(Time, Offset)> {
    if clock.is_empty() {
        return Some((Time::MIN, Offset::UTC));
    }
    let clock = clock.replace(char::is_whitespace, "").replace(',', ".").to_uppercase();
    let (clock, offset) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
    let clock = ["Z", "UTC", "GMT"].iter().fold(clock, |clock, zone| clock.trim_end_matches(zone));
    let offset = match offset {
        "" => Offset::UTC,
        _ => ["%:z", "%z", "%:::z"]
            .iter()
            .find_map(|it| strtime::parse(it, offset).ok()?.offset())?,
    };
    Some((CLOCKS.iter().find_map(|format| Time::strptime(format, clock).ok())?, offset))
}

/// Such as `1,234,567` or `1 234,5`, and also `1d 2h 3m`.
fn is_grouped_number(text: &str) -> bool {
    let mut words = text.split(|it: char| !it.is_alphanumeric()).skip(1);
    let second = words.next().unwrap_or_default();
    (second.len() == 3
        && second.starts_with(char::is_numeric)
        && !second.ends_with(char::is_alphabetic))
        || humantime::parse_duration(text).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MONDAY_AT_SIX: Duration = Duration::from_secs(1_737_957_600);

    #[test]
    fn each_spelling_gives_the_same_moment() {
        for text in [
            "2025-01-27 06:00:00",
            "2025-01-27T06:00:00.000Z",
            "2025-01-27T07:00:00+01:00",
            "2025-01-26 22:00:00 -0800",
            "2025-01-27 08:00:00+02",
            "2025/1/27 6:00",
            "27/01/2025 06:00:00",
            "1/27/2025 6:00:00\u{202f}AM",
            "1/27/25 6:00 am",
            "27.01.2025, 06:00:00,0",
            "27-01-2025 06:00 UTC",
            "27 Jan 2025 06:00",
            "27-JAN-25 06:00",
            "Monday, January 27th, 2025 at 6:00 AM",
            "Mon Jan 27 06:00:00 UTC 2025",
            "Mon, 27 Jan 2025 06:00:00 GMT",
        ] {
            assert_eq!((is_date(text), parse(text, None)), (true, Ok(MONDAY_AT_SIX)), "{text}");
        }
    }

    #[test]
    fn what_is_in_doubt_is_no_guess() {
        assert_eq!(parse("01/02/2025", None), Err(Doubt::Order));
        assert_eq!(parse("01.02.2025", None), parse("2025-02-01", None));
        for text in ["25-01-27", "31/02/2025", "2025-01-27 06:00 CET", "1969-01-01", "é:", "1/2/3:"]
        {
            assert_eq!(parse(text, None), Err(Doubt::NoDate), "{text}");
        }
        for text in ["1.5", "1,234,567", "1 234,5", "1:30:00", "1-02:00:00", "1d 2h 3m", "1.5e-3"] {
            assert!(!is_date(text), "{text}");
        }
    }
}
