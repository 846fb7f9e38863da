//! What surrounds every page.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use protocol::Status;

use super::parts::sentence;
use crate::failure::Failure;
use crate::runs::Listing;

pub type Page = Result<Html<String>, ErrorPage>;

/// A failure, as a page.
pub struct ErrorPage(Failure);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Home,
    History,
    Memory,
    Run,
}

pub fn frame(title: &str, section: Section, recent: &[Listing], main: &Markup) -> Html<String> {
    let waiting: Vec<&Listing> = recent.iter().filter(|listing| listing.needs_person()).collect();
    let links = [
        (Section::Home, "/", "Home"),
        (Section::History, "/history", "History"),
        (Section::Memory, "/memory", "Memory"),
    ];
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { @if !waiting.is_empty() { "(" (waiting.len()) ") " } (title) " · devagent" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/app.css";
                script defer src="/assets/idiomorph.js" {}
                script type="module" src="/assets/app.js" {}
                script type="module" src="/assets/screen.js" {}
            }
            // A search of memory is too costly to repeat at each event.
            body data-still[section == Section::Memory] {
                #app {
                    header.top {
                        a.skip href="#main" { "Skip to the content" }
                        a.brand href="/" { img src="/assets/icon.svg" alt="" width="24" height="24"; span { "devagent" } }
                        nav aria-label="Site" {
                            @for (own, href, label) in links {
                                a href=(href) aria-current=[(own == section).then_some("page")] { (label) }
                            }
                        }
                        @if !waiting.is_empty() { a.pill.warn href="/" { (waiting.len()) " waiting" } }
                        ul #waiting hidden {
                            @for listing in waiting.iter().filter(|listing| listing.status != Status::Interrupted) {
                                li data-run=(listing.run) data-seq=(listing.seq) title=(listing.goal) { (listing.message.as_deref().unwrap_or_default()) }
                            }
                        }
                    }
                    (main)
                }
                .toasts {
                    p #offline role="status" {}
                    p #notice role="alert" {}
                }
            }
        }
    };
    Html(page.into_string())
}

impl<T: Into<Failure>> From<T> for ErrorPage {
    fn from(failure: T) -> Self {
        Self(failure.into())
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        let Failure { status, problem } = self.0;
        let main = html! {
            main #main.narrow { .empty {
                h1 { (sentence(&problem.message)) }
                @if let Some(remedy) = &problem.remedy { p { (remedy) } }
                a.button href="/" { "Go home" }
            } }
        };
        (status, frame("That did not work", Section::Run, &[], &main)).into_response()
    }
}
