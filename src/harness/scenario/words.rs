//! One command, split into its verb, its names and its options. Reading an option uses it up.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use super::error::Mistake;
use crate::{ResourceError, Resources};

const MOST_WORDS: usize = 10_000;
const MOST_AMOUNTS: usize = 32;

pub(super) struct Words<'a> {
    verb: &'a str,
    names: Vec<&'a str>,
    options: BTreeMap<&'a str, &'a str>,
    /// The options that were looked for, to suggest one in place of a misspelling.
    known: Vec<&'static str>,
}

impl<'a> Words<'a> {
    pub(super) fn new(verb: &'a str, rest: &'a str) -> Result<Self, Mistake> {
        let (mut names, mut options) = (Vec::new(), BTreeMap::new());
        for (position, word) in rest.split_whitespace().enumerate() {
            match word.split_once('=') {
                _ if position == MOST_WORDS => {
                    return Err(format!("the command has over {MOST_WORDS} words; split it"));
                }
                _ if word.starts_with('#') => {
                    return Err("a comment follows the command; give it a line of its own".into());
                }
                None => names.push(word),
                Some(("", _)) => return Err("`=` follows a space; write option=value".into()),
                Some((option, value)) => {
                    if options.insert(option, value).is_some() {
                        return Err(format!("`{option}` is given twice; keep one"));
                    }
                }
            }
        }
        Ok(Self { verb, names, options, known: Vec::new() })
    }

    /// The only name. `what` says what it stands for.
    pub(super) fn name(&mut self, what: &str) -> Result<String, Mistake> {
        match std::mem::take(&mut self.names)[..] {
            [name] => Ok(name.into()),
            _ => Err(format!("`{0}` takes one name; write `{0} {what}`", self.verb)),
        }
    }

    pub(super) fn names(&mut self) -> Result<Vec<String>, Mistake> {
        if self.names.is_empty() {
            return Err(format!("`{0}` names nothing; write `{0} NAME...`", self.verb));
        }
        Ok(self.names.drain(..).map(String::from).collect())
    }

    pub(super) fn has(&self, option: &str) -> bool {
        self.options.contains_key(option)
    }

    pub(super) fn text(&mut self, option: &'static str) -> Option<&'a str> {
        self.known.push(option);
        self.options.remove(option)
    }

    pub(super) fn required(&mut self, option: &'static str) -> Result<String, Mistake> {
        let value = self.text(option).map(String::from);
        value.ok_or_else(|| format!("`{}` has no {option}; add `{option}=`", self.verb))
    }

    /// Values that are separated by commas.
    pub(super) fn list(&mut self, option: &'static str) -> Option<Vec<&'a str>> {
        Some(self.text(option)?.split(',').filter(|item| !item.is_empty()).collect())
    }

    /// A value whose own error has a remedy.
    pub(super) fn parsed<T>(&mut self, option: &'static str) -> Result<Option<T>, Mistake>
    where
        T: FromStr<Err: Display>,
    {
        self.text(option).map(|text| text.parse::<T>().map_err(|it| it.to_string())).transpose()
    }

    pub(super) fn number<T: FromStr>(
        &mut self,
        option: &'static str,
    ) -> Result<Option<T>, Mistake> {
        let wrong =
            |text| format!("`{option}={text}` is not allowed; give a whole number, such as 2");
        self.text(option).map(|text| text.parse().map_err(|_| wrong(text))).transpose()
    }

    pub(super) fn flag(&mut self, option: &'static str, default: bool) -> Result<bool, Mistake> {
        let Some(text) = self.text(option) else { return Ok(default) };
        let flag = text.to_ascii_lowercase().parse();
        flag.map_err(|_| format!("`{option}={text}` is not allowed; give true or false"))
    }

    pub(super) fn duration(&mut self, option: &'static str) -> Result<Option<Duration>, Mistake> {
        self.text(option).map(duration).transpose()
    }

    /// Takes out the options that start with `prefix`, without it.
    pub(super) fn starting_with(&mut self, prefix: &str) -> Self {
        let mut options = BTreeMap::new();
        self.options.retain(|option, value| {
            option.strip_prefix(prefix).map(|rest| options.insert(rest, *value)).is_none()
        });
        Self { verb: self.verb, names: Vec::new(), options, known: Vec::new() }
    }

    /// All options that are left and start with `prefix`, as amounts. Only the settings can tell
    /// whether their types exist.
    pub(super) fn amounts(&mut self, prefix: &str) -> Result<Resources, Mistake> {
        let (mine, others): (BTreeMap<_, _>, _) =
            self.options.iter().partition(|(option, _)| option.starts_with(prefix));
        self.options = others;
        if mine.len() > MOST_AMOUNTS {
            return Err(format!("`{}` has too many options; remove the unknown ones", self.verb));
        }
        mine.into_iter().try_fold(Resources::default(), |all, (option, amount): (&str, &str)| {
            let is_misspelt = nearest(option, &self.known).is_some();
            match format!("{}={amount}", &option[prefix.len()..]).parse() {
                Ok(one) => Ok(all.overlaid(&one)),
                Err(ResourceError::BadAmount { .. }) if is_misspelt => Err(self.unknown(option)),
                Err(error) => Err(error.to_string()),
            }
        })
    }

    /// Complains of what nobody has read.
    pub(super) fn finish(self) -> Result<(), Mistake> {
        match (self.options.keys().next(), self.names.first()) {
            (Some(option), _) => Err(self.unknown(option)),
            (None, Some(name)) => Err(format!("`{}` takes no name; remove `{name}`", self.verb)),
            (None, None) => Ok(()),
        }
    }

    fn unknown(&self, option: &str) -> Mistake {
        let remedy = match nearest(option, &self.known) {
            Some(known) => format!("write `{known}`"),
            None if self.known.is_empty() => "remove it".into(),
            None => format!("its options are {}", self.known.join(", ")),
        };
        format!("`{}` has no option `{option}`; {remedy}", self.verb)
    }
}

pub(super) fn duration(text: &str) -> Result<Duration, Mistake> {
    humantime::parse_duration(text)
        .map_err(|_| format!("`{text}` is no duration; write one such as 30s, 5m or 1h"))
}

/// The known word that `written` is most likely a misspelling of.
pub(super) fn nearest<'k>(written: &str, known: &[&'k str]) -> Option<&'k str> {
    const FARTHEST: usize = 2;
    let written = written.to_lowercase();
    let alike = known.iter().filter(|word| word.len().abs_diff(written.len()) <= FARTHEST);
    let (distance, word) = alike.map(|word| (strsim::osa_distance(&written, word), *word)).min()?;
    (distance <= FARTHEST).then_some(word)
}
