//! Dates and lengths of time. There is no clock, and the local zone is UTC.

use std::fmt;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use super::Table;
use crate::template::yaql::signature::Call;
use crate::template::yaql::val::Val;
use crate::template::yaql::{Error, Result};

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
/// In the order of the parameters of `timespan`.
const UNITS: [(&str, i64); 6] = [
    ("days", DAY),
    ("hours", 3_600 * SECOND),
    ("minutes", 60 * SECOND),
    ("seconds", SECOND),
    ("milliseconds", 1_000),
    ("microseconds", 1),
];
/// In the order of the parameters of `datetime`.
const FIELDS: [&str; 7] = ["year", "month", "day", "hour", "minute", "second", "microsecond"];

pub const TABLE: Table = &[
    (
        "datetime(year: int, month: int, day: int, hour: int?, minute: int?, second: int?, microsecond: int?, \
         offset: timespan?)",
        |c| build(c, 0, [0; 7], Offset::UTC).ok_or_else(invalid),
    ),
    ("datetime(timestamp: number, offset: timespan?)", |c| {
        let micros = (c.value(0).as_float().unwrap_or_default() * 1e6).round() as i64;
        offset(c, 1, Offset::UTC).and_then(|offset| Moment::at(micros, offset)).ok_or_else(invalid)
    }),
    ("datetime(string, format: string?)", |c| parse(c.text(0)?, c.text(1)?).ok_or_else(invalid)),
    (
        ".replace(datetime, year: int?, month: int?, day: int?, hour: int?, minute: int?, second: int?, \
         microsecond: int?, offset: timespan?)",
        |c| moment(c).and_then(|moment| build(c, 1, moment.fields(), moment.offset)).ok_or_else(invalid),
    ),
    (".format(datetime, format: string)", |c| {
        // A directive may ask for 255 characters of padding.
        c.budget.spend(c.text(1)?.len().saturating_mul(64))?;
        let moment = moment(c).ok_or_else(invalid)?;
        let zoned = moment.stamp().to_zoned(TimeZone::fixed(moment.offset));
        let text = strtime::format(c.text(1)?.replace("%f", "%6f"), &zoned);
        c.budget.text(&text.map_err(|error| Error(format!("the date format is not valid: {error}")))?)
    }),
    (
        "timespan(days: int?, hours: int?, minutes: int?, seconds: int?, milliseconds: int?, microseconds: int?)",
        |c| {
            let add = |sum: i64, (at, (_, unit)): (usize, &(_, i64))| {
                sum.checked_add(c.int(at, 0).checked_mul(*unit)?)
            };
            UNITS.iter().enumerate().try_fold(0, add).map(Val::Span).ok_or_else(invalid)
        },
    ),
    ("utctz|localtz()", |_| Ok(Val::Span(0))),
];

#[derive(Clone, Copy)]
pub struct Moment {
    /// Since 1970, and always within the range of a [`Timestamp`].
    pub micros: i64,
    offset: Offset,
}

impl Moment {
    fn at(micros: i64, offset: Offset) -> Option<Val> {
        Timestamp::from_microsecond(micros).ok().map(|_| Val::Moment(Self { micros, offset }))
    }

    fn local(time: DateTime, offset: Offset) -> Option<Val> {
        Self::at(offset.to_timestamp(time).ok()?.as_microsecond(), offset)
    }

    fn stamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.micros).unwrap_or_default()
    }

    fn civil(self) -> DateTime {
        self.offset.to_datetime(self.stamp())
    }

    fn fields(self) -> [i64; 7] {
        let t = self.civil();
        let [month, day, hour, minute, second] =
            [t.month(), t.day(), t.hour(), t.minute(), t.second()].map(i64::from);
        [t.year().into(), month, day, hour, minute, second, self.micros.rem_euclid(SECOND)]
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let minutes = self.offset.seconds() / 60;
        let (time, sign) = (self.civil().strftime("%Y-%m-%d %H:%M:%S"), if minutes < 0 { '-' } else { '+' });
        write!(f, "{time}{}{sign}{:02}:{:02}", fraction(self.micros), minutes.abs() / 60, minutes.abs() % 60)
    }
}

fn fraction(micros: i64) -> String {
    if micros % SECOND == 0 { String::new() } else { format!(".{:06}", micros.rem_euclid(SECOND)) }
}

