//! The style sheets, scripts and icon, which are part of the binary.

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use crate::state::ServerState;

const STYLES: &str =
    concat!(include_str!("../assets/base.css"), include_str!("../assets/chat.css"), include_str!("../assets/work.css"));
const XTERM: &str = concat!(
    include_str!("../assets/vendor/xterm-5.5.0.js"),
    "\n",
    include_str!("../assets/vendor/xterm-addon-fit-0.10.0.js")
);
const XTERM_STYLES: &str =
    concat!(include_str!("../assets/vendor/xterm-5.5.0.css"), include_str!("../assets/terminal.css"));
const ASSETS: [(&str, &str, &str); 8] = [
    ("/assets/screen.js", "text/javascript; charset=utf-8", include_str!("../assets/screen.js")),
    ("/assets/xterm.js", "text/javascript; charset=utf-8", XTERM),
    ("/assets/terminal.js", "text/javascript; charset=utf-8", include_str!("../assets/terminal.js")),
    ("/assets/terminal.css", "text/css; charset=utf-8", XTERM_STYLES),
    ("/assets/app.css", "text/css; charset=utf-8", STYLES),
    ("/assets/app.js", "text/javascript; charset=utf-8", include_str!("../assets/app.js")),
    ("/assets/idiomorph.js", "text/javascript; charset=utf-8", include_str!("../assets/vendor/idiomorph-0.7.4.min.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

pub fn routes() -> Router<Arc<ServerState>> {
    ASSETS.into_iter().fold(Router::new(), |routes, (path, kind, text)| {
        routes.route(path, get(move || async move { ([(CONTENT_TYPE, kind)], text) }))
    })
}
