//! Errors and warnings, and how they look beside the source text.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use downhaul_tensor::WeightError;

use crate::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    /// Such as `stablehlo.gather.C13`, `syntax` or `unknown-op`.
    pub code: String,
    pub message: String,
    /// The text to underline.
    pub place: Option<(Arc<Source>, Range<usize>)>,
    pub notes: Vec<String>,
}

/// Everything that one step found wrong, in source order.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostic {
    pub fn error(code: impl Into<String>, message: impl Into<String>) -> Self {
        let (code, message) = (code.into(), message.into());
        Self { severity: Severity::Error, code, message, place: None, notes: Vec::new() }
    }

    /// Underlines the token that starts at `offset`.
    pub fn at(mut self, source: &Arc<Source>, offset: usize) -> Self {
        let start = source.text().floor_char_boundary(offset);
        let in_token = |c: char| c.is_alphanumeric() || "_.$%#!@^\"".contains(c);
        let rest = &source.text()[start..];
        let token = rest.chars().take(SHOWN_AROUND).take_while(|&c| in_token(c));
        let length: usize = token.map(char::len_utf8).sum();
        self.place = Some((source.clone(), start..start + length));
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Adds a "did you mean" if one of `known` is near `name`.
    pub fn suggest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        self.did_you_mean(closest(name, known))
    }

    pub fn did_you_mean(self, near: Option<&str>) -> Self {
        match near {
            Some(near) => self.note(format!("did you mean `{near}`?")),
            None => self,
        }
    }

    /// The name that the message or a note suggests.
    pub fn meant(&self) -> Option<&str> {
        let mut texts = self.notes.iter().chain([&self.message]);
        texts.find_map(|text| text.rsplit_once("did you mean `")?.1.strip_suffix("`?"))
    }

    /// The file, line and column.
    pub fn position(&self) -> Option<(&str, usize, usize)> {
        let (source, span) = self.place.as_ref()?;
        let (line, column) = source.line_and_column(span.start);
        Some((source.name(), line, column))
    }

    /// The message with its source line, in ANSI colours if `colour` is set.
    pub fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut group = Group::with_title(level.primary_title(&self.message).id(&self.code));
        if let Some((source, span)) = &self.place {
            let (number, start) = source.line_at(span.start);
            // A line may go on for megabytes of hexadecimal weights.
            let limit = source.text().floor_char_boundary(span.end + SHOWN_AROUND);
            group = if span.start - start > FURTHEST_SHOWN {
                let (_, column) = source.line_and_column(span.start);
                group.element(Origin::path(source.name()).line(number).char_column(column))
            } else {
                let line = source.text()[start..limit].lines().next().unwrap_or_default();
                let within = |offset: usize| (offset - start).min(line.len());
                let underline = AnnotationKind::Primary.span(within(span.start)..within(span.end));
                let snippet = Snippet::source(line).line_start(number).path(source.name());
                group.element(snippet.annotation(underline))
            };
        }
        let group = group.elements(self.notes.iter().map(|note| Level::NOTE.message(note)));
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }
}

/// How many characters of a token, and after it, a snippet may show.
const SHOWN_AROUND: usize = 200;

/// A place further into its line gets no snippet, which takes time for each byte before it.
const FURTHEST_SHOWN: usize = 4096;

/// The candidate that `name` is most likely a misspelling of.
pub fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let tolerance = (name.len() / 3).clamp(1, 4);
    let plausible = known.into_iter().filter(|near| near.len().abs_diff(name.len()) <= tolerance);
    let scored = plausible
        .filter(|near| near.len() <= SHOWN_AROUND)
        .map(|near| (strsim::osa_distance(name, near), near));
    scored.min().filter(|&(distance, _)| distance <= tolerance).map(|(_, near)| near)
}

/// The first few of `names`, for a message.
pub fn listed<'a>(mut names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let shown: Vec<String> = names.by_ref().take(8).map(|name| format!("`{name}`")).collect();
    match names.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

impl Diagnostics {
    pub(crate) fn in_source_order(mut found: Vec<Diagnostic>) -> Self {
        found.sort_by_key(|diagnostic| diagnostic.place.as_ref().map(|(_, span)| span.start));
        Self(found)
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// `Ok` unless there is an error.
    pub fn into_result(self) -> Result<(), Self> {
        if self.has_errors() { Err(self) } else { Ok(()) }
    }
}

impl From<WeightError> for Diagnostic {
    fn from(WeightError { code, message, notes, unknown }: WeightError) -> Self {
        let error = Self { notes, ..Self::error(code, message) };
        match unknown {
            Some((name, known)) => error.suggest(&name, known.iter().map(String::as_str)),
            None => error,
        }
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl From<Box<Diagnostic>> for Diagnostics {
    fn from(diagnostic: Box<Diagnostic>) -> Self {
        Self(vec![*diagnostic])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|diagnostic| writeln!(f, "{diagnostic}"))
    }
}

impl std::error::Error for Diagnostic {}
impl std::error::Error for Diagnostics {}
