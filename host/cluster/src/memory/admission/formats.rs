//! The string formats that the API server checks, and Go's regular expressions.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use regex::Regex;

/// Whether a pattern is found in a text. None if only Go can read the pattern.
pub fn matches(pattern: &str, text: &str) -> Option<bool> {
    let (mut translated, mut letters) = (String::new(), pattern.chars());
    while let Some(letter) = letters.next() {
        // In Go these classes hold only ASCII.
        match (letter, if letter == '\\' { letters.next() } else { None }) {
            (_, Some('d')) => translated += "[0-9]",
            (_, Some('D')) => translated += "[^0-9]",
            (_, Some('w')) => translated += "[[:word:]]",
            (_, Some('W')) => translated += "[[:^word:]]",
            (_, Some('s')) => translated += r"[\t\n\f\r ]",
            (_, Some('S')) => translated += r"[^\t\n\f\r ]",
            (_, Some(edge @ ('b' | 'B'))) => translated += &format!(r"(?-u:\{edge})"),
            (_, Some(literal @ ('<' | '>'))) => translated.push(literal),
            (letter, escaped) => translated.extend([letter].into_iter().chain(escaped)),
        }
    }
    Regex::new(&translated).ok().map(|regex| regex.is_match(text))
}

/// An example of the format, if the text does not have it. A format that the server does not know always holds.
pub fn unmet(format: &str, text: &str) -> Option<&'static str> {
    let is = |pattern: &str| is_wholly(pattern, text);
    let uuid = |version: &str, variant: &str| {
        is(&format!("(?i)H{{8}}-?H{{4}}-?{version}H{{3}}-?{variant}H{{3}}-?H{{12}}").replace('H', "[0-9a-f]"))
    };
    let (holds, example) = match format.replace('-', "").as_str() {
        "bsonobjectid" => (is("[[:xdigit:]]{24}"), "507f1f77bcf86cd799439011"),
        "byte" => (is("(B{4})*(B{4}|B{3}=|B{2}==)".replace('B', "[A-Za-z0-9+/]").as_str()), "aGk="),
        "cidr" => (is_cidr(text), "10.0.0.0/8"),
        "creditcard" => (is_card_number(text), "4111 1111 1111 1111"),
        "date" => (is_date(text), "2026-01-31"),
        "datetime" => (is_date_time(text), "2026-01-31T12:00:00Z"),
        "duration" => (is_duration(text), "1h30m"),
        "email" => (is_address(text), "ada@example.com"),
        "hexcolor" => (is("#?([[:xdigit:]]{3}){1,2}"), "#00ff00"),
        "hostname" => (is_hostname(text), "www.example.com"),
        "ipv4" => (text.contains('.') && lenient_address(text).is_some(), "10.0.0.1"),
        "ipv6" => (text.parse::<Ipv6Addr>().is_ok(), "2001:db8::1"),
        "isbn" => (is_isbn10(text) || is_isbn13(text), "978-0-306-40615-7"),
        "isbn10" => (is_isbn10(text), "0-306-40615-2"),
        "isbn13" => (is_isbn13(text), "978-0-306-40615-7"),
        "mac" => (is_mac(text), "00:00:5e:00:53:01"),
        "rgbcolor" => (is(&r"rgb\(N,N,N\)".replace('N', r"\s*([1-9]?\d|1\d\d|2[0-4]\d|25[0-5])\s*")), "rgb(0, 255, 0)"),
        "ssn" => (is(r"\d{3}[- ]\d{2}[- ]\d{4}"), "123-45-6789"),
        "uri" => (is_uri(text), "https://example.com/path"),
        "uuid" => (uuid("H", "H"), "123e4567-e89b-42d3-a456-426614174000"),
        "uuid3" => (uuid("3", "H"), "123e4567-e89b-32d3-a456-426614174000"),
        "uuid4" => (uuid("4", "[89ab]"), "123e4567-e89b-42d3-a456-426614174000"),
        "uuid5" => (uuid("5", "[89ab]"), "123e4567-e89b-52d3-a456-426614174000"),
        _ => return None,
    };
    (!holds).then_some(example)
}

fn is_wholly(pattern: &str, text: &str) -> bool {
    matches(&format!("^(?:{pattern})$"), text) == Some(true)
}

/// A name with no dot may have a dash only as its second character. That is how the server has it.
fn is_hostname(text: &str) -> bool {
    let pattern = r"C-?C*|(C((C|-)*C)?\.)+\p{L}{2,}".replace('C', r"[0-9\p{S}\p{L}]");
    text.len() <= 255 && text.split('.').all(|label| label.len() <= 63) && is_wholly(&pattern, text)
}

