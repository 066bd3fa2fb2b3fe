//! What the commands print. Colour codes are stripped on the way out unless they are wanted.

pub(crate) mod component;
pub(crate) mod explain;
pub(crate) mod history;
pub(crate) mod json;
pub(crate) mod keys;
pub(crate) mod project;
pub(crate) mod routines;
pub(crate) mod runs;
pub(crate) mod summary;

use std::fmt;
use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use probehost_core::subject::Status;
use probehost_core::words;
use unicode_width::UnicodeWidthStr;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
const BAD: Style = AnsiColor::Red.on_default().bold();

fn paint(style: Style, text: impl Display) -> impl Display {
    fmt::from_fn(move |f| write!(f, "{style}{text}{style:#}"))
}

fn status(status: Status) -> impl Display {
    let style = match status {
        Status::Healthy => GOOD,
        Status::Degraded | Status::Unverifiable | Status::Unknown => DOUBTFUL,
        Status::Broken => BAD,
        Status::Paused => DIM,
    };
    paint(style, status)
}

/// Stored text may have been imported, so it is made safe for a terminal once more.
fn safe(text: &str) -> String {
    words::line(text, 2000)
}

/// Pads text to a width on the screen, where an emoji or a Han character takes two columns.
fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}
