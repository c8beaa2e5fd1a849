//! The attributes that are LLVM's metadata, and those that are records of fields like it.

mod debug;
mod dwarf;
mod hints;
mod records;

use downhaul_ir::Attr;
use downhaul_ir::text::{Parsed, Parser};

pub use self::debug::*;
pub use self::hints::*;
pub use self::records::*;
use crate::fields::parse_node;

pub(super) fn parse(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    parse_node(p, mnemonic, &[DEBUG, LOOPS, ALIASES, RECORDS])
}

/// Declares kinds that are one of some words: `Name "description" "prefix" "words";`.
macro_rules! keywords {
    ($($name:ident $description:literal $prefix:literal $words:expr;)*) => {
        $crate::fields::spelled! {$(
            #[doc = concat!("Holds ", $description, ".")]
            $name: downhaul_ir::attr::Str, $description,
                |p| $crate::llvm::metadata::parse_keywords(p, $description, $prefix, $words),
                |word, p| write!(p, "{}", downhaul_ir::text::Spelling::Name(word));
        )*}
    };
}
use keywords;

/// One of `words` after `prefix`. If `|` is among them, a string may join several with it.
fn parse_keywords(p: &mut Parser<'_>, what: &str, prefix: &str, words: &str) -> Parsed<Attr> {
    let (start, text) = (p.offset(), p.word_or_string()?);
    let is_known = |word: &str| {
        let word = word.trim().strip_prefix(prefix);
        words.split_ascii_whitespace().any(|known| Some(known) == word)
    };
    match if words.starts_with('|') { text.split('|').all(is_known) } else { is_known(&text) } {
        true => Ok(Attr::string(&text)),
        false => Err(p.error_at(start, format!("expected {what}, but found `{text}`"))),
    }
}