fn is_date(text: &str) -> bool {
    is_wholly(r"\d{4}-\d\d-\d\d", text) && text.parse::<jiff::civil::Date>().is_ok()
}

fn is_date_time(text: &str) -> bool {
    let time = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?([Zz]|[+-]\d\d:\d\d)";
    text.split_once(['T', 't']).is_some_and(|(date, rest)| is_date(date) && is_wholly(time, rest))
}

/// Go's own form, or any text that has a number and a unit in it.
fn is_duration(text: &str) -> bool {
    let units = r"(ns|us|µs|ms|s|m|h|hr|d|w|wk)([^a-zµ]|$)|nano|micro|milli|sec|min|hour|day|week";
    is_wholly(r"[+-]?(0|((\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h))+)", text)
        || matches(&format!(r"(?i)\d\s*({units})"), text) == Some(true)
}

/// An address, perhaps after a name.
fn is_address(text: &str) -> bool {
    let words = r#"W+(\.W+)*"#.replace('W', r#"[^\x00-\x20\x7f()<>\[\]:;@\\,."]"#);
    let address = format!(r#"({words}|"[^"]+")@({words}|\[[0-9a-fA-F.:]+\])"#);
    is_wholly(&format!(r"{address}( *\(.*\))?|[^<>@]*<{address}>"), text.trim())
}

/// An absolute path, or a URI with a scheme.
fn is_uri(text: &str) -> bool {
    let authority = r"([^/@ ]*@)?(\[[^/\]]*\]|[^/:@ \\^`{|}]*)(:\d*)?";
    let path = r"([^%]|%[[:xdigit:]]{2})*";
    let pattern = format!(r"\*|/{path}|[A-Za-z][A-Za-z0-9+.-]*:(|[^/].*|/|/[^/]{path}|//{authority}(/{path})?)");
    !text.contains(|letter: char| letter.is_ascii_control())
        && is_wholly(&pattern, text.split('?').next().unwrap_or_default())
}

fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, width)| {
        let is_group = |group: &str| group.len() == width && group.chars().all(|digit| digit.is_ascii_hexdigit());
        text.split(separator).all(is_group) && [12, 16, 40].contains(&(text.split(separator).count() * width))
    })
}

/// Kubernetes allows leading zeros in an IPv4 address.
fn lenient_address(text: &str) -> Option<IpAddr> {
    if !is_wholly(r"\d+(\.\d+){3}", text) {
        return text.parse().ok();
    }
    let octets: Vec<u8> = text.split('.').map(|octet| octet.parse().ok()).collect::<Option<_>>()?;
    Some(Ipv4Addr::from(<[u8; 4]>::try_from(octets).ok()?).into())
}

fn is_cidr(text: &str) -> bool {
    let Some((address, bits)) = text.split_once('/').filter(|(_, bits)| !bits.starts_with('+')) else { return false };
    let limit = lenient_address(address).map(|address| if address.is_ipv4() { 32 } else { 128 });
    limit.zip(bits.parse::<u8>().ok()).is_some_and(|(limit, bits)| bits <= limit)
}

/// Whether the digits have this form, and their weighted sum is a multiple of `modulus`. Places count from the right.
fn has_checksum(digits: &str, form: &str, modulus: u32, weigh: fn(u32, u32) -> u32) -> bool {
    let values = digits.chars().rev().map(|digit| digit.to_digit(10).unwrap_or(10));
    is_wholly(form, digits) && (1..).zip(values).map(|(place, value)| weigh(place, value)).sum::<u32>() % modulus == 0
}

fn is_isbn10(text: &str) -> bool {
    has_checksum(&text.replace([' ', '-'], ""), r"\d{9}[\dX]", 11, |place, value| place * value)
}

fn is_isbn13(text: &str) -> bool {
    has_checksum(
        &text.replace([' ', '-'], ""),
        r"\d{13}",
        10,
        |place, value| if place % 2 == 0 { 3 * value } else { value },
    )
}

fn is_card_number(text: &str) -> bool {
    let issuers =
        r"4\d{12}(\d{3})?|5[1-5]\d{14}|6(011|5\d\d)\d{12}|3[47]\d{13}|3(0[0-5]|[68]\d)\d{11}|(2131|1800|35\d{3})\d{11}";
    let luhn = |place, value| if place % 2 == 0 { 2 * value % 10 + value / 5 } else { value };
    has_checksum(&text.replace(|letter: char| !letter.is_ascii_digit(), ""), issuers, 10, luhn)
}
