//! Whose rules a schedule is read by. Schedulers write it alike, and differ on what it means.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dialect {
    /// For a scheduler that is not known: Debian's rules, with what the others add.
    #[default]
    Common,
    Debian,
    Cronie,
    Busybox,
    Supercronic,
    Kubernetes,
    Croniter,
    /// The `cron` package for Node.js.
    Node,
    /// systemd's `OnCalendar`.
    Systemd,
}

/// When a day field leaves the choice to the other one. If neither does, a day may match either.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unrestricted {
    StartsWithStar,
    IsStar,
    HasEveryDay,
}

/// What becomes of a time of day that a clock change skips or repeats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ClockChange {
    /// It runs once, straight after a skipped hour.
    Shift,
    /// It runs as often as the clock shows it.
    Follow,
    /// It does not run if it is skipped, and runs once if it is repeated.
    Skip,
}

impl Dialect {
    const NAMES: [(&str, Self); 9] = [
        ("common", Self::Common),
        ("debian", Self::Debian),
        ("cronie", Self::Cronie),
        ("busybox", Self::Busybox),
        ("supercronic", Self::Supercronic),
        ("kubernetes", Self::Kubernetes),
        ("croniter", Self::Croniter),
        ("node", Self::Node),
        ("systemd", Self::Systemd),
    ];

    /// Whether a crontab's `CRON_TZ` sets the zone of the lines below it.
    pub fn has_cron_tz(self) -> bool {
        !matches!(self, Self::Debian | Self::Busybox)
    }

    /// Whether a line may have a range such as `0~30`, a leading `-` and options such as `-n`.
    pub fn has_cronie_extensions(self) -> bool {
        matches!(self, Self::Common | Self::Cronie)
    }

    /// Whether a `%` ends a line's command.
    pub fn has_percent_rule(self) -> bool {
        !matches!(self, Self::Busybox | Self::Supercronic)
    }

    pub fn has_seconds(self) -> bool {
        matches!(self, Self::Common | Self::Supercronic | Self::Croniter | Self::Node)
    }

    /// `L`, `W` and `#`.
    pub(super) fn has_relative_days(self) -> bool {
        matches!(self, Self::Common | Self::Supercronic | Self::Croniter)
    }

    pub(super) fn unrestricted(self) -> Unrestricted {
        match self {
            Self::Common | Self::Debian | Self::Cronie => Unrestricted::StartsWithStar,
            Self::Busybox | Self::Node => Unrestricted::HasEveryDay,
            _ => Unrestricted::IsStar,
        }
    }

    /// `is_fixed` if neither its minute nor its hour starts with `*`.
    pub(super) fn clock_change(self, is_fixed: bool) -> ClockChange {
        match self {
            Self::Busybox | Self::Kubernetes => ClockChange::Follow,
            Self::Supercronic | Self::Node | Self::Systemd => ClockChange::Skip,
            _ if is_fixed => ClockChange::Shift,
            _ => ClockChange::Follow,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("there is no such dialect")]
pub struct UnknownDialect;

impl FromStr for Dialect {
    type Err = UnknownDialect;

    fn from_str(text: &str) -> Result<Self, UnknownDialect> {
        let named = Self::NAMES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        named.map(|(_, dialect)| dialect).ok_or(UnknownDialect)
    }
}
