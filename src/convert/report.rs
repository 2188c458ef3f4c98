//! What a conversion tells its user.

use std::collections::HashSet;

use super::input::Fields;
use crate::template::{Diagnostic, Place};

#[derive(Default)]
pub struct Report {
    /// Faults of the input. There is no template.
    pub errors: Vec<Diagnostic>,
    /// What has no equivalent, so the template does less than the input or does it differently.
    pub gaps: Vec<Diagnostic>,
    /// What is carried over in another form.
    pub notes: Vec<Diagnostic>,
    /// A place is often converted more than once, as a profile is for each of its servers.
    seen: HashSet<(String, String)>,
}

impl Report {
    fn fresh(&mut self, place: &Place, message: String, hint: Option<&str>) -> Option<Diagnostic> {
        let unseen = self.seen.insert((place.to_string(), message.clone()));
        unseen.then(|| Diagnostic { place: place.clone(), message, hint: hint.map(str::to_owned) })
    }

    pub(super) fn error(&mut self, place: &Place, message: impl Into<String>) {
        let entry = self.fresh(place, message.into(), None);
        self.errors.extend(entry);
    }

    pub(super) fn gap(&mut self, place: &Place, message: impl Into<String>, suggestion: &str) {
        let entry = self.fresh(place, message.into(), Some(suggestion));
        self.gaps.extend(entry);
    }

    pub(super) fn note(&mut self, place: &Place, message: impl Into<String>) {
        let entry = self.fresh(place, message.into(), None);
        self.notes.extend(entry);
    }

    /// Lists each key that no one took. `advice` pairs words that a key may contain with a suggestion.
    pub(super) fn leftovers(&mut self, fields: Fields, owner: &str, advice: &[(&str, &str)]) {
        for (key, item) in fields.into_entries().filter(|(_, item)| !item.is_empty()) {
            let fallback = "check its spelling; if it matters, set it by hand in the template";
            self.gap(
                &item.place,
                format!("{owner}: {key} is left out"),
                suggestion(advice, &key).unwrap_or(fallback),
            );
        }
    }
}

/// The first advice of which one of the space-separated words is in `subject`.
pub fn suggestion<'a>(advice: &[(&str, &'a str)], subject: &str) -> Option<&'a str> {
    advice
        .iter()
        .find(|(words, _)| words.split(' ').any(|word| subject.contains(word)))
        .map(|(_, text)| *text)
}
