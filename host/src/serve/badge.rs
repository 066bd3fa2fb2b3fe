//! SVG badges.

use maud::html;
use probehost_core::subject::Status;
use probehost_core::words;
use unicode_width::UnicodeWidthStr;

pub(super) fn svg(label: &str, status: Status) -> String {
    let colour = match status {
        Status::Healthy => "#1a7f37",
        Status::Degraded | Status::Unverifiable => "#9a6700",
        Status::Broken => "#cf222e",
        Status::Unknown | Status::Paused => "#6e7781",
    };
    let label = words::line(label, 40);
    let [left, right] = [&label, status.as_str()].map(|text| 7 * text.width() + 12);
    html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(left + right) height="20" role="img" {
            title { (label) ": " (status) }
            rect width=(left) height="20" fill="#444" {}
            rect x=(left) width=(right) height="20" fill=(colour) {}
            g fill="#fff" font-family="Verdana,sans-serif" font-size="11" text-anchor="middle" {
                text x=(left / 2) y="14" { (label) }
                text x=(left + right / 2) y="14" { (status) }
            }
        }
    }
    .into_string()
}
