//! Dates as people, spreadsheets and programs write them. One without an offset is in UTC.

use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::fmt::strtime;
use jiff::tz::Offset;

use super::job::LONGEST;

const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const CLOCKS: [&str; 5] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p", "%I%p"];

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
    /// Its time of day or its zone cannot be read.
    Clock,
}

/// Whether this is meant as a date, and not as a number or a length of time.
pub(super) fn is_date(text: &str) -> bool {
    let is_written = Written::new(text).words.len() == 3 && !is_grouped_number(text);
    text.parse::<f64>().is_err() && (is_written || of_digits(text).is_some())
}

/// ISO's basic form: `20250127`, `20250127T060000Z`, or that without its letters.
pub(super) fn of_digits(text: &str) -> Option<Duration> {
    let (day, clock) = text.split_at_checked(8).filter(|it| it.0.starts_with("20"))?;
    let clock = clock.trim_start_matches(['T', ' ']).trim_end_matches('Z');
    let day = Date::strptime("%Y%m%d", day).ok().filter(|_| day.parse::<u32>().is_ok())?;
    let time = match clock.len() {
        0 => Time::MIN,
        4 => Time::strptime("%H%M", clock).ok()?,
        6 => Time::strptime("%H%M%S", clock).ok()?,
        _ => return None,
    };
    since_1970(day, time, Offset::UTC)
}

fn since_1970(date: Date, time: Time, offset: Offset) -> Option<Duration> {
    let moment = offset.to_timestamp(date.to_datetime(time)).ok()?;
    Duration::try_from(moment.as_duration()).ok().filter(|&since| since <= LONGEST)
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
    let written = Written::new(text);
    written.mark != Some('.') && written.words.iter().take(2).all(is_short)
}

/// The time since 1970.
pub(crate) fn parse(text: &str, order: Option<Order>) -> Result<Duration, Doubt> {
    if let Some(since) = of_digits(text) {
        return Ok(since);
    }
    let written = Written::new(text);
    let (time, offset) = written.clock.ok_or(Doubt::Clock)?;
    let date = match order {
        Some(order) => written.date(order),
        None => match [Order::DayFirst, Order::MonthFirst].map(|order| written.date(order)) {
            [Some(one), Some(other)] if one != other => return Err(Doubt::Order),
            [one, other] => one.or(other),
        },
    };
    date.and_then(|date| since_1970(date, time, offset)).ok_or(Doubt::NoDate)
}

/// A date whose parts have been told apart, but not the order of those.
struct Written<'a> {
    /// The year, the month and the day.
    words: Vec<&'a str>,
    /// What stands between the first two.
    mark: Option<char>,
    /// `None` if that cannot be read.
    clock: Option<(Time, Offset)>,
}

impl<'a> Written<'a> {
    fn new(text: &'a str) -> Self {
        let start_of_hour =
            |end: usize| text[..end].trim_end_matches(|it: char| it.is_ascii_digit()).len();
        let bare_hour = ["AM", "PM", "am", "pm"].iter().find_map(|it| text.strip_suffix(it));
        let end_of_hour = text.find(':').or(bare_hour.map(|it| it.trim_end().len()));
        let (date, clock) = text.split_at(end_of_hour.map_or(text.len(), start_of_hour));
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
        let mark = date.chars().find(|it| matches!(it, '.' | '-' | '/'));
        Self { words: words.chain(year).take(4).collect(), mark, clock: time_of_day(clock) }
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
    // Java, JavaScript and Go name the zone again after its offset.
    let sign = clock.find(['+', '-']).unwrap_or(clock.len());
    let named = clock[sign..].find(|it: char| it.is_alphabetic() || "[(".contains(it));
    let clock = &clock[..named.map_or(clock.len(), |at| sign + at)];
    let clock = clock.replace(char::is_whitespace, "").replace(',', ".").to_uppercase();
    let clock = clock.replace(".M.", "M");
    let (clock, offset) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
    let clock = ["Z", "UTC", "GMT"].iter().fold(clock, |clock, zone| clock.trim_end_matches(zone));
    let offset = match offset {
        "" => Offset::UTC,
        _ if offset.len() == 2 => Offset::from_hours(offset.parse().ok()?).ok()?,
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
            "20250127T060000Z",
            "1/27/2025 6 AM",
            "1/27/2025 6:00 a.m.",
            "2025-01-27 07:00 UTC+1",
            "2025-01-27 07:00:00 +0100 CET",
            "2025-01-27T07:00:00+01:00[Europe/Paris]",
            "Mon Jan 27 2025 07:00:00 GMT+0100 (Central European Standard Time)",
        ] {
            assert_eq!((is_date(text), parse(text, None)), (true, Ok(MONDAY_AT_SIX)), "{text}");
        }
    }

    #[test]
    fn what_is_in_doubt_is_no_guess() {
        assert_eq!(parse("01/02/2025", None), Err(Doubt::Order));
        assert_eq!(parse("01.02.2025", None), parse("2025-02-01", None));
        for text in ["2025-01-27 06:00 CST", "2025-01-27 25:00", "é:", "1/2/3:"] {
            assert_eq!(parse(text, None), Err(Doubt::Clock), "{text}");
        }
        for text in ["25-01-27", "31/02/2025", "1969-01-01", "20251327"] {
            assert_eq!(parse(text, None), Err(Doubt::NoDate), "{text}");
        }
        for text in [
            "1.5",
            "1,234,567",
            "1 234,5",
            "1:30:00",
            "1-02:00:00",
            "1d 2h 3m",
            "1.5e-3",
            "1.02:00:00",
            "1d 2h 3:00",
        ] {
            assert!(!is_date(text), "{text}");
        }
    }
}
