//! The built-in tool `fetch`, and through it the grant `hosts`.

use oda_tests::{Fixture, Sdk, ToolResult, assert_has};
use serde_json::json;

use super::site::{Site, page, redirect};

fn reaching(sites: &[&Site]) -> Fixture {
    let (oda, hosts) = (Fixture::answering(), sites.iter().map(|site| site.address.to_string()).collect::<Vec<_>>());
    oda.config(&format!("plugins.fetch.grants.hosts = {hosts:?}"));
    oda
}

fn fetch(sdk: &mut Sdk<'_>, url: &str) -> ToolResult {
    sdk.tool("fetch", json!({"url": url}))
}

#[test]
fn it_is_offered_only_once_hosts_are_granted() {
    let site = Site::start(|_, _| page("text/plain", ""));
    for (oda, is_offered) in [(Fixture::answering(), false), (reaching(&[]), false), (reaching(&[&site]), true)] {
        oda.run(&["run", "Hello."]).success();
        assert_eq!(oda.mock.last_request().tools.iter().any(|tool| tool.name == "fetch"), is_offered);
    }
}

#[test]
fn a_page_becomes_text() {
    let site = Site::start(|path, _| match path {
        "/" => page(
            "text/html; charset=utf-8",
            "<style>p {}</style><h1>Menu</h1><script>x()</script><p>Caf&eacute; &amp; thé",
        ),
        "/data?q=caf%C3%A9%20noir" => page("application/json", "\u{feff}{\"a\": \"<b>\"}"),
        "/old/page" => redirect("../"),
        "/logo" => page("image/png", "PNG"),
        "/circle" => redirect("/circle"),
        _ => (404, String::new(), "No such page.".to_owned()),
    });
    let oda = reaching(&[&site]);
    let mut sdk = oda.sdk();
    for path in ["", "/#top", "/old/page"] {
        assert_eq!(fetch(&mut sdk, &site.url(path)).ok(), "Menu\n\nCafé & thé");
    }
    assert_eq!(fetch(&mut sdk, &site.url("/data?q=café noir")).ok(), "{\"a\": \"<b>\"}");
    assert_has(&fetch(&mut sdk, &site.url("/logo")).err(), &["image/png, which is not text"]);
    assert_has(&fetch(&mut sdk, &site.url("/circle")).err(), &["more than 5 times"]);
    assert_has(&fetch(&mut sdk, &site.url("/absent")).err(), &["404", "No such page."]);
    assert_has(&fetch(&mut sdk, "/relative").err(), &["not a full URL"]);
    assert_has(&fetch(&mut sdk, &format!("file://{}", oda.config_path().display())).err(), &["only http and https"]);
}

#[test]
fn a_long_page_is_bounded_and_can_be_read_on() {
    let site =
        Site::start(|path, _| page("text/plain", "é".repeat(if path == "/huge" { 8 << 20 } else { 20_000 }) + "end"));
    let oda = reaching(&[&site]);
    let mut sdk = oda.sdk();
    assert_has(
        &fetch(&mut sdk, &site.url("/")).ok(),
        &["éé\n[the page has 20003 characters; continue with offset 20000]"],
    );
    assert_eq!(sdk.tool("fetch", json!({"url": site.url("/"), "offset": 20_000})).ok(), "end");
    assert_has(&fetch(&mut sdk, &site.url("/huge")).ok(), &["only the first 4 MiB"]);
}

#[test]
fn an_ungranted_host_is_not_reached_directly_or_by_redirect() {
    let other = Site::start(|_, _| page("text/plain", "elsewhere"));
    let target = other.url("/");
    let site = Site::start(move |_, _| redirect(&target));

    let oda = reaching(&[&site]);
    let mut sdk = oda.sdk();
    let line = format!("grants = {{ hosts = [\"{}\", \"{}\"] }}", site.address, other.address);
    for url in [other.url("/"), site.url("/")] {
        assert_has(&fetch(&mut sdk, &url).err(), &["[plugins.fetch]", &line]);
    }
    fetch(&mut sdk, &format!("http://{}@{}/", site.address, other.address)).err();
    assert!(other.requests().is_empty());

    let oda = reaching(&[&site, &other]);
    assert_eq!(fetch(&mut oda.sdk(), &site.url("/")).ok(), "elsewhere");
}
