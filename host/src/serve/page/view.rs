//! Which page was asked for, and the links and buttons that lead on from it. All are relative, so
//! that a proxy may serve it under any path.

use http::request::Parts;
use maud::{Markup, html};
use probehost_core::alerts::Window;
use probehost_core::subject::{Status, SubjectId};
use probehost_core::time::Time;
use probehost_core::words;

use crate::app::action::Role;
use crate::platform::clock;
use crate::serve::access::{own_address, parameter};
use crate::serve::remote::Snapshot;
use crate::store::Archive;

pub(super) const ROWS_ON_A_PAGE: usize = 50;

#[derive(Clone, Default)]
pub(super) struct View {
    /// Where the operator picked one.
    pub(super) tenant: Option<String>,
    pub(super) subject: Option<String>,
    search: String,
    /// A status, or `problems`.
    status: String,
    /// The only section that is listed, and which page of it, from 1.
    pub(super) section: Option<String>,
    page: usize,
    /// One with no key is asked for it by the first button that it presses.
    has_buttons: bool,
    pub(super) own_address: String,
    pub(super) now: Time,
}

/// All that a tenant's pages are drawn from.
pub(super) struct Page<'a> {
    pub(super) view: &'a View,
    pub(super) seen: Snapshot<'a>,
    pub(super) windows: &'a [Window],
    pub(super) archive: Box<dyn Archive>,
}

impl View {
    pub(super) fn of(parts: &Parts, role: Option<Role>) -> Self {
        let given = |name| parameter(parts, name).filter(|value| !value.is_empty());
        Self {
            tenant: given("tenant"),
            subject: given("subject"),
            search: words::line(&given("q").unwrap_or_default(), 200),
            status: given("status").unwrap_or_default(),
            section: given("section"),
            page: given("page").and_then(|number| number.parse().ok()).unwrap_or(1),
            has_buttons: role.is_none_or(Role::is_admin),
            own_address: own_address(parts),
            now: clock::now(),
        }
    }

    pub(super) fn is_narrowed(&self) -> bool {
        !self.search.is_empty() || !self.status.is_empty() || self.section.is_some()
    }

    /// Each word of the search must be in one of the `texts`.
    pub(super) fn matcher(&self) -> impl Fn(Status, &[&str]) -> bool {
        let words = Vec::from_iter(self.search.split_whitespace().map(str::to_lowercase));
        move |status, texts| {
            let has_status = match self.status.as_str() {
                "" => true,
                "problems" => status > Status::Healthy,
                wanted => wanted == status.as_str(),
            };
            has_status
                && words
                    .iter()
                    .all(|word| texts.iter().any(|text| text.to_lowercase().contains(word)))
        }
    }

    pub(super) fn link(&self) -> String {
        format!("./{}", self.query())
    }

    pub(super) fn home(&self) -> Self {
        Self { tenant: self.tenant.clone(), ..Self::default() }
    }

    pub(super) fn link_to(&self, subject: &SubjectId) -> String {
        Self { subject: Some(subject.to_string()), ..self.home() }.link()
    }

    pub(super) fn link_to_tenant(name: &str) -> String {
        Self { tenant: Some(name.into()), ..Self::default() }.link()
    }

    pub(super) fn link_to_section(&self, section: &str) -> String {
        Self { section: Some(section.into()), page: 1, ..self.clone() }.link()
    }

    /// This page of a list, and the way to the others.
    pub(super) fn paged<'a, T>(&self, all: &'a [T]) -> (&'a [T], Markup) {
        let pages = all.len().div_ceil(ROWS_ON_A_PAGE).max(1);
        let number = self.page.clamp(1, pages);
        let link = |page| Self { page, ..self.clone() }.link();
        let others = html! {
            @if pages > 1 {
                nav.pages {
                    @if number > 1 { a href=(link(number - 1)) rel="prev" { "← Previous" } }
                    span.faint { "Page " (number) " of " (pages) }
                    @if number < pages { a href=(link(number + 1)) rel="next" { "Next →" } }
                }
            }
        };
        (all.chunks(ROWS_ON_A_PAGE).nth(number - 1).unwrap_or_default(), others)
    }

    pub(super) fn search_form(&self) -> Markup {
        let statuses = Status::ALL.into_iter().rev().map(Status::as_str);
        html! {
            form #search role="search" action="./" {
                @if let Some(tenant) = &self.tenant { input type="hidden" name="tenant" value=(tenant); }
                input type="search" name="q" value=(self.search) placeholder="Search" aria-label="Search";
                select name="status" aria-label="Status" {
                    option value="" { "Any status" }
                    @for status in ["problems"].into_iter().chain(statuses) {
                        option value=(status) selected[status == self.status] { (status) }
                    }
                }
                noscript { button { "Show" } }
            }
        }
    }

    /// With no subject, it checks everything.
    pub(super) fn buttons(&self, subject: Option<&SubjectId>, is_silenced: bool) -> Markup {
        html! {
            @if self.has_buttons {
                form.buttons method="post" action={ "act" (self.query()) } {
                    button name="do" value="check" { "Check now" }
                    @if let Some(subject) = subject {
                        input type="hidden" name="subject" value=(subject);
                        @if is_silenced {
                            button name="do" value="unsilence" { "End silence" }
                        } @else {
                            span.joined {
                                button name="do" value="silence" { "Silence" }
                                select name="for" aria-label="For how long" {
                                    option value="1h" { "1 hour" }
                                    option value="4h" selected { "4 hours" }
                                    option value="1d" { "1 day" }
                                    option value="7d" { "1 week" }
                                }
                            }
                        }
                    }
                }
            }
        }
    }

    fn query(&self) -> String {
        let page = (self.page > 1).then(|| self.page.to_string());
        let all = [
            ("tenant", self.tenant.as_ref()),
            ("subject", self.subject.as_ref()),
            ("q", Some(&self.search)),
            ("status", Some(&self.status)),
            ("section", self.section.as_ref()),
            ("page", page.as_ref()),
        ];
        let given = all
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?)));
        match url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
            none if none.is_empty() => none,
            query => format!("?{query}"),
        }
    }
}
