//! The style sheets, scripts and icon, which are part of the binary.

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use crate::app::App;

const STYLES: &str =
    concat!(include_str!("../assets/base.css"), include_str!("../assets/chat.css"), include_str!("../assets/work.css"));
const ASSETS: [(&str, &str, &str); 4] = [
    ("/assets/app.css", "text/css; charset=utf-8", STYLES),
    ("/assets/app.js", "text/javascript; charset=utf-8", include_str!("../assets/app.js")),
    ("/assets/idiomorph.js", "text/javascript; charset=utf-8", include_str!("../assets/vendor/idiomorph-0.7.4.min.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

pub fn routes() -> Router<Arc<App>> {
    ASSETS.into_iter().fold(Router::new(), |routes, (path, kind, text)| {
        routes.route(path, get(move || async move { ([(CONTENT_TYPE, kind)], text) }))
    })
}
