//! The order of Hadoop's versions, which is Maven's.

use std::cmp::Ordering;

/// One part of a version. A missing one counts as zero.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// By its position in [`PRERELEASES`].
    Prerelease(usize),
    Zero,
    /// A vendor's word, such as `cdh`.
    Word(String),
    Number(u64),
}

const PRERELEASES: [&[&str]; 5] =
    [&["alpha", "a"], &["beta", "b"], &["milestone", "m"], &["rc", "cr"], &["snapshot"]];

pub(super) fn compare(one: &str, other: &str) -> Ordering {
    let [mut one, mut other] = [one, other].map(parts);
    let length = one.len().max(other.len());
    [&mut one, &mut other].into_iter().for_each(|parts| parts.resize(length, Part::Zero));
    one.cmp(&other)
}

fn parts(version: &str) -> Vec<Part> {
    let version = version.to_ascii_lowercase();
    let runs = version.as_bytes().chunk_by(|one, next| {
        (one.is_ascii_digit() && next.is_ascii_digit())
            || (one.is_ascii_alphabetic() && next.is_ascii_alphabetic())
    });
    let words = runs.filter(|run| run[0].is_ascii_alphanumeric()).map(String::from_utf8_lossy);
    Vec::from_iter(words.map(|word| {
        match word.parse() {
            Ok(0) => Part::Zero,
            Ok(number) => Part::Number(number),
            Err(_) => PRERELEASES
                .iter()
                .position(|names| names.contains(&&*word))
                .map_or_else(|| Part::Word(word.into()), Part::Prerelease),
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_as_in_hadoop() {
        let rising = [
            "",
            "2.9.2",
            "2.10.2",
            "3.0.0-alpha1",
            "3.0.0-alpha4",
            "3.0.0-beta1",
            "3.0.0-SNAPSHOT",
            "3.0.0",
            "3.0.0-cdh6.3.2",
            "3.0.0.3.1.4.0-315",
            "3.0.1",
        ];
        for pair in rising.windows(2) {
            assert_eq!(compare(pair[0], pair[1]), Ordering::Less, "{pair:?}");
            assert_eq!(compare(pair[1], pair[0]), Ordering::Greater, "{pair:?}");
        }
        assert_eq!(compare("3.5", "3.5.0"), Ordering::Equal);
    }
}
