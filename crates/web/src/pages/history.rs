//! History: past runs, with filters and pages.

use axum::extract::{Query, State};
use maud::html;

use super::layout::{Page, Section, frame};
use super::parts::{self, select};
use crate::api::{Parameters, Shared};
use crate::runs::Filter;
use crate::state::ServerState;

const STATUSES: [&str; 7] = ["running", "waiting", "done", "failed", "cancelled", "faulted", "interrupted"];
const VERDICTS: [&str; 5] = ["proven", "passed", "unverified", "needs_review", "rejected"];

fn or_any(choices: impl Iterator<Item = (String, String)>) -> impl Iterator<Item = (String, String)> {
    std::iter::once((String::new(), "Any".to_owned())).chain(choices)
}

fn link(Filter { repository, status, verdict, q, .. }: &Filter, page: usize) -> String {
    let pairs =
        [("repository", repository), ("status", status), ("verdict", verdict), ("q", q), ("page", &page.to_string())];
    let pairs = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    format!("/history?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
}

pub async fn page(State(server): Shared, filter: Parameters<Filter>) -> Page {
    let Query(filter) = filter?;
    let render = move |server: &ServerState| {
        let (runs, has_more) = server.runs.history(&filter)?;
        let page = filter.page.max(1);
        let named = |names: &'static [&str]| or_any(names.iter().map(|name| ((*name).to_owned(), parts::words(name))));
        let repositories =
            or_any(server.repositories.list()?.into_iter().map(|repository| (repository.id, repository.name)));
        let main = html! {
            main #main.narrow {
                h1 { "History" }
                form #filters.filters action="/history" role="search" data-key="filters" {
                    label.field.wide { span { "Goal" } input type="search" name="q" value=(filter.q); }
                    (select("repository", "Repository", &filter.repository, repositories))
                    (select("status", "Status", &filter.status, named(&STATUSES)))
                    (select("verdict", "Verdict", &filter.verdict, named(&VERDICTS)))
                    button { "Filter" }
                }
                @if runs.is_empty() { (parts::empty("No runs here", "Those that match are listed here, whether the browser or a terminal started them.")) }
                @else { (parts::runs(&runs)) }
                @if page > 1 || has_more {
                    nav.pager aria-label="Pages" {
                        @if page > 1 { a.button href=(link(&filter, page - 1)) { "Newer" } }
                        span.muted { "Page " (page) }
                        @if has_more { a.button href=(link(&filter, page + 1)) { "Older" } }
                    }
                }
            }
        };
        Ok(frame("History", Section::History, &server.runs.recent()?, &main))
    };
    Ok(server.read(render).await?)
}
