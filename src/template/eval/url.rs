//! `make_url`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Fault;
use super::text::string;
use crate::template::{Value, python};

const STRICT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
const PATH: &AsciiSet = &STRICT.remove(b'/');
const HOST: &AsciiSet = &STRICT.remove(b':');

/// The schemes for which Python writes `//` even without a host.
const WITH_AUTHORITY: &str = "ftp http gopher nntp telnet imap wais file mms https shttp snews prospero rtsp rtsps \
                              rtspu rsync svn svn+ssh sftp nfs git git+ssh ws wss itms-services";

fn encode(text: &str, set: &'static AsciiSet) -> String {
    utf8_percent_encode(text, set).to_string()
}

pub fn make(arguments: &Value) -> Result<Value, Fault> {
    let part = |key: &str| arguments.get(key).map_or(Ok(""), |value| string(&format!("`{key}`"), value));
    let scheme = part("scheme")?;
    if scheme.contains(':') {
        return Err("`scheme` cannot contain a colon".into());
    }
    let authority = authority(part("username")?, part("password")?, part("host")?, arguments.get("port"))?;
    let path = encode(part("path")?, PATH);
    let mut url = if scheme.is_empty() { String::new() } else { format!("{scheme}:") };
    let is_rooted = path.is_empty() || path.starts_with('/');
    let implied = is_rooted && WITH_AUTHORITY.split_whitespace().any(|known| known == scheme);
    if !authority.is_empty() || implied || path.starts_with("//") {
        url.extend(["//", &authority, if is_rooted { "" } else { "/" }]);
    }
    url += &path;
    for (mark, text) in [("?", query(arguments.get("query"))?), ("#", encode(part("fragment")?, PATH))] {
        if !text.is_empty() {
            url.extend([mark, &text]);
        }
    }
    Ok(url.into())
}

fn authority(user: &str, password: &str, host: &str, port: Option<&Value>) -> Result<String, Fault> {
    let mut authority = match (encode(user, STRICT), encode(password, STRICT)) {
        (user, password) if !password.is_empty() => format!("{user}:{password}@"),
        (user, _) if !user.is_empty() => format!("{user}@"),
        _ => String::new(),
    };
    let host = encode(host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host), HOST);
    authority += &if host.contains(':') { format!("[{host}]") } else { host };
    if let Some(port) = port {
        python::integer(port).filter(|port| (1..=65535).contains(port)).ok_or("`port` must be 1 to 65535")?;
        authority.extend([":", &python::text(port)]);
    }
    Ok(authority)
}

fn query(query: Option<&Value>) -> Result<String, Fault> {
    let Some(query) = query else { return Ok(String::new()) };
    let pairs = query.as_object().ok_or_else(|| Fault::wrong("`query`", "a map", query))?;
    let field = |text: &str| encode(text, PATH).replace("%20", "+");
    let pairs = pairs.iter().map(|(key, value)| format!("{}={}", field(key), field(&python::text(value))));
    Ok(pairs.collect::<Vec<_>>().join("&"))
}
