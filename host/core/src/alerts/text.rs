//! Message text that keeps its parts apart, so each destination can escape it in its own way.

use serde::{Deserialize, Serialize};

use crate::slack::SlackId;
use crate::words;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Span {
    Plain(String),
    Strong(String),
    Code(String),
    /// Lines that a program printed.
    Block(String),
    Mention(SlackId),
    /// Makes sense only where the Slack app posts it.
    #[serde(rename = "inSlack")]
    InSlack(Text),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
#[must_use]
pub struct Text(Vec<Span>);

impl Text {
    pub fn plain(mut self, text: impl AsRef<str>) -> Self {
        match self.0.last_mut() {
            Some(Span::Plain(last)) => last.push_str(text.as_ref()),
            _ => self.0.push(Span::Plain(text.as_ref().into())),
        }
        self
    }

    pub fn strong(self, text: &str) -> Self {
        self.with(Span::Strong(text.into()))
    }

    pub fn code(self, text: &str) -> Self {
        self.with(Span::Code(text.into()))
    }

    pub fn block(self, lines: &str) -> Self {
        // Nothing in it can end the block early.
        self.with(Span::Block(lines.replace('`', "'")))
    }

    pub fn mentions<'a>(self, ids: impl IntoIterator<Item = &'a SlackId>) -> Self {
        ids.into_iter().fold(self, |text, id| text.with(Span::Mention(id.clone())))
    }

    pub fn in_slack(self, text: Self) -> Self {
        if text.0.is_empty() { self } else { self.with(Span::InSlack(text)) }
    }

    pub fn then(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    /// Without the parts that only the Slack app can honour.
    pub fn outside_slack(&self) -> Self {
        Self(self.0.iter().filter(|span| !matches!(span, Span::InSlack(_))).cloned().collect())
    }

    /// For a terminal or a log, where a mention would mean nothing.
    pub fn to_plain(&self) -> String {
        self.render(|span| match span {
            Span::Plain(text) | Span::Strong(text) => text.clone(),
            Span::Code(text) => format!("`{text}`"),
            Span::Block(lines) => lines.lines().map(|line| format!("\n> {line}")).collect(),
            Span::Mention(_) | Span::InSlack(_) => String::new(),
        })
    }

    pub fn to_markdown(&self) -> String {
        self.render(|span| match span {
            Span::Plain(text) => words::escape_markdown(text),
            Span::Strong(text) => format!("**{}**", words::escape_markdown(text)),
            Span::Code(text) => format!("`{}`", text.replace('`', "'")),
            Span::Block(lines) => format!("\n```\n{lines}\n```"),
            Span::Mention(_) | Span::InSlack(_) => String::new(),
        })
    }

    pub fn to_slack(&self) -> String {
        let escape =
            |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        self.render(|span| match span {
            Span::Plain(text) => escape(text),
            Span::Strong(text) => format!("*{}*", escape(text)),
            Span::Code(text) => format!("`{}`", escape(text)),
            Span::Block(lines) => format!("\n```\n{}\n```", escape(lines)),
            Span::Mention(id) => id.mention() + " ",
            Span::InSlack(text) => text.to_slack(),
        })
    }

    fn with(mut self, span: Span) -> Self {
        self.0.push(span);
        self
    }

    fn render(&self, span: impl Fn(&Span) -> String) -> String {
        self.0.iter().map(span).collect::<String>().trim_end().into()
    }
}
