//! Fetches, from sites that the tests start.

use research::ChosenBy::{Model, Person};
use research::{Body, Error, Web};
use testkit::Site;

use crate::fixture::{PNG, closed_port, fails, web};

fn site_with(path: &str, text: &str) -> Site {
    let site = Site::start();
    site.page(path, "text/plain", text);
    site
}

/// The label is too long for DNS, so no server is asked about it.
fn nameless() -> String {
    format!("http://{}.invalid/page", "x".repeat(70))
}

#[tokio::test]
async fn a_page_is_read_where_its_redirects_end() {
    let site = Site::start();
    site.redirect("/old", "docs/new#top");
    site.page("/docs/new", "text/html", "<title>New</title><p>See <a href=more>more</a>.");
    let page = web("").fetch(&format!(" {}\n", site.url("/old#part")), Person).await.unwrap();
    assert_eq!((&page.source, page.title.as_deref()), (&site.url("/docs/new"), Some("New")));
    assert_eq!(page.text().unwrap(), format!("See [more]({}).", site.url("/docs/more")));
}

#[tokio::test]
async fn the_model_does_not_reach_loopback_however_it_is_spelled() {
    let site = site_with("/", "private");
    let port = site.authority().replace("127.0.0.1", "");
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "0177.0.0.1", "127.1", "[::ffff:127.0.0.1]"] {
        let result = web("").fetch(&format!("http://{host}{port}/"), Model).await;
        assert!(matches!(result, Err(Error::Private { .. })), "{host}: {result:?}");
    }
    assert!(site.requests().is_empty());
    let listed = web("allow = ['localhost']").fetch(&format!("http://localhost{port}/"), Model).await;
    assert_eq!(listed.unwrap().text(), Some("private"));
}

#[tokio::test]
async fn every_redirect_is_guarded() {
    let listed = site_with("/page", "listed");
    let other = site_with("/page", "other");
    listed.redirect("/in", "/page");
    listed.redirect("/out", &other.url("/page"));
    let web = web(&format!("allow = ['{}']", listed.authority()));
    assert_eq!(web.fetch(&listed.url("/in"), Model).await.unwrap().text(), Some("listed"));
    fails(web.fetch(&listed.url("/out"), Model).await, &format!("add \"{}\" to `allow`", other.authority()));
    assert!(other.requests().is_empty());
    assert_eq!(web.fetch(&listed.url("/out"), Person).await.unwrap().text(), Some("other"));
    fails(web.fetch(&other.url("/page"), Model).await, "not a public address");
}

#[tokio::test]
async fn only_plain_http_links_are_followed() {
    let site = Site::start();
    let file = tempfile::NamedTempFile::new().unwrap();
    for (link, problem) in [
        (format!("file://{}", file.path().display()), "only http:// and https://"),
        (format!("http://me:hunter2@{}/x", site.authority()), "it holds a login"),
        (site.url(&"/long".repeat(1000)), "too long"),
    ] {
        site.redirect("/away", &link);
        for link in [&link, &site.url("/away")] {
            let message = web("").fetch(link, Person).await.unwrap_err().to_string();
            assert!(message.contains(problem) && !message.contains("hunter2"), "{message}");
        }
    }
    fails(web("").fetch("the docs", Person).await, "it is not a link");
    assert_eq!(site.requests(), ["/away"; 3]);
}

#[tokio::test]
async fn a_failed_fetch_says_what_to_do() {
    let site = Site::start();
    site.answer("/login", 403, &[], "");
    site.answer("/busy", 503, &[], "");
    site.redirect("/loop", "/loop");
    site.page("/app", "text/html", "<div id=root></div><script>draw()</script>");
    site.page("/zip", "application/zip", *b"PK\x03\x04\x14\0\0\0\x08\0");
    let (closed, _socket) = closed_port();
    for (url, words) in [
        (site.url("/gone"), "answered 404; the link is dead"),
        (site.url("/login"), "save the page from a browser"),
        (site.url("/busy"), "try again later"),
        (site.url("/loop"), "redirects more than 10 times"),
        (site.url("/app"), "scripts draw it"),
        (site.url("/zip"), "convert it"),
        (closed, "Connection refused"),
        (nameless(), "name was not found"),
    ] {
        fails(web("").fetch(&url, Person).await, words);
    }
}

