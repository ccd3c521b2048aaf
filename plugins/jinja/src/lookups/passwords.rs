//! Lookups that make random text.

use minijinja::Value;

use super::{split_term, whole};
use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::filters;
use crate::python::random::Random;
use crate::python::types::{Python, bounded};
use crate::templar::Templar;

const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";
const PUNCTUATION: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;

pub(super) fn password(_: &Templar, mut arguments: Arguments) -> Result<Vec<Value>> {
    let terms = std::mem::take(&mut arguments.positional);
    let generate = |term: &Value| {
        let mut arguments = arguments.clone();
        check_password_file(&split_term(&term.text()?, &mut arguments).join(" "))?;
        let [length, chars, seed] = arguments.bind(["length", "chars", "seed"])?;
        let (alphabet, mut random) = (alphabet(&chars)?, Random::new(&seed)?);
        (0..bounded(whole(&length.or(20))?)?)
            .map(|_| random.choose(&alphabet))
            .collect::<Result<String>>()
            .map(Value::from)
    };
    terms.iter().map(generate).collect()
}

/// Ansible would give the same password again from the file, so passing over it would change passwords.
pub(crate) fn check_password_file(term: &str) -> Result<()> {
    if term.split_whitespace().next() != Some("/dev/null") {
        fail!("a plugin has no file to keep a password in; use /dev/null, and keep the password in a Secret");
    }
    Ok(())
}

fn alphabet(chars: &Value) -> Result<Vec<char>> {
    let sets: Vec<String> = match chars.as_str() {
        _ if chars.is_absent() => ["ascii_letters", "digits", ".,:-_"].map(str::to_owned).into(),
        // Two commas stand for a comma.
        Some(text) => {
            text.contains(",,").then_some(",").into_iter().chain(text.split(',')).map(str::to_owned).collect()
        }
        None => chars.items()?.iter().map(Python::text).collect::<Result<_>>()?,
    };
    let members = sets.iter().map(|set| match set.as_str() {
        "ascii_letters" => [LOWER, UPPER].concat(),
        "ascii_lowercase" => LOWER.to_owned(),
        "ascii_uppercase" => UPPER.to_owned(),
        "digits" => DIGITS.to_owned(),
        "hexdigits" => [DIGITS, "abcdefABCDEF"].concat(),
        "octdigits" => DIGITS[..8].to_owned(),
        "punctuation" => PUNCTUATION.to_owned(),
        other => other.to_owned(),
    });
    Ok(members.collect::<String>().chars().collect())
}

/// community.general's `random_string`.
pub(super) fn random_string(_: &Templar, mut arguments: Arguments) -> Result<Vec<Value>> {
    let special = arguments.take("override_special").text_or(PUNCTUATION)?;
    let similar = arguments.take("similar_chars").text_or("il1LoO0")?;
    let skip_similar = arguments.take("ignore_similar_chars").is_true();
    let (mut alphabet, mut chosen, mut random) = (Vec::new(), Vec::new(), Random::new(&Value::UNDEFINED)?);
    let sets = [
        ("upper", "min_upper", UPPER),
        ("lower", "min_lower", LOWER),
        ("numbers", "min_numeric", DIGITS),
        ("special", "min_special", &special),
    ];
    for (wanted, minimum, set) in sets {
        let set: Vec<char> = set.chars().filter(|c| !(skip_similar && similar.contains(*c))).collect();
        for _ in 0..bounded(whole(&arguments.take(minimum).or(0))?)? {
            chosen.push(random.choose(&set)?);
        }
        if arguments.take(wanted).or(true).is_true() {
            alphabet.extend(set);
        }
    }
    let [length, all, base64] = arguments.bind(["length", "override_all", "base64"])?;
    if all.is_true() {
        (alphabet, chosen) = (all.text()?.chars().collect(), Vec::new());
    }
    for _ in chosen.len()..bounded(whole(&length.or(8))?)? {
        chosen.push(random.choose(&alphabet)?);
    }
    random.shuffle(&mut chosen)?;
    let text = Value::from(String::from_iter(chosen));
    Ok(vec![if base64.is_true() { filters::apply("b64encode", &text, Arguments::default())? } else { text }])
}