pub fn span_text(micros: i64) -> String {
    let seconds = micros.rem_euclid(DAY) / SECOND;
    let clock =
        format!("{}:{:02}:{:02}{}", seconds / 3600, seconds / 60 % 60, seconds % 60, fraction(micros));
    match micros.div_euclid(DAY) {
        0 => clock,
        days => format!("{days} day{}, {clock}", if days.abs() == 1 { "" } else { "s" }),
    }
}

fn invalid() -> Error {
    Error("the date or time is out of range, or is neither ISO 8601 nor in the given format".into())
}

fn moment(c: &Call) -> Option<Moment> {
    if let Val::Moment(moment) = c.value(0) { Some(moment) } else { None }
}

fn offset(c: &Call, at: usize, default: Offset) -> Option<Offset> {
    match c.value(at) {
        Val::Span(micros) => Offset::from_seconds(i32::try_from(micros / SECOND).ok()?).ok(),
        _ => Some(default),
    }
}

fn build(c: &Call, first: usize, defaults: [i64; 7], zone: Offset) -> Option<Val> {
    let field = |at: usize| c.int(first + at, defaults[at]);
    let small = |at| i8::try_from(field(at)).ok();
    let nanos = i32::try_from(field(6)).ok()?.checked_mul(1_000)?;
    let time = DateTime::new(
        field(0).try_into().ok()?,
        small(1)?,
        small(2)?,
        small(3)?,
        small(4)?,
        small(5)?,
        nanos,
    );
    Moment::local(time.ok()?, offset(c, first + 7, zone)?)
}

fn parse(text: &str, format: &str) -> Option<Val> {
    if format.is_empty() {
        let pieces = Pieces::parse(text).ok()?;
        let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        return Moment::local(time, pieces.to_numeric_offset().unwrap_or(Offset::UTC));
    }
    let parsed = strtime::parse(format, text).ok()?;
    Moment::local(parsed.to_datetime().ok()?, parsed.offset().unwrap_or(Offset::UTC))
}

pub fn property(value: &Val, name: &str) -> Option<Val> {
    let moment = match *value {
        Val::Moment(moment) => moment,
        Val::Span(micros) => {
            let (_, unit) = UNITS.into_iter().find(|(unit, _)| *unit == name)?;
            return Some(if unit == 1 { Val::Int(micros) } else { Val::Float(micros as f64 / unit as f64) });
        }
        _ => return None,
    };
    let shift = i64::from(moment.offset.seconds()) * SECOND;
    let since_midnight = (moment.micros + shift).rem_euclid(DAY);
    match name {
        "date" => Moment::at(moment.micros - since_midnight, moment.offset),
        "time" => Some(Val::Span(since_midnight)),
        "weekday" => Some(Val::Int(moment.civil().weekday().to_monday_zero_offset().into())),
        "utc" => Moment::at(moment.micros, Offset::UTC),
        "offset" => Some(Val::Span(shift)),
        "timestamp" => Some(Val::Float(moment.micros as f64 / 1e6)),
        _ => FIELDS.iter().zip(moment.fields()).find(|(field, _)| **field == name).map(|(_, n)| Val::Int(n)),
    }
}

/// None if the operator does not apply to these types.
pub fn arithmetic(name: &str, left: &Val, right: &Val) -> Option<Result<Val>> {
    let scaled = |micros: f64| (micros.abs() < 9e18).then(|| Val::Span(micros.round_ties_even() as i64));
    let result = match (name, left, right) {
        ("+", Val::Moment(at), Val::Span(by)) | ("+", Val::Span(by), Val::Moment(at)) => {
            Moment::at(at.micros.saturating_add(*by), at.offset)
        }
        ("-", Val::Moment(at), Val::Span(by)) => Moment::at(at.micros.saturating_sub(*by), at.offset),
        ("-", Val::Moment(a), Val::Moment(b)) => Some(Val::Span(a.micros - b.micros)),
        ("+", Val::Span(a), Val::Span(b)) => a.checked_add(*b).map(Val::Span),
        ("-", Val::Span(a), Val::Span(b)) => a.checked_sub(*b).map(Val::Span),
        ("/", Val::Span(a), Val::Span(b)) => Some(Val::Float(*a as f64 / *b as f64)),
        ("*", Val::Span(span), factor) | ("*", factor, Val::Span(span)) => {
            scaled(*span as f64 * factor.as_float()?)
        }
        ("/", Val::Span(span), divisor) => scaled(*span as f64 / divisor.as_float()?),
        _ => return None,
    };
    Some(result.ok_or_else(invalid))
}
