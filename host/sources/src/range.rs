//! Version ranges as Masterminds/semver writes them. The `semver` crate's own ranges are Cargo's,
//! which have no `||`, hyphen, `!=` or `v`, and treat a bare version and pre-releases differently.

use semver::{Prerelease, Version};

/// Alternatives, each a list of comparisons that must all hold.
pub struct Range(Vec<Vec<Comparison>>);

struct Comparison {
    operator: Operator,
    /// With zero for each number that is left open.
    version: Version,
    /// How many numbers are written out.
    fixed: usize,
}

#[derive(Clone, Copy)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come before their prefixes.
const OPERATORS: [(&str, Operator); 12] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
    ("=", Operator::Equal),
    ("", Operator::Equal),
];

impl Range {
    pub fn parse(text: &str) -> Option<Self> {
        text.split("||").map(parse_alternative).collect::<Option<_>>().map(Self)
    }

    /// A range that is not just a version: `1.2` and `v1` are likely a branch's or tag's name.
    pub fn parse_unless_version(text: &str) -> Option<Self> {
        Self::parse(text).filter(|_| parse_version(text).is_none())
    }

    /// The candidate with the highest version in the range. Names that are no version are skipped.
    pub fn highest<'a, T>(&self, candidates: impl IntoIterator<Item = (&'a str, T)>) -> Option<T> {
        candidates
            .into_iter()
            .filter_map(|(name, value)| Some((parse_version(name)?, name, value)))
            .filter(|(version, ..)| self.contains(version))
            .max_by(|a, b| a.0.cmp(&b.0).then(a.1.cmp(b.1)))
            .map(|(.., value)| value)
    }

    fn contains(&self, version: &Version) -> bool {
        self.0.iter().any(|all| {
            let wants_prereleases = all.iter().any(|one| !one.version.pre.is_empty());
            (version.pre.is_empty() || wants_prereleases) && all.iter().all(|one| one.holds(version))
        })
    }
}

impl Comparison {
    fn holds(&self, version: &Version) -> bool {
        let numbers = |v: &Version| [v.major, v.minor, v.patch];
        let leading = |count: usize| numbers(version)[..count].cmp(&numbers(&self.version)[..count]);
        let exact = version.cmp_precedence(&self.version);
        // Against `1.2.x`, every 1.2 version is equal.
        let loose = if self.fixed == 3 { exact } else { leading(self.fixed) };
        match self.operator {
            Operator::Equal => exact.is_ge() && loose.is_eq(),
            Operator::NotEqual => loose.is_ne(),
            Operator::Above if self.fixed == 0 => exact.is_gt(),
            Operator::Above => loose.is_gt(),
            Operator::AtLeast => exact.is_ge(),
            Operator::Below => exact.is_lt(),
            Operator::AtMost => loose.is_le(),
            Operator::Tilde if self.fixed == 3 && numbers(&self.version) == [0; 3] => exact.is_ge(),
            Operator::Tilde => exact.is_ge() && leading(self.fixed.min(2)).is_eq(),
            Operator::Caret => {
                let first_nonzero = numbers(&self.version).iter().position(|number| *number > 0);
                let held = first_nonzero.map_or(self.fixed, |index| index + 1);
                exact.is_ge() && leading(held).is_eq()
            }
        }
    }
}

/// A version that may start with `v` and leave out its minor and patch numbers.
pub fn parse_version(text: &str) -> Option<Version> {
    let numbers = text.split(['-', '+']).next()?;
    let (version, _) = parse_pattern(text).filter(|_| !numbers.contains(['x', 'X', '*']))?;
    Some(version)
}

fn parse_alternative(text: &str) -> Option<Vec<Comparison>> {
    let mut words = text.split([',', ' ', '\t']).filter(|word| !word.is_empty()).peekable();
    let mut all = Vec::new();
    let mut push = |operator, text| {
        let (version, fixed) = parse_pattern(text)?;
        all.push(Comparison { operator, version, fixed });
        Some(())
    };
    while let Some(word) = words.next() {
        if words.next_if_eq(&"-").is_some() {
            push(Operator::AtLeast, word)?;
            push(Operator::AtMost, words.next()?)?;
        } else {
            let (rest, operator) =
                OPERATORS.iter().find_map(|(sign, operator)| Some((word.strip_prefix(sign)?, *operator)))?;
            push(operator, if rest.is_empty() { words.next()? } else { rest })?;
        }
    }
    (!all.is_empty()).then_some(all)
}

