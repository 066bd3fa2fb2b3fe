//! The small things that are kept beside the state.

/// A private text that is kept apart from the state, and needs no lease. Each key is a fingerprint.
#[derive(Clone, Copy)]
pub(crate) enum Document<'a> {
    Approvals,
    AccessKey,
    PingKey,
    OperatorKey,
    LastGoodSettings,
    /// The routines that were registered with the host.
    Registered,
    ActionLog,
    /// Has a copy in the tenant's own folder.
    FolderMark,
    /// These two are for hosts that cannot see that folder: the UUID in each routine's entry, and
    /// what Slack signs its events with.
    Addresses,
    SigningSecret,
    /// What a probe keeps between checks.
    Memo(&'a str),
    /// What Slack pushed, from its acknowledgement until it is handled.
    Reply(&'a str),
    /// The latest refresh token that descends from the one that the operator gave.
    RotatedToken(&'a str),
    /// A refresh token has been sent, with no telling what came of that.
    SentToken(&'a str),
    /// A refresh token has been traded without being replaced.
    ReusableToken(&'a str),
}

/// Makes each document of one kind from its key.
pub(crate) type Family = for<'a> fn(&'a str) -> Document<'a>;

pub(crate) const REPLIES: Family = |key| Document::Reply(key);

impl<'a> Document<'a> {
    /// With the families, all that cannot be made again from a tenant's folder.
    pub(super) const LASTING: [Document<'static>; 8] = [
        Document::Approvals,
        Document::AccessKey,
        Document::PingKey,
        Document::OperatorKey,
        Document::LastGoodSettings,
        Document::Registered,
        Document::ActionLog,
        Document::FolderMark,
    ];
    pub(super) const FAMILIES: [Family; 5] = [
        |key| Document::Memo(key),
        REPLIES,
        |key| Document::RotatedToken(key),
        |key| Document::SentToken(key),
        |key| Document::ReusableToken(key),
    ];

    /// In PostgreSQL and in backups. It never changes.
    pub(super) fn name(self) -> String {
        match self {
            Self::Approvals => "approvals".into(),
            Self::AccessKey => "access-key".into(),
            Self::PingKey => "ping-key".into(),
            Self::OperatorKey => "operator-key".into(),
            Self::LastGoodSettings => "last-good-settings".into(),
            Self::Registered => "registered".into(),
            Self::ActionLog => "actions".into(),
            Self::FolderMark => "folder-mark".into(),
            Self::Addresses => "addresses".into(),
            Self::SigningSecret => "signing-secret".into(),
            Self::Memo(key) => format!("memo/{key}"),
            Self::Reply(key) => format!("reply/{key}"),
            Self::RotatedToken(key) => format!("rotated-token/{key}"),
            Self::SentToken(key) => format!("sent-token/{key}"),
            Self::ReusableToken(key) => format!("reusable-token/{key}"),
        }
    }

    pub(super) fn named(name: &'a str) -> Option<Self> {
        let key = name.split_once('/').map(|(_, key)| key).filter(|key| is_key(key));
        let keyed = key.into_iter().flat_map(|key| Self::FAMILIES.map(|family| family(key)));
        Self::LASTING.into_iter().chain(keyed).find(|document| document.name() == name)
    }
}

pub(super) fn is_key(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
