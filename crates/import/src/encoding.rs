//! Recognises the encodings other than UTF-8 in which editors and shells save text.

/// The name of the encoding of `text` if that is UTF-16 or UTF-32, with or without a byte order
/// mark. Without one, the text is taken to start with ASCII.
pub fn wide_encoding(text: &[u8]) -> Option<&'static str> {
    match text {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => Some("UTF-32"),
        [1..=0xFF, 0, 0, 0, ..] | [0, 0, 0, 1..=0xFF, ..] => Some("UTF-32"),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Some("UTF-16"),
        [1..=0xFF, 0, 1..=0xFF, 0, ..] | [0, 1..=0xFF, 0, 1..=0xFF, ..] => Some("UTF-16"),
        _ => None,
    }
}
