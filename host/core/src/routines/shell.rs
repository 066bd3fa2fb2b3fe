//! A shell command line, split at its outermost `&&`, `||`, `|`, `;` and `&`.

/// What follows a command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Joint {
    And,
    Or,
    Pipe,
    Then,
    Background,
    End,
}

impl Joint {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::And => " && ",
            Self::Or => " || ",
            Self::Pipe => " | ",
            Self::Then => "; ",
            Self::Background => " & ",
            Self::End => "",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Part<'a> {
    pub(super) text: &'a str,
    pub(super) joint: Joint,
}

impl Part<'_> {
    /// Its first word, without any folder.
    pub(super) fn program(&self) -> &str {
        let first = self.text.split_whitespace().next().unwrap_or_default();
        if first.contains('=') { first } else { first.rsplit('/').next().unwrap_or(first) }
    }
}

/// Any comment is left out. `None` if a quote or a bracket is left open.
pub(super) fn parts(line: &str) -> Option<Vec<Part<'_>>> {
    let bytes = line.as_bytes();
    // The character that would close each thing that is open.
    let mut open = Vec::new();
    let (mut all, mut start, mut at) = (Vec::new(), 0, 0);
    while let Some(&byte) = bytes.get(at) {
        let (before, after) = (at.checked_sub(1).map(|at| bytes[at]), bytes.get(at + 1).copied());
        let mut joint = None;
        match (open.last().copied(), byte) {
            (Some(closer), _) if byte == closer => drop(open.pop()),
            (Some(b'\''), _) => {}
            (_, b'\\') => at += 1,
            (_, b'`') => open.push(b'`'),
            (Some(b'"'), b'(') if before == Some(b'$') => open.push(b')'),
            (Some(b'"'), _) => {}
            (_, b'"' | b'\'') => open.push(byte),
            (_, b'(') => open.push(b')'),
            (_, b'{') => open.push(b'}'),
            (None, b'#') if before.is_none_or(|before| before.is_ascii_whitespace()) => break,
            (None, b'&') if after == Some(b'&') => joint = Some((Joint::And, 2)),
            (None, b'|') if after == Some(b'|') => joint = Some((Joint::Or, 2)),
            // These are redirections, such as `2>&1`, `&>` and `>|`.
            (None, b'&' | b'|') if matches!(before, Some(b'>' | b'<')) => {}
            (None, b'&') if after == Some(b'>') => {}
            (None, b'&') => joint = Some((Joint::Background, 1)),
            (None, b'|') => joint = Some((Joint::Pipe, 1)),
            (None, b';') => joint = Some((Joint::Then, 1)),
            _ => {}
        }
        if let Some((joint, length)) = joint {
            all.push(Part { text: line[start..at].trim(), joint });
            start = at + length;
        }
        at = start.max(at + 1);
    }
    match (line[start..at.min(line.len())].trim(), all.last_mut()) {
        ("", Some(last)) if last.joint == Joint::Then => last.joint = Joint::End,
        (text, _) => all.push(Part { text, joint: Joint::End }),
    }
    open.is_empty().then_some(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_outermost_joints_split_a_line() {
        let split = |line| parts(line).map(|all| Vec::from_iter(all.iter().map(|part| part.text)));
        assert_eq!(
            split(r#"a 'x|y' 2>&1 | b "$(c "|"; d)" && { e; f; }; g \; h; # i | j"#),
            Some(vec!["a 'x|y' 2>&1", r#"b "$(c "|"; d)""#, "{ e; f; }", r"g \; h"])
        );
        assert_eq!(split("echo $(date +"), None);
    }
}