/// A version with wildcards, and how many of its numbers come before the first of them.
fn parse_pattern(text: &str) -> Option<(Version, usize)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (text, build) = text.split_once('+').unwrap_or((text, ""));
    let (text, pre) = match text.split_once('-') {
        Some((_, "")) => return None,
        Some((text, pre)) => (text, Prerelease::new(pre).ok()?),
        None => (text, Prerelease::EMPTY),
    };
    let mut numbers = [0; 3];
    let mut fixed = 0;
    for (index, part) in text.split('.').enumerate() {
        let slot = numbers.get_mut(index)?;
        if !matches!(part, "x" | "X" | "*") {
            let number = part.parse().ok()?;
            if fixed == index {
                *slot = number;
                fixed = index + 1;
            }
        }
    }
    let [major, minor, patch] = numbers;
    Some((Version { major, minor, patch, pre, build: build.parse().ok()? }, fixed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_hold_the_versions_that_masterminds_documents() {
        for (range, inside, outside) in [
            ("*", "0.0.0 v9.1", "1.0.0-rc.1"),
            ("1.2.x", "1.2.0 1.2.99", "1.3.0 1.1.9 1.2.1-beta"),
            ("v1.*", "1.0.0 v1.9.0", "2.0.0 0.9.0"),
            ("1.2.3", "1.2.3 v1.2.3+build", "1.2.4"),
            (">= 1.2, < 3.0.0 || >= 4.2.3", "1.2.0 2.9.9 4.2.3", "1.1.9 3.0.0 4.2.2"),
            (">=1.2 <2 !=1.5.x", "1.4.9 1.6.0", "1.5.3 2.0.0"),
            ("1.2 - 1.4.5", "1.2.0 1.4.5", "1.1.9 1.4.6"),
            ("2.3.4 - 4.5", "4.5.9", "4.6.0"),
            (">1.2", "1.3.0", "1.2.9"),
            ("<= 2.x", "2.9.9", "3.0.0"),
            ("~1.2.3", "1.2.3 1.2.9", "1.2.2 1.3.0"),
            ("~1", "1.9.0", "2.0.0"),
            ("~> 2.3", "2.3.7", "2.4.0"),
            ("^1.2.3", "1.2.3 1.9.0", "1.2.2 2.0.0"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            ("^0.0", "0.0.9", "0.1.0"),
            ("^0", "0.9.0", "1.0.0"),
            (">=1.2.3-0", "1.2.3-alpha 2.0.0-rc.1", "1.2.2"),
            (">=1.0.0-0 <2", "1.5.0-rc.1", "2.0.0"),
        ] {
            let parsed = Range::parse(range).unwrap();
            for (versions, expected) in [(inside, true), (outside, false)] {
                for version in versions.split(' ') {
                    let held = parsed.contains(&parse_version(version).unwrap());
                    assert_eq!(held, expected, "{version} in {range}");
                }
            }
        }
    }

    #[test]
    fn names_and_plain_versions_are_not_ranges() {
        for text in ["", "main", "HEAD", "v", "v1", "1.2", "1.2.3-rc.1", "1234567", ">=", "1 ||", "1.2.3.x"] {
            assert!(Range::parse_unless_version(text).is_none(), "{text}");
        }
    }

    #[test]
    fn the_highest_version_is_chosen_by_number() {
        let names = ["v1.9.0", "latest", "v1.10.0", "1.x", "v1.11.0-rc.1", "v2.0.0"];
        let range = Range::parse("1.x").unwrap();
        assert_eq!(range.highest(names.map(|name| (name, name))), Some("v1.10.0"));
    }
}
