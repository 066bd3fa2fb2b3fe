//! The one place where files that people write are read: any encoding, and errors with a line.

mod node;
mod toml;
mod values;

use std::path::Path;
use std::sync::OnceLock;
use std::{fmt, io};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions};

pub(crate) use self::node::{FromNode, Node, same_key};
use crate::platform::files;

/// What is wrong with a file, and where.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) struct InputError {
    pub(crate) file: String,
    pub(crate) line: Option<usize>,
    pub(crate) message: String,
}

impl InputError {
    pub(crate) fn new(file: impl fmt::Display, message: impl Into<String>) -> Self {
        Self { file: file.to_string(), line: None, message: message.into() }
    }

    pub(crate) fn unreadable(file: impl fmt::Display, error: &io::Error) -> Self {
        Self::new(file, format!("cannot be read: {error}"))
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// JSON as people write it: comments and trailing commas are fine, guessing is not.
pub(crate) const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A parsed value takes many times the memory of its text.
const MOST_VALUES: usize = 5_000_000;

fn has_too_many_values(text: &str) -> bool {
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let tokens = std::iter::from_fn(|| scanner.scan().ok().flatten());
    let mut values = tokens
        .filter(|token| matches!(token, Token::Comma | Token::OpenBracket | Token::OpenBrace));
    // Counting those bytes wherever they are is far quicker, and nearly always enough.
    memchr::memchr3_iter(b',', b'[', b'{', text.as_bytes()).count() > MOST_VALUES
        && values.nth(MOST_VALUES).is_some()
}

/// A file that the operator named, which must be there.
pub(crate) fn read_named(path: &Path, limit: usize) -> Result<Vec<u8>, InputError> {
    let read =
        files::read(path, limit).map_err(|error| InputError::unreadable(path.display(), &error))?;
    read.ok_or_else(|| InputError::new(path.display(), "there is no such file"))
}

/// A file's text, with the name to blame in errors.
pub(crate) struct Source {
    name: String,
    text: String,
    line_ends: OnceLock<Vec<usize>>,
}

impl Source {
    /// Decodes UTF-8, UTF-16 with a byte-order mark, or failing those Windows-1252.
    pub(crate) fn new(name: impl fmt::Display, bytes: Vec<u8>) -> Self {
        let text = match Encoding::for_bom(&bytes) {
            Some(_) => UTF_8.decode(&bytes).0.into_owned(),
            None => String::from_utf8(bytes)
                .unwrap_or_else(|error| WINDOWS_1252.decode(error.as_bytes()).0.into_owned()),
        };
        // Lines that end in a carriage return alone.
        let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
        Self { name: name.to_string(), text, line_ends: OnceLock::new() }
    }

    /// The outcome of reading a file that may not be there.
    pub(crate) fn from_read(
        name: impl fmt::Display,
        read: io::Result<Option<Vec<u8>>>,
    ) -> Result<Option<Self>, InputError> {
        match read {
            Ok(bytes) => Ok(bytes.map(|bytes| Self::new(name, bytes))),
            Err(error) => Err(InputError::unreadable(name, &error)),
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// Parses the text as JSON, nested at most 512 deep, and hands its top value to `read`.
    pub(crate) fn json<T>(
        &self,
        read: impl FnOnce(Node<'_>) -> Result<T, InputError>,
    ) -> Result<T, InputError> {
        if has_too_many_values(&self.text) {
            return Err(InputError::new(
                &self.name,
                format!("it has more than {MOST_VALUES} values"),
            ));
        }
        let parsed = jsonc_parser::parse_to_ast(&self.text, &CollectOptions::default(), &SYNTAX)
            .map_err(|error| {
                self.error_at(error.range().start, format!("not valid JSON: {}", error.kind()))
            })?;
        match &parsed.value {
            Some(value) => read(Node::top(self, value)),
            None => Err(InputError::new(&self.name, "it is empty")),
        }
    }

    /// An error about the text at a byte offset.
    pub(crate) fn error_at(&self, offset: usize, message: String) -> InputError {
        let ends = self
            .line_ends
            .get_or_init(|| memchr::memchr_iter(b'\n', self.text.as_bytes()).collect());
        let line = 1 + ends.partition_point(|&end| end < offset);
        InputError { file: self.name.clone(), line: Some(line), message }
    }
}
