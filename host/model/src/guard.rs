//! Keeps requests away from link-local addresses and from the metadata services of clouds, which hand out the
//! machine's credentials to whoever asks.
//!
//! Such a place is reached only by a URL that spells it out. A caller checks each URL with [`is_guarded_url`], and
//! connects only to what [`permitted`] leaves, so that no other name can lead there, whatever it resolved to a moment ago.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use url::{Host, Url};

/// Those that are not link-local.
const METADATA_ADDRESSES: [IpAddr; 8] = [
    // Alibaba Cloud, Azure and Oracle Cloud.
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(192, 0, 0, 192)),
    // Alibaba Cloud, Google Cloud, Oracle Cloud, Akamai and Scaleway.
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0x100, 0, 0, 0, 0, 0x100, 0x200)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xa9fe, 0xa9fe, 0, 0, 0, 0, 1)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0x42, 0, 0, 0, 0, 0, 0x42)),
];
/// Known by name too, since a proxy resolves names out of our sight.
const METADATA_NAMES: [&str; 5] = [
    "metadata.google.internal",
    "metadata.goog",
    "metadata.tencentyun.com",
    "api.metadata.cloud.ibm.com",
    "instance-data.ec2.internal",
];

/// Whether the URL's host is such an address, in any spelling, or the name of a metadata service.
pub fn is_guarded_url(url: &Url) -> bool {
    url.host_str().is_some_and(is_guarded_host)
}

/// Those of a host's addresses that may be connected to.
pub fn permitted(host: &str, mut addresses: Vec<SocketAddr>) -> io::Result<Vec<SocketAddr>> {
    let refused: Vec<_> =
        addresses.extract_if(.., |address| is_guarded(address.ip()) && !is_guarded_host(host)).collect();
    match refused.first().map(SocketAddr::ip) {
        Some(address) if addresses.is_empty() => Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            format!(
                "{host} is the link-local or metadata address {address}; to reach it, use and grant that address itself"
            ),
        )),
        _ => Ok(addresses),
    }
}

fn is_guarded_host(host: &str) -> bool {
    // Schemes such as ssh leave a host as it was written, so `0xa9fea9fe` has yet to be read as an address.
    match host.parse().map(Host::Ipv6).or_else(|_| Host::parse(host)) {
        Ok(Host::Domain(name)) => METADATA_NAMES.contains(&name.trim_end_matches('.')),
        Ok(Host::Ipv4(address)) => is_guarded(address.into()),
        Ok(Host::Ipv6(address)) => is_guarded(address.into()),
        Err(_) => false,
    }
}

fn is_guarded(address: IpAddr) -> bool {
    let is_in_a_range = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => {
            // AWS has several services there.
            address.segments().starts_with(&[0xfd00, 0xec2])
                || address.is_unicast_link_local()
                || embedded(address).is_some_and(|inner| is_guarded(inner.into()))
        }
    };
    is_in_a_range || METADATA_ADDRESSES.contains(&address)
}

/// The IPv4 address that an IPv6 address stands for: mapped, compatible, translated, behind NAT64, or 6to4.
fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let (high, low) = match address.segments() {
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, .., high, low]
        | [0x2002, high, low, ..] => (high, low),
        _ => return None,
    };
    Some(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)))
}

/// Pure functions only: no test may send anything toward these addresses.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_guarded_host_is_known_in_every_scheme() {
        let guarded = "169.254.169.254 169.254.0.23 2852039166 0xa9fea9fe 0251.0376.0251.0376 169.254.43518 169.254.1.1. \
            [fe80::1] [febf::1] [::ffff:169.254.169.254] [::ffff:a9fe:a9fe] [::169.254.1.1] [64:ff9b::a9fe:a9fe] \
            [2002:a9fe:a9fe::] [fd00:ec2::254] [fd00:ec2::23] [fd20:ce::254] 100.100.100.200 [::ffff:100.100.100.200] \
            168.63.129.16 Metadata.Google.Internal metadata.google.internal.";
        let others = "127.0.0.1 localhost [::1] [::ffff:127.0.0.1] 10.0.0.1 169.253.0.1 100.100.100.201 [fd00::1] \
            [2001:db8::a9fe:a9fe] example.com metadata.example.com";
        for scheme in ["http", "ssh", "git", "oci"] {
            for (hosts, expected) in [(guarded, true), (others, false)] {
                for url in hosts.split(' ').map(|host| format!("{scheme}://user@{host}:81/a")) {
                    assert_eq!(is_guarded_url(&url.parse().unwrap()), expected, "{url}");
                }
            }
        }
    }

    #[test]
    fn a_name_never_yields_a_guarded_address_unless_it_says_so_itself() {
        let resolved = |host, found: &[&str]| {
            let found = found.iter().map(|address| SocketAddr::new(address.parse().unwrap(), 80)).collect();
            permitted(host, found).map(|left| left.iter().map(|address| address.ip().to_string()).collect::<Vec<_>>())
        };
        assert_eq!(resolved("a.test", &["169.254.169.254", "127.0.0.1", "fe80::1"]).unwrap(), ["127.0.0.1"]);
        for found in ["169.254.169.254", "::ffff:169.254.169.254", "fd00:ec2::254"] {
            assert!(resolved("a.test", &[found]).unwrap_err().to_string().contains(found));
            assert_eq!(resolved(found, &[found]).unwrap(), [found]);
        }
        assert!(resolved("fe80::1%2", &["fe80::1"]).is_err());
        assert!(resolved("metadata.google.internal", &["169.254.169.254"]).is_ok());
    }
}
