//! A share of a kind's parents, made of whole buckets.

use std::fmt;
use std::str::FromStr;

use crate::marks;
use crate::marks::{BUCKET_LABEL, BUCKETS};

/// The buckets whose number leaves `index` when divided by `count`. The default is all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shard {
    index: u8,
    count: u8,
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl Shard {
    pub fn is_whole(self) -> bool {
        self.count == 1
    }

    /// Whether it decides for all the shards.
    pub fn is_first(self) -> bool {
        self.index == 0
    }

    pub fn holds(self, namespace: &str, name: &str) -> bool {
        self.is_whole() || marks::bucket(namespace, name) % self.count == self.index
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.buckets().any(|bucket| bucket % other.count == other.index)
    }

    /// Itself and the others of the same count.
    pub fn siblings(self) -> impl Iterator<Item = Self> {
        (0..self.count).map(move |index| Self { index, ..self })
    }

    /// The term of a label selector that picks the children of its parents.
    pub fn child_selector(self) -> Option<String> {
        (!self.is_whole()).then(|| {
            let buckets: Vec<_> = self.buckets().map(|bucket| bucket.to_string()).collect();
            format!("{BUCKET_LABEL} in ({})", buckets.join(","))
        })
    }

    fn buckets(self) -> impl Iterator<Item = u8> {
        (self.index..BUCKETS).step_by(self.count.into())
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }))
            .filter(|shard| shard.index < shard.count && shard.count <= BUCKETS)
            .ok_or_else(|| format!("write I/N with N at most {BUCKETS} and I from 0 to N-1, such as 0/3"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shard(text: &str) -> Shard {
        text.parse().unwrap()
    }

    #[test]
    fn every_parent_is_in_exactly_one_shard_of_any_count() {
        for count in 1..=BUCKETS {
            for name in (0..50).map(|index| format!("parent-{index}")) {
                let holders = shard(&format!("0/{count}")).siblings().filter(|shard| shard.holds("ns", &name));
                assert_eq!(holders.count(), 1, "{name} among {count}");
            }
        }
    }

    #[test]
    fn shards_overlap_only_if_they_share_a_bucket() {
        assert!(shard("0/2").overlaps(shard("1/3")) && shard("0/1").overlaps(shard("63/64")));
        assert!(!shard("0/2").overlaps(shard("1/4")) && !shard("0/3").overlaps(shard("1/3")));
    }

    #[test]
    fn a_shard_outside_its_count_is_refused() {
        assert!(["3/3", "0/0", "0/65", "1", "-1/2", "a/b"].iter().all(|text| text.parse::<Shard>().is_err()));
    }
}
