//! Who asks for an action, and so whether they may.

use std::fmt;
use std::net::IpAddr;

use probehost_core::slack::SlackId;

#[derive(Clone, Copy)]
pub(crate) enum Actor<'a> {
    /// Whoever can run `host` on the root. Only they are shown text that may hold a secret.
    Terminal,
    Admin(&'a SlackId),
    Member(&'a SlackId),
    Remote(Caller),
}

/// A program or a browser.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    pub(crate) role: Role,
    /// Such as `MCP`.
    pub(crate) via: &'static str,
    /// `None` for the program that started `host mcp`.
    pub(crate) address: Option<IpAddr>,
}

/// What a key allows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Operator,
    /// Everything, on one tenant.
    Owner,
    Reader,
    /// It may register a routine that is new, by pinging it.
    Pinger,
}

impl Role {
    pub(crate) fn is_admin(self) -> bool {
        matches!(self, Self::Operator | Self::Owner)
    }
}

impl<'a> Actor<'a> {
    pub(crate) fn is_admin(self) -> bool {
        match self {
            Self::Terminal | Self::Admin(_) => true,
            Self::Member(_) => false,
            Self::Remote(caller) => caller.role.is_admin(),
        }
    }

    pub(super) fn is_operator(self) -> bool {
        matches!(self, Self::Terminal | Self::Remote(Caller { role: Role::Operator, .. }))
    }

    pub(super) fn is_pinger(self) -> bool {
        matches!(self, Self::Remote(Caller { role: Role::Pinger, .. }))
    }

    pub(crate) fn user(self) -> Option<&'a SlackId> {
        match self {
            Self::Terminal | Self::Remote(_) => None,
            Self::Admin(user) | Self::Member(user) => Some(user),
        }
    }
}

impl fmt::Display for Actor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Terminal => write!(f, "the terminal"),
            Self::Admin(user) | Self::Member(user) => write!(f, "{} in Slack", user.as_str()),
            Self::Remote(Caller { via, address: None, .. }) => write!(f, "an agent, through {via}"),
            Self::Remote(Caller { role, via, address: Some(address) }) => match role {
                // A tenant reads this, and the operator's address is not its business.
                Role::Operator => write!(f, "the operator's key, through {via}"),
                Role::Owner => write!(f, "the access key, through {via} from {address}"),
                Role::Reader => write!(f, "a reader, through {via} from {address}"),
                Role::Pinger => write!(f, "the ping key, through {via} from {address}"),
            },
        }
    }
}