#[tokio::test]
async fn a_site_that_stalls_is_given_up() {
    let site = Site::start();
    site.stall("/silent", "");
    site.stall("/half", "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf");
    let web = web("timeout_seconds = 1");
    let urls = ["/silent", "/half"].map(|path| site.url(path));
    let (silent, half) = tokio::join!(web.fetch(&urls[0], Person), web.fetch(&urls[1], Person));
    fails(silent, "did not arrive within 1 s");
    fails(half, "did not arrive within 1 s");
}

#[tokio::test]
async fn an_endless_text_is_cut_and_an_endless_image_or_pdf_refused() {
    let site = Site::start();
    let web = web("timeout_seconds = 600");
    site.endless("/text", "word ".repeat(10_000));
    site.endless("/image", PNG.repeat(10_000));
    site.endless("/pdf", "%PDF-1.4\n".repeat(10_000));
    let page = web.fetch(&site.url("/text"), Person).await.unwrap();
    assert_eq!((page.text().unwrap().len(), page.notes), (2 << 20, vec!["cut at 2 MiB".into()]));
    fails(web.fetch(&site.url("/image"), Person).await, "the limit for an image is 3.75 MiB");
    fails(web.fetch(&site.url("/pdf"), Person).await, "the limit for a PDF is 32 MiB");
}

#[tokio::test]
async fn the_content_tells_the_format_and_the_header_the_charset() {
    let site = Site::start();
    let body = async |content_type: &str, bytes: &[u8]| {
        site.page("/", content_type, bytes);
        web("").fetch(&site.url("/"), Person).await.unwrap().body
    };
    assert_eq!(body("text/html", PNG).await, Body::Image { media_type: "image/png".into(), bytes: PNG.into() });
    for (content_type, bytes, text) in [
        ("text/plain; charset=KOI8-R", &b"\xc4\xc1"[..], "да"),
        ("text/html; charset=\"shift_jis\"", b"<p>\x93\xfa\x96\x7b", "日本"),
        ("text/plain", b"<html><p>source", "<html><p>source"),
        ("application/octet-stream", b"<!DOCTYPE html><p>page", "page"),
        ("application/json", b"{\"a\": 1}", "{\"a\": 1}"),
    ] {
        assert_eq!(body(content_type, bytes).await, Body::Text(text.into()), "{content_type}");
    }
}

#[tokio::test]
async fn the_proxy_serves_all_but_the_users_own_network() {
    let proxy = site_with(&nameless(), "by proxy");
    let own = site_with("/", "directly");
    let web = web(&format!("proxy = '{}'", proxy.url("")));
    assert_eq!(web.fetch(&own.url("/"), Person).await.unwrap().text(), Some("directly"));
    assert_eq!(web.fetch(&nameless(), Person).await.unwrap().text(), Some("by proxy"));
    // The guard cannot judge a name that only the proxy can look up.
    fails(web.fetch(&nameless(), Model).await, "name was not found");
    assert_eq!(proxy.requests(), [nameless()]);
}

#[test]
fn a_mistake_in_the_settings_names_its_key() {
    for settings in
        ["timeout_seconds = 0", "proxy = 'me:hunter2@proxy'", "search_url = 'localhost:8888'", "allow = ['*']"]
    {
        let message = Web::new(&toml::from_str(settings).unwrap(), None).err().unwrap().to_string();
        let key = settings.split(' ').next().unwrap();
        assert!(
            message.starts_with(&format!("`{key}` in the [research]")) && !message.contains("hunter2"),
            "{message}"
        );
    }
}
