//! Conditions on a JSON reply, such as `{"/status": "ok", "/queue": {"max": 100}}`.

use probehost_sdk::Value;

pub(crate) struct Condition {
    pointer: String,
    test: Test,
}

enum Test {
    Equals(Value),
    Exists(bool),
    Min(f64),
    Max(f64),
    Contains(Value),
}

impl Condition {
    pub(crate) fn read_all(json: &Value) -> Result<Vec<Self>, String> {
        let all = json.as_object().ok_or(r#"json must be an object such as {"/status": "ok"}"#)?;
        let mut conditions = Vec::new();
        for (path, wanted) in all {
            let pointer = pointer(path);
            let tests = match wanted.as_object() {
                Some(tests) if !tests.is_empty() => {
                    tests.iter().map(|(name, value)| Test::read(name, value)).collect()
                }
                _ => Ok(vec![Test::Equals(wanted.clone())]),
            };
            conditions
                .extend(tests?.into_iter().map(|test| Self { pointer: pointer.clone(), test }));
        }
        Ok(conditions)
    }

    /// What is wrong with the reply, if anything.
    pub(crate) fn unmet(&self, reply: &Value) -> Option<String> {
        let found = reply.pointer(&self.pointer);
        let size = || {
            found.and_then(|found| found.as_array().map(|list| list.len() as f64).or(number(found)))
        };
        let (met, wanted) = match &self.test {
            Test::Equals(wanted) => {
                (found.is_some_and(|found| same(found, wanted)), format!("be {wanted}"))
            }
            Test::Exists(true) => (found.is_some_and(|found| !found.is_null()), "be there".into()),
            Test::Exists(false) => (found.is_none_or(Value::is_null), "not be there".into()),
            Test::Min(least) => {
                (size().is_some_and(|size| size >= *least), format!("be at least {least}"))
            }
            Test::Max(most) => {
                (size().is_some_and(|size| size <= *most), format!("be at most {most}"))
            }
            Test::Contains(part) => {
                (found.is_some_and(|found| holds(found, part)), format!("contain {part}"))
            }
        };
        let found = found.map_or("absent".into(), Value::to_string);
        (!met).then(|| format!("{} should {wanted}, and is {found:.80}", self.pointer))
    }
}

impl Test {
    fn read(name: &str, value: &Value) -> Result<Self, String> {
        let test = match name.to_ascii_lowercase().as_str() {
            "equals" => Some(Self::Equals(value.clone())),
            "contains" => Some(Self::Contains(value.clone())),
            "exists" => value.as_bool().or_else(|| value.as_str()?.parse().ok()).map(Self::Exists),
            "min" => number(value).map(Self::Min),
            "max" => number(value).map(Self::Max),
            _ => {
                return Err(format!("\"{name}\" is not one of equals, contains, exists, min, max"));
            }
        };
        test.ok_or_else(|| format!("{name} cannot be {value}"))
    }
}

/// `data.id` is taken to mean `/data/id`.
pub(crate) fn pointer(path: &str) -> String {
    match path.chars().next() {
        None | Some('/') => path.into(),
        Some(_) => format!("/{}", path.replace('.', "/")),
    }
}

pub(crate) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

/// A number or a flag is the same in quotes, and `1` is `1.0`.
fn same(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Number(_), _) | (_, Value::Number(_)) => number(found) == number(wanted),
        (Value::Bool(flag), Value::String(text)) => text.parse() == Ok(*flag),
        _ => found == wanted,
    }
}

fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.contains(part),
        (Value::Array(items), _) => items.iter().any(|item| same(item, part)),
        _ => false,
    }
}
