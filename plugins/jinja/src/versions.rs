//! The orders that the `version` test knows.

use std::cmp::Ordering;

use crate::error::{Error, Result, fail};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Number(u128),
    Word(String),
}

pub(crate) fn compare(left: &str, right: &str, scheme: &str) -> Result<Ordering> {
    if left.is_empty() || right.is_empty() {
        fail!("a version is empty");
    }
    let parse = match scheme {
        "loose" => return loose(left, right),
        "strict" => strict,
        "semver" | "semantic" => semantic,
        _ => fail!("version_type must be loose, strict, semver or semantic"),
    };
    let invalid = || Error::new(format!("a version is not valid as a {scheme} version"));
    // A release comes after its pre-releases.
    let key = |text| parse(text).map(|(numbers, early)| (numbers, early.is_empty(), early)).ok_or_else(invalid);
    Ok(key(left)?.cmp(&key(right)?))
}

fn part(text: &str) -> Part {
    text.parse().ok().filter(|_| !text.starts_with('+')).map_or_else(|| Part::Word(text.to_owned()), Part::Number)
}

/// Runs of digits, of small letters and of other characters, without the dots.
fn runs(text: &str) -> Vec<Part> {
    let class = |c: &char| (c.is_ascii_digit(), c.is_ascii_lowercase(), *c == '.');
    let chars: Vec<char> = text.chars().collect();
    chars
        .chunk_by(|a, b| class(a) == class(b))
        .filter(|run| run[0] != '.')
        .map(|run| part(&String::from_iter(run)))
        .collect()
}

fn loose(left: &str, right: &str) -> Result<Ordering> {
    let (left, right) = (runs(left), runs(right));
    if let Some((Part::Number(_), Part::Word(_)) | (Part::Word(_), Part::Number(_))) =
        left.iter().zip(&right).find(|(a, b)| a != b)
    {
        fail!("one version has a number where the other has a word");
    }
    Ok(left.cmp(&right))
}

fn numbers(text: &str) -> Option<Vec<u128>> {
    text.split('.').map(|number| number.parse().ok()).collect()
}

fn strict(text: &str) -> Option<(Vec<u128>, Vec<Part>)> {
    let (release, early) = text.split_at(text.find(['a', 'b']).unwrap_or(text.len()));
    let mut numbers = numbers(release).filter(|numbers| matches!(numbers.len(), 2 | 3))?;
    numbers.resize(3, 0);
    (early.is_empty() || early[1..].parse::<u32>().is_ok()).then(|| (numbers, runs(early)))
}

fn semantic(text: &str) -> Option<(Vec<u128>, Vec<Part>)> {
    let text = text.split('+').next()?;
    let (release, early) = text.split_once('-').unwrap_or((text, ""));
    Some((numbers(release).filter(|numbers| numbers.len() == 3)?, early.split_terminator('.').map(part).collect()))
}
