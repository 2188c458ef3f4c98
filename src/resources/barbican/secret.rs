//! `OS::Barbican::Secret`. Its metadata has the marker, and so says which Stack may use it.

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Method;
use serde_json::json;

use super::item::{Item, Kind, filled, own_id};
use super::{SECRETS, lookalikes, payload};
use crate::plan::Holds;
use crate::record::Marker;
use crate::resources::rest::{Collection, rules};
use crate::resources::{Candidate, Class, Context, Error, MarkedResource, ResourceType, Result};
use crate::template::schema::{integer, string};
use crate::template::value::is_known;
use crate::template::{Invalid, Map, Outcome, Properties, Schema, Value};

const TEXT: &str = "text/plain";
const BYTES: &str = "application/octet-stream";
const CONTENT_TYPE: &str = "payload_content_type";
const ENCODING: &str = "payload_content_encoding";
const PLAIN_FIELDS: [&str; 6] = ["name", "secret_type", "algorithm", "bit_length", "mode", "expiration"];
const DECRYPTED: &str = "decrypted_payload";
const MARKER_KEY: &str = "hotplate-marker";

pub struct Secret;

pub(super) fn secret() -> ResourceType<Item<Secret>> {
    let kinds = ["symmetric", "public", "private", "certificate", "passphrase", "opaque"];
    let schema = Schema::new("OS::Barbican::Secret", "A key, certificate or password in the key manager.")
        .properties([
            string("name"),
            string("payload").secret(),
            string("secret_type").default("opaque").one_of(kinds),
            string(CONTENT_TYPE).one_of([TEXT, BYTES]),
            string(ENCODING).one_of(["base64"]),
            string("expiration").custom("expiration"),
            string("algorithm"),
            integer("bit_length").min(0),
            string("mode"),
        ])
        .attributes(["status", DECRYPTED]);
    ResourceType { validate, ..ResourceType::new(Item(Secret), schema) }
}

fn validate(properties: &Properties) -> Result<(), Invalid> {
    let is_bytes = properties.text(CONTENT_TYPE) == Some(BYTES);
    let may_be_bytes = is_bytes || properties.get(CONTENT_TYPE).is_some_and(|it| !is_known(it));
    rules::needs(properties, "payload", rules::is_set(properties, CONTENT_TYPE), "payload_content_type is")?;
    rules::needs(properties, ENCODING, is_bytes, &format!("{CONTENT_TYPE} is {BYTES}"))?;
    rules::forbids(properties, ENCODING, !may_be_bytes, &format!("{CONTENT_TYPE} is not {BYTES}"))?;
    let payload = properties.get("payload").filter(|it| is_known(it)).and_then(Value::as_str);
    let is_garbled = is_bytes && payload.is_some_and(|text| decoded(text).is_none());
    rules::reject_if(is_garbled, Invalid::at("payload", "payload is not Base64, as its encoding says"))?;
    // Otherwise a source that gives nothing would make a secret without a payload.
    let is_empty = payload.is_some_and(|text| text.trim().is_empty());
    rules::reject_if(
        is_empty,
        Invalid::at("payload", "payload is empty; leave it out for a secret that has none"),
    )
}

/// The `base64` command breaks its lines.
fn decoded(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(String::from_iter(text.split_whitespace())).ok()
}

async fn marker_of(cx: &Context, id: &str) -> Result<Option<Marker>> {
    let Some(reply) = SECRETS.request(cx, Method::GET, &[id, "metadata"]).await?.optional().await? else {
        return Ok(None);
    };
    Ok(reply.json()?["metadata"][MARKER_KEY].as_str().and_then(Marker::within))
}

/// Barbican refuses to add a key that is there, and to change one that is not.
async fn write_marker(cx: &Context, is_change: bool) -> Result<()> {
    let request = match is_change {
        true => SECRETS.request(cx, Method::PUT, &[own_id(cx)?, "metadata", MARKER_KEY]).await?,
        false => SECRETS.request(cx, Method::POST, &[own_id(cx)?, "metadata"]).await?,
    };
    request.json(&json!({"key": MARKER_KEY, "value": cx.marker})).send().await.map(drop)
}

impl Secret {
    async fn has_wanted_values(&self, cx: &Context, live: &Value) -> Result<bool> {
        let mut wanted = self.canonical(&cx.properties);
        let payload = wanted.shift_remove("payload");
        if self.shown(live)? != wanted {
            return Ok(false);
        }
        let Some(payload) = payload else { return Ok(true) };
        match self.hides(cx, live, &payload).await {
            // It may be another resource's, and be deleted while this one looks.
            Err(error) if error.class == Class::NotFound => Ok(false),
            is_same => is_same,
        }
    }
}

#[async_trait]
impl Kind for Secret {
    const ITEMS: Collection<'static> = SECRETS;
    const LINK: &'static str = "secret_ref";
    const HOLDS: Holds = Holds::Secret;

