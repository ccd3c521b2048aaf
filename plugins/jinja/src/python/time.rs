//! Python's `datetime` and `timedelta`. The local time zone is UTC.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use jiff::fmt::strtime::{self, BrokenDownTime, Config, PosixCustom};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, Zoned};
use minijinja::value::{Object, ObjectRepr, Value};

use crate::arguments::Arguments;
use crate::error::{Error, Result};
use crate::python::types::Python;
use crate::templar::Templar;

#[derive(Debug)]
pub(crate) struct DateTime {
    time: Zoned,
    /// Whether it was read with an offset, which it then prints.
    aware: bool,
}

#[derive(Debug)]
struct Delta(SignedDuration);

impl DateTime {
    pub fn iso(&self, separator: char) -> String {
        let fraction = if self.time.subsec_nanosecond() == 0 { "" } else { ".%6f" };
        let offset = if self.aware { "%:z" } else { "" };
        self.time.strftime(&format!("%Y-%m-%d{separator}%H:%M:%S{fraction}{offset}")).to_string()
    }
}

impl Object for DateTime {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(match key.as_str()? {
            "year" => Value::from(self.time.year()),
            "month" => Value::from(self.time.month()),
            "day" => Value::from(self.time.day()),
            "hour" => Value::from(self.time.hour()),
            "minute" => Value::from(self.time.minute()),
            "second" => Value::from(self.time.second()),
            "microsecond" => Value::from(self.time.subsec_nanosecond() / 1000),
            _ => return None,
        })
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iso(' '))
    }
}

impl Delta {
    /// Days, seconds and microseconds, of which only the days may be negative.
    fn parts(&self) -> (i64, i64, i64) {
        let micros = self.0.as_micros();
        let seconds = micros.div_euclid(1_000_000) as i64;
        (seconds.div_euclid(86_400), seconds.rem_euclid(86_400), micros.rem_euclid(1_000_000) as i64)
    }
}

impl Object for Delta {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (days, seconds, micros) = self.parts();
        match key.as_str()? {
            "days" => Some(Value::from(days)),
            "seconds" => Some(Value::from(seconds)),
            "microseconds" => Some(Value::from(micros)),
            _ => None,
        }
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (days, seconds, micros) = self.parts();
        if days != 0 {
            write!(f, "{days} day{}, ", if days.abs() == 1 { "" } else { "s" })?;
        }
        write!(f, "{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        if micros == 0 { Ok(()) } else { write!(f, ".{micros:06}") }
    }
}

fn since_epoch(seconds: &Value) -> Result<Zoned> {
    let micros = match seconds.as_str() {
        _ if seconds.is_absent() => Templar::active()?.host().now().as_micros() as i64,
        Some(text) => (text.parse::<f64>().map_err(|_| seconds.expected("a number of seconds"))? * 1e6) as i64,
        None => (seconds.float()? * 1e6) as i64,
    };
    let time = Timestamp::from_microsecond(micros).map_err(|_| Error::new("the time is out of range"))?;
    Ok(time.to_zoned(TimeZone::UTC))
}

fn format(time: &Zoned, format: &Value) -> Result<Value> {
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    let text = BrokenDownTime::from(time).to_string_with_config(&config, format.text()?.replace("%f", "%6f"));
    text.map(Value::from).map_err(|_| Error::new("the time format is not valid"))
}

pub(crate) fn now(arguments: Arguments) -> Result<Value> {
    let [_, pattern] = arguments.bind(["utc", "fmt"])?;
    let time = since_epoch(&Value::UNDEFINED)?;
    if pattern.is_absent() { Ok(Value::from_object(DateTime { time, aware: false })) } else { format(&time, &pattern) }
}

pub(crate) fn strftime(pattern: &Value, arguments: Arguments) -> Result<Value> {
    let [seconds, _] = arguments.bind(["second", "utc"])?;
    format(&since_epoch(&seconds)?, pattern)
}

pub(crate) fn to_datetime(text: &Value, arguments: Arguments) -> Result<Value> {
    let [pattern] = arguments.bind(["format"])?;
    let (pattern, mut text) = (pattern.text_or("%Y-%m-%d %H:%M:%S")?, text.text()?);
    if pattern.ends_with("%z") {
        // Python's %z also takes `Z` and `+01:00`.
        text = match (text.strip_suffix('Z'), text.rsplit_once(':')) {
            (Some(time), _) => format!("{time}+0000"),
            (_, Some((time, minutes))) if minutes.len() == 2 => format!("{time}{minutes}"),
            _ => text,
        };
    }
    let read = || {
        let parsed = strtime::parse(&pattern, &text).ok()?;
        let date = parsed.to_date().or_else(|_| {
            jiff::civil::Date::new(
                parsed.year().unwrap_or(1900),
                parsed.month().unwrap_or(1),
                parsed.day().unwrap_or(1),
            )
        });
        let zone = TimeZone::fixed(parsed.offset().unwrap_or(Offset::UTC));
        let time = date.ok()?.to_datetime(parsed.to_time().ok()?).to_zoned(zone).ok()?;
        Some(Value::from_object(DateTime { time, aware: parsed.offset().is_some() }))
    };
    read().ok_or_else(|| Error::new(format!("the time does not match the format '{pattern}'")))
}

pub(crate) fn method(value: &Value, method: &str, arguments: Arguments) -> Result<Option<Value>> {
    if let (Some(delta), "total_seconds") = (value.downcast_object_ref::<Delta>(), method) {
        return Ok(Some(Value::from(delta.0.as_secs_f64())));
    }
    let Some(moment) = value.downcast_object_ref::<DateTime>() else { return Ok(None) };
    Ok(Some(match method {
        "strftime" => format(&moment.time, &arguments.bind(["format"])?[0])?,
        "isoformat" => Value::from(moment.iso(arguments.bind(["sep"])?[0].text_or("")?.chars().next().unwrap_or('T'))),
        "timestamp" => Value::from(moment.time.timestamp().as_microsecond() as f64 / 1e6),
        "weekday" => Value::from(moment.time.weekday().to_monday_zero_offset()),
        "isoweekday" => Value::from(moment.time.weekday().to_monday_one_offset()),
        "date" => Value::from(moment.time.date().to_string()),
        _ => return Ok(None),
    }))
}

pub(crate) fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left.downcast_object_ref::<Delta>(), right.downcast_object_ref::<Delta>()) {
        (Some(a), Some(b)) => Some(a.0.cmp(&b.0)),
        _ => Some(left.downcast_object_ref::<DateTime>()?.time.cmp(&right.downcast_object_ref::<DateTime>()?.time)),
    }
}

pub(crate) fn arithmetic(left: &Value, symbol: &str, right: &Value) -> Option<Value> {
    let DateTime { time, aware } = left.downcast_object_ref()?;
    let time = match (symbol, right.downcast_object_ref::<Delta>()) {
        ("+", Some(delta)) => time.checked_add(delta.0),
        ("-", Some(delta)) => time.checked_sub(delta.0),
        ("-", None) => {
            return Some(Value::from_object(Delta(
                time.duration_since(&right.downcast_object_ref::<DateTime>()?.time),
            )));
        }
        _ => return None,
    };
    Some(Value::from_object(DateTime { time: time.ok()?, aware: *aware }))
}
