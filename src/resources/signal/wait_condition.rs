//! Wait conditions: each is finished once its handle has enough signals.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::plan::Rules;
use crate::resources::deployment::post::{MAILBOX, Post, lost};
use crate::resources::{Context, Error, Observed, Resource, Result};
use crate::software::handle::{self, Tally};
use crate::software::{Mailbox, Purpose};
use crate::template::schema::{Property, integer, number, string};
use crate::template::{Definition, Map, Outcome, Schema, Value};

const STARTED: &str = "started";
const DATA: &str = "signalData";

pub struct WaitCondition {
    schema: Schema,
    /// This type's names for the handle, timeout, count and data.
    names: [&'static str; 4],
}

impl WaitCondition {
    pub fn heat(name: &'static str) -> Self {
        Self::new(name, ["handle", "timeout", "count", "data"], number)
    }

    pub fn aws() -> Self {
        Self::new("AWS::CloudFormation::WaitCondition", ["Handle", "Timeout", "Count", "Data"], integer)
    }

    fn new(name: &'static str, names: [&'static str; 4], seconds: fn(&'static str) -> Property) -> Self {
        let [handle, timeout, count, data] = names;
        let schema = Schema::new(name, "Holds back what depends on it until its handle has been signalled.")
            .properties([
                string(handle).required(),
                seconds(timeout).required().updatable().range(1, 43200),
                integer(count).updatable().min(1).default(1),
            ])
            .attributes([data]);
        Self { schema, names }
    }

    fn outcome(&self, cx: &Context) -> Result<Outcome> {
        let data = cx.saved::<Value>(DATA)?.unwrap_or_default();
        let attributes = [(self.names[3].to_owned(), data), ("show".to_owned(), Value::Null)];
        Ok(Outcome::new(cx.id()?, Map::from_iter(attributes)))
    }
}

/// When the wait began. It outlasts a restart, and begins again with new properties or a new attempt.
async fn started(cx: &Context, count: usize, timeout: f64) -> Result<Timestamp> {
    let terms = format!("{count} {timeout} {}", cx.attempt);
    if let Some((_, at)) = cx.saved::<(String, Timestamp)>(STARTED)?.filter(|(saved, _)| *saved == terms) {
        return Ok(at);
    }
    let now = Timestamp::now();
    cx.save(STARTED, &(terms, now)).await?;
    Ok(now)
}

/// `archived` keeps Swift's old versions, which never change, from one look to the next.
async fn tally(post: &Post<'_>, mailbox: &Mailbox, archived: &mut HashMap<String, Map>) -> Result<Tally> {
    let Some(swift) = post.swift(mailbox)? else {
        return Ok(mailbox.signals.iter().map(|signal| signal.body.clone()).collect());
    };
    let objects = swift.objects().await?;
    let mut signals = Vec::new();
    for (name, size) in &objects {
        let signal = match archived.get(name) {
            Some(signal) => signal.clone(),
            None => handle::parse(Purpose::Handle, &swift.read(name, *size).await?).map_err(|why| {
                Error::invalid(format!("a signal in Swift is malformed: {}", why.trim_end()))
            })?,
        };
        if name != Mailbox::SIGNAL {
            archived.insert(name.clone(), signal.clone());
        }
        signals.push(signal);
    }
    Ok(signals.into_iter().collect())
}

/// JSON as Python writes it, since templates treat this attribute as text.
fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", ")),
        Value::Object(map) => {
            let pairs =
                map.iter().map(|(key, item)| format!("{}: {}", Value::from(key.as_str()), spaced(item)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}

impl Definition for WaitCondition {
    fn schema(&self) -> &Schema {
        &self.schema
    }
}

impl Rules for WaitCondition {}

#[async_trait]
impl Resource for WaitCondition {
    fn needs_cloud(&self) -> bool {
        false
    }

    async fn complete(&self, cx: &Context) -> Result<Outcome> {
        let [handle, timeout, count, _] = self.names;
        let peer = cx.properties.text(handle).and_then(|reference| cx.host.peer(reference));
        let peer = peer.filter(|peer| peer.type_name.ends_with("Handle"));
        let id = peer.as_ref().and_then(|peer| peer.data.get(MAILBOX)?.as_str()).ok_or_else(|| {
            Error::invalid(format!(
                "`{handle}` is not a wait-condition handle of this stack; give one with get_resource"
            ))
        })?;
        let count = cx.properties.integer(count).and_then(|count| usize::try_from(count).ok()).unwrap_or(1);
        let timeout = cx.properties.get(timeout).and_then(Value::as_f64).unwrap_or_default();
        let started = started(cx, count, timeout).await?;
        let post = Post::at(cx, id);
        let (mut watch, mut archived) = (post.watch(), HashMap::new());
        loop {
            let mailbox = post.read().await?.ok_or_else(lost)?;
            let tally = tally(&post, &mailbox, &mut archived).await?;
            if let Some(reasons) = tally.failure() {
                let reasons = &reasons[..reasons.floor_char_boundary(500)];
                return Err(Error::invalid(format!("the server signalled a failure: {reasons}")));
            }
            if tally.count() >= count {
                cx.note(DATA, &spaced(&tally.data()))?;
                return self.outcome(cx);
            }
            let state = format!("{} of {count} signals have come to {}", tally.count(), mailbox.origin());
            let left = timeout - Timestamp::now().duration_since(started).as_secs_f64();
            let Ok(left) = Duration::try_from_secs_f64(left) else {
                return Err(Error::invalid(format!("timed out after {timeout} s: {state}")));
            };
            cx.waiting_for(state);
            watch.pause(&mailbox, left.min(Duration::from_secs(60))).await;
        }
    }

    async fn observe(&self, cx: &Context) -> Result<Option<Observed>> {
        Ok(Some(Observed { outcome: self.outcome(cx)?, ..Observed::default() }))
    }
}
