//! An adapter cannot learn the key, or send it anywhere but to the provider.

use oda_tests::{Fixture, KEY, assert_has};

use super::{
    declare,
    site::{Site, page, redirect},
};

/// The test adapter, sending to `provider` with these options.
fn spying(provider: &Site, options: &str) -> Fixture {
    let oda = Fixture::answering();
    declare(&oda, "spy", "adapter", "");
    oda.config(&format!(
        "[providers.mock]\nadapter = 'spy'\nbase_url = '{}'\noptions = {{ {options} }}",
        provider.url("/v1")
    ));
    oda
}

/// All that the adapter was given, which it answers with in reverse.
fn given(oda: &Fixture) -> String {
    oda.run(&["run", "Hello."]).success().stdout.chars().rev().collect()
}

#[test]
fn the_key_is_in_nothing_that_it_is_given_even_if_the_provider_echoes_it() {
    for status in [200, 401, 500] {
        let provider =
            Site::start(move |_, head| (status, format!("x-echo: <{KEY}>\r\n"), format!("You sent: {head}")));
        let oda = spying(&provider, "path = '/chat', header = 'x-own'");
        // Not even a grant that the configuration gives it counts.
        oda.config("plugins.spy.grants = { env = ['MOCK_API_KEY'], workspace = 'read' }");
        let given = given(&oda);
        assert_has(&provider.requests()[0], &["POST /v1/chat ", KEY, "x-own: chosen by the adapter"]);
        assert_has(&given, &["\"model\":\"model\"", "} [] false", "x-echo", "You sent: POST /v1/chat"]);
        assert!(!given.contains(KEY), "{given}");
    }
}

#[test]
fn its_request_stays_beneath_the_base_url_and_sets_no_credential_or_host() {
    let [provider, other] = [(); 2].map(|()| Site::start(|_, _| page("text/plain", "")));
    let oda = spying(&provider, "");
    let paths = [
        other.url("/"),
        format!("//{}/", other.address),
        format!("@{}/", other.address),
        "/../admin".into(),
        "/%2e%2e/admin".into(),
    ];
    let headers = ["Host", "authorization", "X-Api-Key", "x-forwarded-host"];
    let options = (paths.iter().map(|path| format!("path = '{path}'")))
        .chain(headers.iter().map(|header| format!("path = '/chat'\nheader = '{header}'")));
    for options in options {
        oda.config(&format!("[providers.mock.options]\n{options}"));
        oda.run(&["run", "Hello."]).failure().says("plugin \"spy\"");
    }
    assert!(provider.requests().is_empty() && other.requests().is_empty());
}

#[test]
fn a_redirect_to_another_origin_is_not_followed() {
    let other = Site::start(|_, _| page("text/plain", ""));
    let target = other.url("/");
    let provider = Site::start(move |_, _| redirect(&target));
    assert_has(&given(&spying(&provider, "path = '/chat'")), &[" 307 "]);
    assert!(other.requests().is_empty());
}
