// SPDX-License-Identifier: GPL-2.0

//! Which packets a flow counts, and how many.

use kernel::prelude::*;
use rrdma_abstractions::net::LinkHeader;
use rrdma_wire::IpUdpHeaders;

const ETHER_TYPE_IPV4: u16 = 0x0800;
const ETHER_TYPE_IPV6: u16 = 0x86dd;
const IPV4_HEADER: usize = 20;
const IPV6_HEADER: usize = 40;

/// Which way a packet passes its queue pair.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// It is received.
    Ingress,
    /// It is sent.
    Egress,
}

/// The bits that matter in the front of a header, and what they must be.
#[derive(Clone, Copy)]
struct Pattern<const WORDS: usize> {
    value: [u32; WORDS],
    mask: [u32; WORDS],
}

impl<const WORDS: usize> Pattern<WORDS> {
    const ANY: Self = Self {
        value: [0; WORDS],
        mask: [0; WORDS],
    };

    fn require(&mut self, offset: usize, Masked { value, mask }: Masked<&[u8]>) {
        for (words, bytes) in [(&mut self.value, value), (&mut self.mask, mask)] {
            let field = words.as_mut_bytes().iter_mut().skip(offset);
            field.zip(bytes).for_each(|(to, from)| *to = *from);
        }
    }

    #[inline]
    fn matches(&self, header: &[u8]) -> bool {
        <[u32; WORDS]>::read_from_prefix(header).is_ok_and(|(words, _)| {
            let wanted = self.value.iter().zip(&self.mask);
            (words.iter().zip(wanted)).all(|(word, (value, mask))| (word ^ value) & mask == 0)
        })
    }
}

/// A value, of which only the bits in the mask matter.
#[derive(Clone, Copy)]
pub(crate) struct Masked<T> {
    pub(crate) value: T,
    pub(crate) mask: T,
}

impl<T> Masked<T> {
    pub(crate) fn map<U>(self, convert: impl Fn(T) -> U) -> Masked<U> {
        Masked {
            value: convert(self.value),
            mask: convert(self.mask),
        }
    }
}

impl<const N: usize> Masked<[u8; N]> {
    fn bytes(&self) -> Masked<&[u8]> {
        Masked {
            value: &self.value,
            mask: &self.mask,
        }
    }
}

/// Which of a queue pair's packets a flow counts.
#[derive(Clone, Copy)]
pub struct Filter {
    direction: Direction,
    /// The destination, the source, the EtherType and the VLAN tag.
    ethernet: Option<Pattern<4>>,
    /// The IP header and the UDP ports. `None` if no packet of that version matches.
    ipv4: Option<Pattern<6>>,
    ipv6: Option<Pattern<11>>,
}

impl Filter {
    /// One that matches every packet in that direction. Each `require_` method narrows it.
    pub(crate) fn new(direction: Direction) -> Self {
        Self {
            direction,
            ethernet: None,
            ipv4: Some(Pattern::ANY),
            ipv6: Some(Pattern::ANY),
        }
    }

    pub(crate) fn require_ethernet(&mut self, fields: Masked<[u8; 16]>) {
        self.ethernet
            .insert(Pattern::ANY)
            .require(0, fields.bytes());
    }

    pub(crate) fn require_ipv4(&mut self, header: Masked<[u8; IPV4_HEADER]>) {
        self.ipv6 = None;
        if let Some(pattern) = &mut self.ipv4 {
            pattern.require(0, header.bytes());
        }
    }

    pub(crate) fn require_ipv6(&mut self, header: Masked<[u8; IPV6_HEADER]>) {
        self.ipv4 = None;
        if let Some(pattern) = &mut self.ipv6 {
            pattern.require(0, header.bytes());
        }
    }

    /// Takes the source port and then the destination port.
    pub(crate) fn require_udp(&mut self, ports: Masked<[u8; 4]>) {
        if let Some(pattern) = &mut self.ipv4 {
            pattern.require(IPV4_HEADER, ports.bytes());
        }
        if let Some(pattern) = &mut self.ipv6 {
            pattern.require(IPV6_HEADER, ports.bytes());
        }
    }

    /// Whether packets with these IP and UDP headers match, as far as those can tell.
    #[inline]
    pub fn matches(&self, direction: Direction, ip_udp: &IpUdpHeaders) -> bool {
        let headers = ip_udp.as_bytes();
        direction == self.direction
            && match ip_udp.is_ipv6() {
                false => self.ipv4.as_ref().is_some_and(|ip| ip.matches(headers)),
                true => self.ipv6.as_ref().is_some_and(|ip| ip.matches(headers)),
            }
    }

    /// Whether [`Filter::matches_link`] has a say as well.
    #[inline]
    pub fn looks_at_link(&self) -> bool {
        self.ethernet.is_some()
    }

    /// Whether the Ethernet header matches. `None` if that depends on a destination which is not
    /// known yet.
    pub fn matches_link(&self, link: &LinkHeader, is_ipv6: bool) -> Option<bool> {
        let Some(pattern) = &self.ethernet else {
            return Some(true);
        };
        let destination = match link.destination {
            None if pattern.mask.as_bytes().starts_with(&[0; 6]) => [0; 6],
            destination => destination?,
        };
        let ether_type = match is_ipv6 {
            false => ETHER_TYPE_IPV4,
            true => ETHER_TYPE_IPV6,
        };
        let ([a, b], [c, d]) = (ether_type.to_be_bytes(), link.vlan.to_be_bytes());
        Some(pattern.matches([destination, link.source, [a, b, c, d, 0, 0]].as_flattened()))
    }
}

/// An amount of traffic. Both numbers wrap.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    /// Packets.
    pub packets: u64,
    /// Their bytes, from the IP header to the ICRC.
    pub bytes: u64,
}

impl Traffic {
    /// Adds more to it.
    #[inline]
    pub fn add(&mut self, more: Self) {
        self.packets = self.packets.wrapping_add(more.packets);
        self.bytes = self.bytes.wrapping_add(more.bytes);
    }
}