    fn canonical(&self, properties: &Properties) -> Map {
        let mut fields = filled(|name| properties.get(name), &[&PLAIN_FIELDS[..], &[ENCODING]].concat());
        if let Some(text) = properties.text("payload") {
            // Barbican trims it too.
            let text = if fields.contains_key(ENCODING) {
                String::from_iter(text.split_whitespace())
            } else {
                text.trim().to_owned()
            };
            fields.insert("payload".to_owned(), text.into());
            fields.insert(CONTENT_TYPE.to_owned(), properties.text(CONTENT_TYPE).unwrap_or(TEXT).into());
        }
        fields
    }

    fn shown(&self, live: &Value) -> Result<Map> {
        let mut fields = filled(|name| live.get(name).filter(|value| **value != live["id"]), &PLAIN_FIELDS);
        if let Some(content_type) = live["content_types"]["default"].as_str() {
            fields.insert(CONTENT_TYPE.to_owned(), content_type.into());
            fields.extend((content_type == BYTES).then(|| (ENCODING.to_owned(), "base64".into())));
        }
        Ok(fields)
    }

    async fn hides(&self, cx: &Context, live: &Value, value: &Value) -> Result<bool> {
        let (text, held) = (value.as_str().unwrap_or_default(), payload::bytes(cx, live).await?);
        Ok(match cx.properties.text(ENCODING) {
            Some(_) => held == decoded(text),
            None => held.is_some_and(|held| held.trim_ascii() == text.as_bytes()),
        })
    }

    async fn prepare(&self, cx: &Context) -> Result<()> {
        lookalikes::save_earlier(SECRETS, cx).await
    }

    async fn body(&self, cx: &Context) -> Result<Map> {
        let mut body = self.canonical(&cx.properties);
        body.insert("name".to_owned(), lookalikes::name(cx).into());
        Ok(body)
    }

    async fn find(&self, cx: &Context) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for item in lookalikes::candidates(SECRETS, cx).await? {
            let id = Candidate::of(&item).id;
            let is_it = match marker_of(cx, &id).await? {
                Some(marker) => marker == cx.marker,
                None => lookalikes::is_named_by_marker(cx) || self.has_wanted_values(cx, &item).await?,
            };
            found.extend(is_it.then_some(id));
        }
        // An equal resource that looks at the same time may have taken one during those calls.
        found.retain(|id| lookalikes::is_free(cx, id));
        Ok(found)
    }

    /// A list does not show metadata.
    async fn find_marked(&self, cx: &Context) -> Result<Vec<MarkedResource>> {
        let marked = async |item: &Value| {
            let marker = match self.marker(cx, item).await {
                // The list also has the private secrets of other users.
                Err(error) if error.status == Some(403) => None,
                marker => marker?.filter(|marker| marker.stack() == cx.marker.stack()),
            };
            Result::Ok(marker.map(|marker| MarkedResource { id: Candidate::of(item).id, marker }))
        };
        let listed = SECRETS.list(cx, &[]).await?;
        Ok(futures::future::try_join_all(listed.iter().map(marked)).await?.into_iter().flatten().collect())
    }

    async fn marker(&self, cx: &Context, live: &Value) -> Result<Option<Marker>> {
        Ok(marker_of(cx, &Candidate::of(live).id).await?.or(lookalikes::marker_in_name(live)))
    }

    /// Two resources with equal properties can take one secret for theirs after a lost call. Only one can mark it.
    async fn claim(&self, cx: &Context, _: &Value) -> Result<()> {
        let conflict = match write_marker(cx, false).await {
            Err(error) if error.status == Some(409) => error,
            other => return other,
        };
        match marker_of(cx, own_id(cx)?).await? {
            Some(marker) if marker == cx.marker => Ok(()),
            Some(_) if cx.record.is_adopting() || cx.record.was_ready(&cx.marker) => {
                write_marker(cx, true).await
            }
            Some(_) => Err(Error::new(Class::Broken, "another resource has taken this secret for its own")),
            None => Err(conflict),
        }
    }

    async fn mark(&self, cx: &Context, _: &Value) -> Result<()> {
        match marker_of(cx, own_id(cx)?).await? {
            Some(marker) if marker == cx.marker => Ok(()),
            earlier => write_marker(cx, earlier.is_some()).await,
        }
    }

    async fn is_in_project(&self, cx: &Context, live: &Value) -> Result<bool> {
        lookalikes::is_listed(SECRETS, cx, live).await
    }

    async fn attributes(&self, cx: &Context, live: &Value) -> Result<Outcome> {
        let mut outcome = Outcome { sensitive: [DECRYPTED.to_owned()].into(), ..Outcome::default() };
        if cx.record.reads_attribute(DECRYPTED) {
            outcome.attributes.insert(DECRYPTED.to_owned(), payload::attribute(cx, live).await?);
        }
        Ok(outcome)
    }

    async fn delete(&self, cx: &Context, id: &str) -> Result<()> {
        let is_lost =
            !cx.record.was_ready(&cx.marker) && marker_of(cx, id).await?.is_some_and(|it| it != cx.marker);
        if is_lost { Ok(()) } else { SECRETS.delete(cx, id).await }
    }
}
