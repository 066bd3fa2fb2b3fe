//! The kinds of error that a log line can show, how grave each is, and what may cure it.

use probehost_core::words;
use regex::bytes::{RegexSet, RegexSetBuilder};

use crate::platform::audit::Severity;
use crate::platform::input::{FromNode, InputError, Node};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Recovery {
    None,
    Restart,
    Refresh,
    Clean,
    Command(Vec<String>),
    /// The line is no error, whatever a later rule says.
    Ignore,
}

#[derive(Clone, Debug)]
pub(in crate::watch::system) struct Rule {
    pub(super) code: String,
    pattern: String,
    pub(super) severity: Severity,
    pub(super) recovery: Recovery,
    /// What the recovery acts on, in place of what the log's own entry names.
    pub(in crate::watch::system) process: Option<String>,
    pub(super) integration: Option<String>,
}

pub(super) const NETWORK_ERROR: &str = "NETWORK_ERROR";

/// The first that matches decides.
const BUILT_IN: [(&str, Severity, Recovery, &str); 11] = [
    (
        "DISK_FULL",
        Severity::Critical,
        Recovery::Clean,
        r"no space left on device|\bENOSPC\b|disk (is )?full|disk quota exceeded",
    ),
    (
        "OUT_OF_MEMORY",
        Severity::Critical,
        Recovery::Restart,
        r"out of memory|\b(OutOf)?MemoryError\b|cannot allocate memory|oom-kill",
    ),
    (
        "DATA_CORRUPTION",
        Severity::Critical,
        Recovery::None,
        r"disk image is malformed|(database|data|index) (is )?corrupt",
    ),
    (
        "PROCESS_CRASH",
        Severity::High,
        Recovery::Restart,
        r"segmentation fault|core dumped|panicked at|^panic: |(uncaught|unhandled) ?(exception|rejection)|(?-i:\b(FATAL|PROCESS_CRASH)\b)",
    ),
    (
        "API_AUTH_FAILURE",
        Severity::High,
        Recovery::Refresh,
        r"API_AUTH_FAILURE|\b401:? unauthori[sz]ed|(http|status|code|error)\W{1,3}401\b|invalid_(grant|auth|token)|token[ _](has |is )?(expired|revoked)|authentication (failed|error)",
    ),
    (
        "PERMISSION_DENIED",
        Severity::Medium,
        Recovery::None,
        r"permission denied|\bEACCES\b|\b403:? forbidden",
    ),
    (
        "RATE_LIMITED",
        Severity::Low,
        Recovery::None,
        r"too many requests|rate[ _-]?limit(ed| exceeded)",
    ),
    (
        NETWORK_ERROR,
        Severity::Medium,
        Recovery::None,
        r"connection (refused|reset|timed out)|\bE(CONNREFUSED|CONNRESET|TIMEDOUT|NOTFOUND)\b|network is unreachable|name resolution",
    ),
    (
        "CRITICAL",
        Severity::Critical,
        Recovery::None,
        r#"(?-i:\bCRITICAL\b)|level"?[=:] ?"?(critical|fatal)"#,
    ),
    (
        "ERROR",
        Severity::Medium,
        Recovery::None,
        r#"(?-i:\bERROR\b|^Traceback )|level"?[=:] ?"?error|\[error\]|^error:"#,
    ),
    ("WARNING", Severity::Low, Recovery::None, r#"(?-i:\bWARN(ING)?\b)|level"?[=:] ?"?warn"#),
];

pub(super) struct Catalogue {
    pub(super) rules: Vec<Rule>,
    patterns: RegexSet,
}

impl Catalogue {
    /// The operator's rules come first.
    pub(super) fn new(own: &[Rule]) -> Result<Self, regex::Error> {
        let built_in = BUILT_IN.map(|(code, severity, recovery, pattern)| Rule {
            code: code.into(),
            pattern: pattern.into(),
            severity,
            recovery,
            process: None,
            integration: None,
        });
        let rules = [own, &built_in].concat();
        Ok(Self { patterns: compile(rules.iter().map(|rule| &rule.pattern))?, rules })
    }

    /// The place of the rule that a line comes under.
    pub(super) fn classify(&self, line: &[u8]) -> Option<usize> {
        let line = line.trim_ascii_end();
        // Most lines match nothing, and that is quicker to find out.
        if !self.patterns.is_match(line) {
            return None;
        }
        let first = self.patterns.matches(line).into_iter().next();
        first.filter(|&rule| self.rules[rule].recovery != Recovery::Ignore)
    }
}

fn compile<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Result<RegexSet, regex::Error> {
    RegexSetBuilder::new(patterns).case_insensitive(true).unicode(false).build()
}

impl FromNode for Rule {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        node.only_keys(&[
            "code",
            "pattern",
            "severity",
            "recovery",
            "command",
            "process",
            "integration",
        ])?;
        let pattern: String = node.required("pattern", "\"queue is stuck\"")?;
        compile([&pattern]).map_err(|error| {
            node.error(format!(
                "pattern is not a valid regular expression: {}",
                error.to_string().lines().last().unwrap_or_default()
            ))
        })?;
        let recovery = match (node.get("recovery")?, node.get("command")?) {
            (_, Some(command)) => Recovery::Command(command.arguments()?),
            (None, None) => Recovery::None,
            (Some(named), None) => match named.text()?.to_ascii_lowercase().as_str() {
                "none" => Recovery::None,
                "restart" => Recovery::Restart,
                "refresh" => Recovery::Refresh,
                "clean" => Recovery::Clean,
                "ignore" => Recovery::Ignore,
                _ => {
                    return Err(
                        named.expected("restart, refresh, clean, ignore or none", "\"restart\"")
                    );
                }
            },
        };
        Ok(Self {
            code: words::line(&node.field("code")?.unwrap_or(pattern.clone()), 60),
            pattern,
            severity: node.field("severity")?.unwrap_or(Severity::Medium),
            recovery,
            process: node.field("process")?,
            integration: node.field("integration")?,
        })
    }
}
