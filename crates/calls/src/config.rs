//! The `backend_config` of a custom call, as plain data.

use serde::{Deserialize, Serialize};

/// What a program tells a handler besides its operands: a string, or a dictionary of attributes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Config {
    /// Nothing, or a unit attribute.
    #[default]
    None,
    /// `true` or `false`.
    Bool(bool),
    /// An integer of any width. A `ui64` keeps its bits.
    Int(i64),
    /// A float of any width, as the bits of an `f64`: see [`as_float`](Self::as_float).
    Float(i64),
    /// A string. An attribute of a kind that is not listed here comes as its MLIR text.
    String(String),
    /// A string that is not UTF-8.
    Bytes(Vec<u8>),
    /// An array, or the elements of a dense tensor in row-major order.
    List(Vec<Config>),
    /// Entries, sorted by name.
    Dictionary(Vec<(String, Config)>),
}

impl Config {
    /// The entry of a dictionary.
    pub fn get(&self, name: &str) -> Option<&Self> {
        let Self::Dictionary(entries) = self else { return None };
        entries.iter().find(|entry| entry.0 == name).map(|entry| &entry.1)
    }

    /// An integer, or a Boolean as 0 or 1.
    pub fn as_int(&self) -> Option<i64> {
        match *self {
            Self::Int(value) => Some(value),
            Self::Bool(value) => Some(value.into()),
            _ => None,
        }
    }

    /// A float.
    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(bits) = *self { Some(f64::from_bits(bits as u64)) } else { None }
    }

    /// A string that is UTF-8.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// Any string.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { self.as_str().map(str::as_bytes) }
    }
}

impl From<f64> for Config {
    fn from(value: f64) -> Self {
        Self::Float(value.to_bits() as i64)
    }
}
