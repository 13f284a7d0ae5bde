//! Results for people.

/// A number of seconds in its two largest units, such as `3m 20s`.
pub fn span(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    let two = |(large, large_unit): (u64, &str), (small, small_unit): (u64, &str)| {
        let rounded = (whole + small / 2) / small * small;
        match rounded % large / small {
            0 => format!("{}{large_unit}", rounded / large),
            rest => format!("{}{large_unit} {rest}{small_unit}", rounded / large),
        }
    };
    match whole {
        0..10 => format!("{}s", (seconds * 100.0).round() / 100.0),
        10..60 => format!("{whole}s"),
        60..3600 => two((60, "m"), (1, "s")),
        3600..86_400 => two((3600, "h"), (60, "m")),
        _ => two((86_400, "d"), (3600, "h")),
    }
}
