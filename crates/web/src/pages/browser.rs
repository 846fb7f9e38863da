//! The Browser pane: what a builder's Chromium shows, and who has the mouse.

use chromium::window::Window;
use maud::{Markup, html};
use protocol::RunId;
use protocol::text::inert;
use serde_json::json;

use super::parts;

pub fn pane(windows: &[Window]) -> Markup {
    html! {
        @for window in windows { (live(window)) }
        @if windows.is_empty() {
            (parts::empty("No browser is open", "While a builder tries a page in Chromium, you can watch it here and take over."))
        }
    }
}

fn live(window: &Window) -> Markup {
    let id = RunId::new(&window.status.run);
    let status = &window.status;
    let route = format!("/api/runs/{id}/browser");
    let key = format!("{id}-{}", status.is_held);
    html! {
        .heading {
            h2 {
                (id.node_label().map_or("The builder's browser".into(), |label| format!("The browser of {label}")))
                small { @if status.is_held { "you have it, and the builder waits" } @else { "live" } }
            }
            @if status.is_held { button.primary data-send=(route) data-body=(json!({"type": "hand_back"})) { "Hand back" } }
            @else { button.primary[status.request.is_some()] data-send=(route) data-body=(json!({"type": "take_over"})) { "Take over" } }
        }
        @if let Some(request) = &status.request { .prompt { h2 { "The builder asks for your help" } p { (inert(request)) } } }
        .screen.held[status.is_held] data-key=(key) data-browser=(route) {
            p.address { "Loading" }
            img alt="The page in the builder's browser" width=(chromium::WIDTH) height=(chromium::HEIGHT) draggable="false";
            @if status.is_held { textarea.unseen aria-label="Keys for the page" autocomplete="off" autocapitalize="off" spellcheck="false" {} }
        }
        @if status.is_held { small.muted { "Click and type in the page. What you type is not recorded. Shift-Tab leaves it." } }
    }
}
