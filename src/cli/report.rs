//! Prints diagnostics, for people with an excerpt of the file, and for programs as JSON.

use std::path::Path;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource, Report, Severity,
};
use serde_json::json;

use crate::template::files::is_url;
use crate::template::{Diagnostic, Findings, Place, Sources, Value, yaml};

/// Longer lines, as in JSON without line breaks, would flood the terminal.
const WIDEST: usize = 400;

pub struct Reporter<'a> {
    pub sources: &'a Sources,
    /// What the keys of `sources` are relative to.
    pub root: &'a Path,
}

impl Reporter<'_> {
    fn path(&self, place: &Place) -> String {
        let is_on_disk = !is_url(&place.file) && self.sources.files.contains_key(&*place.file);
        if is_on_disk { self.root.join(&*place.file).display().to_string() } else { place.file.to_string() }
    }

    /// Writes the warnings and then the errors to standard error.
    pub fn print(&self, findings: &Findings) {
        findings
            .warnings
            .iter()
            .for_each(|warning| anstream::eprintln!("{}", self.text(warning, Severity::Warning)));
        findings.errors.iter().for_each(|error| anstream::eprintln!("{}", self.text(error, Severity::Error)));
    }

    pub fn json(&self, diagnostics: &[Diagnostic]) -> Value {
        let entry = |Diagnostic { place, message, hint }: &Diagnostic| json!({"file": self.path(place), "line": place.line, "column": place.column, "message": message, "hint": hint});
        diagnostics.iter().map(entry).collect()
    }

    fn text(&self, diagnostic: &Diagnostic, severity: Severity) -> String {
        let Diagnostic { place, message, hint } = diagnostic;
        let path = self.path(place);
        let mut shown = MietteDiagnostic::new(message).with_severity(severity);
        shown.help.clone_from(hint);
        let source = self.sources.files.get(&*place.file).and_then(|file| yaml::decode(&file.content).ok());
        let report = match source.and_then(|text| Some((span(&text, place)?, text))) {
            Some((span, text)) => {
                Report::new(shown.with_label(span)).with_source_code(NamedSource::new(path, text))
            }
            None => Report::new(MietteDiagnostic {
                message: format!("{path}:{}: {message}", place.line),
                ..shown
            }),
        };
        let mut theme = GraphicalTheme::unicode();
        (theme.characters.error, theme.characters.warning) = ("error:".into(), "warning:".into());
        // A neighbouring line might hold a hidden value.
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).with_context_lines(0);
        let mut text = String::new();
        handler.render_report(&mut text, report.as_ref()).map_or_else(|_| diagnostic.to_string(), |()| text)
    }
}

/// The word at a place.
fn span(text: &str, place: &Place) -> Option<LabeledSpan> {
    let before = (place.line as usize).checked_sub(1)?;
    let start: usize = text.split_inclusive('\n').take(before).map(str::len).sum();
    let line = text.lines().nth(before).filter(|line| line.len() <= WIDEST)?;
    let column =
        line.char_indices().nth((place.column as usize).checked_sub(1)?).map_or(line.len(), |(at, _)| at);
    let word = line[column..].split([' ', ',', '}', ']']).next()?.trim_end_matches(':');
    Some(LabeledSpan::underline((start + column, word.len())))
}
