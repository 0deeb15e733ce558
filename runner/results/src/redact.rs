//! Takes the credentials out of URLs, in any text that is stored or printed.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

const MASK: &str = "***";

/// A login never holds a double quote or a backslash, so JSON stays well formed. JSON may escape the slashes.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    // People paste passwords with `/`, `#` and the like, though a URL should escape those.
    let login = r#"[^\s/?#"'`<>\\]+|[^\s/?#"'`<>\\:@\[]*:[^\s"`<>\\@,;|]+"#;
    Regex::new(&format!(r"(?i)([a-z][a-z0-9+.-]*)(:\\*/\\*/)({login})@(sha256:)?"))
        .expect("the pattern is valid")
});
/// A proxy's address needs no scheme.
static PROXY_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    let (key, login) =
        (r#"proxy(?:\\*["'])?[ =:,]+(?:\\*["'])?"#, r#"[^\s"'`<>\\/:@]+:([^\s"`<>\\/,;|][^\s"`<>\\,;|]*)"#);
    Regex::new(&format!("(?i)({key}){login}@")).expect("the pattern is valid")
});
/// Messages and logs of requests give a URL from its path on.
static URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?::\\*/\\*/|/[\w./%~+-]*\?)[^\s"'`<>|)]*"#).expect("the pattern is valid")
});
static SECRET_PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    let names =
        "token|secret|password|passwd|passphrase|pwd|jwt|key|sig|signature|credentials?|auth|authorization";
    Regex::new(&format!(r"(?i)((?:[?#]|&(?:amp;)?|\\u0026)[a-z0-9_.-]*(?:{names})=)([^&#\\,;]+)"))
        .expect("the pattern is valid")
});

/// Spares most text the search.
fn has_url(text: &str) -> bool {
    ["://", ":\\/", ":\\\\/"].iter().any(|start| text.contains(start))
        || (text.contains('?') && text.contains('/') && text.contains('='))
        || (text.contains('@') && (text.contains("roxy") || text.contains("ROXY")))
}

/// `https://ci:abc@host/x?token=abc` becomes `https://***@host/x?token=***`.
pub fn redact(text: &str) -> Cow<'_, str> {
    if !has_url(text) {
        return text.into();
    }
    let line = |line: &str| match has_url(line) {
        true => {
            let line = LOGIN.replace_all(line, mask_login);
            URL.replace_all(&PROXY_LOGIN.replace_all(&line, mask_proxy), mask_parameters).into_owned()
        }
        false => line.to_owned(),
    };
    text.split_inclusive('\n').map(line).collect::<String>().into()
}

/// The same for text in any encoding that extends ASCII.
pub fn redact_bytes(text: &[u8]) -> Vec<u8> {
    text.utf8_chunks()
        .flat_map(|chunk| [redact(chunk.valid()).as_bytes(), chunk.invalid()].concat())
        .collect()
}

fn mask_login(url: &Captures) -> String {
    let (scheme, login) = (url[1].to_lowercase(), &url[3]);
    // Over HTTP a lone name is often a token. Elsewhere it is an account, as in `ssh://git@host`.
    let lone = scheme.contains("http").then_some(login);
    let secret = login.split_once(':').map(|(_, password)| password).or(lone);
    // The `@` may also lie in a path behind a port, or come before a container image's digest.
    let port = secret.and_then(|secret| Some(secret.split_once(['/', '?', '#'])?.0));
    let is_port = port.is_some_and(|port| port.parse::<u16>().is_ok() || scheme == "file");
    match (secret.is_some_and(is_literal) || is_token_with_no_password(login))
        && !is_port
        && url.get(4).is_none()
    {
        true => format!("{}{}{MASK}@", &url[1], &url[2]),
        false => url[0].to_owned(),
    }
}

fn mask_proxy(found: &Captures) -> String {
    if is_literal(&found[2]) { format!("{}{MASK}@", &found[1]) } else { found[0].to_owned() }
}

fn mask_parameters(url: &Captures) -> String {
    let mask =
        |pair: &Captures| format!("{}{}", &pair[1], if is_literal(&pair[2]) { MASK } else { &pair[2] });
    SECRET_PARAMETER.replace_all(&url[0], mask).into_owned()
}

fn is_token_with_no_password(login: &str) -> bool {
    login.strip_suffix(':').is_some_and(is_literal)
}

/// `$TOKEN`, `{token}` and `%s` only say where a secret will go, and a script needs them.
fn is_literal(secret: &str) -> bool {
    let is_variable = secret.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '('])
            || name.chars().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_')
    });
    !(secret.is_empty() || is_variable || secret.starts_with('{') || secret == "%s")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked() {
        for (text, wanted) in [
            ("from 'https://ci:a@b@host/x': no", "from 'https://***@host/x': no"),
            ("git+HTTPS://abc@host\nftp://me:$abc@host", "git+HTTPS://***@host\nftp://***@host"),
            ("https://ci:a/b+c=@h https://ci:a#1'x@h", "https://***@h https://***@h"),
            (
                r#"{"u":"https:\/\/ci:a@h\/x?a=1\u0026token=b"}"#,
                r#"{"u":"https:\/\/***@h\/x?a=1\u0026token=***"}"#,
            ),
            ("http://h?s=a,b&amp;token=c#access_token=d", "http://h?s=a,b&amp;token=***#access_token=***"),
            ("http_proxy=u:a@h:3128 curl --proxy u:a@h", "http_proxy=***@h:3128 curl --proxy ***@h"),
            (r#"{"HTTPS_PROXY": "u:a/b@h"}"#, r#"{"HTTPS_PROXY": "***@h"}"#),
            ("http://h?pwd=a&jwt=b", "http://h?pwd=***&jwt=***"),
            ("url: /x/y.tar?token=a (Caused by", "url: /x/y.tar?token=*** (Caused by"),
            ("https://abc:@one,http://a:b@two", "https://***@one,http://***@two"),
            (
                r#"["s3://h/x?a=1&X-Amz-Signature=abc&b=2\n"]"#,
                r#"["s3://h/x?a=1&X-Amz-Signature=***&b=2\n"]"#,
            ),
        ] {
            assert_eq!(redact(text), wanted);
            assert_eq!(redact(wanted), wanted);
        }
    }

    #[test]
    fn other_urls_stay() {
        let text = "ssh://git@host/x https://host/a@b?rev=1 https://ci:$TOKEN@host?token=${T} me@host:x";
        assert_eq!(redact(text), text);
        let text = "http://host:8080/a@b docker://image:1@sha256:ab file://c:/a@b curl http://h;key=1";
        assert_eq!(redact(text), text);
        let text = "http_proxy=u:$PASS@h http_proxy=ssh://git@h a / b ? key=1 : 2";
        assert_eq!(redact(text), text);
    }

    #[test]
    fn bytes_that_are_not_utf8_stay_and_hide_nothing() {
        assert_eq!(redact_bytes(b"caf\xe9 https://ci:a@h"), b"caf\xe9 https://***@h");
    }
}
