use std::fmt::{self, Write};

/// Shows text from outside on one line, with nothing in it that commands a terminal. Such a
/// character is written as JSON escapes it, so JSON that passes through keeps its meaning.
pub(crate) struct Printable<'a>(pub(crate) &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // These separate lines, or turn the direction of writing round.
        let misleads = |it: char| matches!(it, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        self.0.chars().try_for_each(|it| match it.is_control() || misleads(it) {
            true => write!(f, "\\u{:04x}", u32::from(it)),
            false => f.write_char(it),
        })
    }
}
