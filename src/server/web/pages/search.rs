//! What is typed into a search box.

use crate::server::web::call::Parameters;
use crate::server::web::refusal::Refusal;

/// Each word costs a pass over every application or node.
const MOST_WORDS: usize = 16;

/// Words that must all occur, in any letter case.
pub(super) struct Search(Vec<String>);

impl Search {
    pub(super) fn new(query: &Parameters) -> Result<Self, Refusal> {
        let text = query.text("q").unwrap_or_default();
        let words = Vec::from_iter(text.split_whitespace().map(str::to_lowercase));
        if words.len() > MOST_WORDS {
            return Err(Refusal::bad_request(format!("a search may have {MOST_WORDS} words")));
        }
        Ok(Self(words))
    }

    /// The text is made only if there is something to look for.
    pub(super) fn finds(&self, text: impl FnOnce() -> String) -> bool {
        self.0.is_empty() || {
            let text = text().to_lowercase();
            self.0.iter().all(|word| text.contains(word))
        }
    }
}
