//! TOML, as the same tree of values that JSON gives, so that one reader serves both.

use jsonc_parser::ast::{
    Array, BooleanLit, NumberLit, Object, ObjectProp, ObjectPropName, StringLit, Value,
};
use jsonc_parser::common::Range;
use probehost_core::pattern;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::node::Node;
use super::{InputError, Source};

impl Source {
    /// Parses the text as TOML, nested at most 80 deep, and hands its top table to `read`.
    pub(crate) fn toml<T>(
        &self,
        read: impl FnOnce(Node<'_>) -> Result<T, InputError>,
    ) -> Result<T, InputError> {
        let top = DeTable::parse(&self.text).map_err(|error| {
            let message = format!("not valid TOML: {}", error.message());
            self.error_at(error.span().unwrap_or_default().start, message)
        })?;
        read(Node::top(self, &self.table(top.get_ref(), range(&top)))).map_err(InputError::in_toml)
    }

    fn table<'a>(&'a self, table: &'a DeTable<'_>, whole: Range) -> Value<'a> {
        let member = |(key, value): (&'a Spanned<toml::de::DeString<'_>>, _)| {
            let name = StringLit { range: range(key), value: key.get_ref().as_ref().into() };
            ObjectProp {
                range: range(key),
                name: ObjectPropName::String(name),
                value: self.value(value),
            }
        };
        let mut properties = Vec::from_iter(table.iter().map(member));
        properties.sort_by_key(|member| member.range.start);
        Value::Object(Object { range: whole, properties })
    }

    fn value<'a>(&'a self, value: &'a Spanned<DeValue<'_>>) -> Value<'a> {
        let range = range(value);
        match value.get_ref() {
            DeValue::String(text) => {
                Value::StringLit(StringLit { range, value: text.as_ref().into() })
            }
            &DeValue::Boolean(value) => Value::BooleanLit(BooleanLit { range, value }),
            DeValue::Integer(number) if number.radix() == 10 => {
                Value::NumberLit(NumberLit { range, value: number.as_str() })
            }
            // As it was written, for `3.10` may be an argument. A number in quotes is still a number.
            DeValue::Integer(_) | DeValue::Float(_) | DeValue::Datetime(_) => {
                Value::StringLit(StringLit { range, value: self.text[value.span()].into() })
            }
            DeValue::Table(table) => self.table(table, range),
            DeValue::Array(items) => Value::Array(Array {
                range,
                elements: items.iter().map(|item| self.value(item)).collect(),
            }),
        }
    }
}

impl InputError {
    /// With its example in TOML's syntax.
    pub(crate) fn in_toml(self) -> Self {
        let message = pattern!(r#""(\w+)": "#).replace_all(&self.message, "$1 = ").into();
        Self { message, ..self }
    }
}

fn range<T>(spanned: &Spanned<T>) -> Range {
    Range::new(spanned.span().start, spanned.span().end)
}
