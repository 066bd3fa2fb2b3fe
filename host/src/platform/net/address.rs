//! Which addresses may be reached without the operator naming them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

/// Ranges that are private, local, reserved or a cloud's metadata service.
const CLOSED_V4: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([168, 63, 129, 16], 32),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

pub(super) fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let within = |&(start, length): &([u8; 4], u32)| {
        (address.to_bits() ^ u32::from_be_bytes(start)).leading_zeros() >= length
    };
    !CLOSED_V4.iter().any(within)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let carried = |high: u16, low: u16| Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address inside them.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => is_public_v4(carried(high, low)),
        // Teredo, other protocol assignments, and documentation.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// Why a URL may not be reached, as far as can be told without resolving its name.
pub(super) fn refusal(url: &Url) -> Option<String> {
    let origin = url.origin().ascii_serialization();
    if is_loopback(url) || literal(url).is_some_and(|address| !is_public(address)) {
        return Some(format!("{origin} is not a public address, and no base_url names it"));
    }
    (url.scheme() != "https").then(|| format!("{origin} is not https, and no base_url names it"))
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let named = |name: &str| name.trim_end_matches('.').rsplit('.').next() == Some("localhost");
    url.domain().is_some_and(named)
        || literal(url).is_some_and(|ip| ip.to_canonical().is_loopback())
}

fn literal(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn refused(url: &str) -> bool {
        refusal(&url.parse().unwrap()).is_some()
    }

    #[test]
    fn closed_addresses_are_refused_however_they_are_spelt() {
        for host in [
            "127.0.0.1",
            "2130706433",
            "0x7f.1",
            "0177.0.0.1",
            "0.0.0.0",
            "LOCALHOST.",
            "app.localhost",
            "169.254.169.254",
            "100.100.100.200",
            "168.63.129.16",
            "[::]",
            "[::1]",
            "[::10.0.0.1]",
            "[::ffff:10.0.0.1]",
            "[fd00:ec2::254]",
            "[fe80::1]",
            "[2001::1]",
            "[ff02::1]",
        ] {
            assert!(refused(&format!("https://{host}/")), "{host}");
        }
    }

    #[test]
    fn a_public_address_needs_https() {
        for host in ["api.example.com", "172.32.0.1", "[2606:4700::1]"] {
            assert!(!refused(&format!("https://{host}/")) && refused(&format!("http://{host}/")));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn an_ipv6_wrapper_never_opens_a_closed_address(
            first in prop::sample::select(vec![0_u8, 8, 10, 100, 127, 169, 172, 192, 224, 255]),
            second in prop_oneof![Just(254_u8), Just(168), 16_u8..32, any::<u8>()],
            rest: [u8; 2],
        ) {
            let v4 = Ipv4Addr::new(first, second, rest[0], rest[1]);
            if v4.is_private() || v4.is_loopback() || v4.is_link_local() || v4.is_multicast() {
                prop_assert!(!is_public(v4.into()));
            }
            let bits = u128::from(v4.to_bits());
            for v6 in [0xffff << 32 | bits, 0x64_ff9b << 96 | bits, 0x2002 << 112 | bits << 80] {
                prop_assert_eq!(is_public(Ipv6Addr::from_bits(v6).into()), is_public(v4.into()));
            }
        }
    }
}
