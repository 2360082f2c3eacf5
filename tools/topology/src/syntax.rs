// SPDX-License-Identifier: GPL-2.0

//! What one line says, without regard to the others.

use crate::cursor::{find, Cursor};
use crate::error::{quote, Checked};
use crate::plan::{Kind, MAX_PORTS, MAX_TEXT};
use crate::rate::{Mask, Rate};

pub(crate) enum Line<'a> {
    /// An empty line, a comment, a heading, or a message that was captured with the output.
    Nothing,
    Setting(Setting),
    Node(Header<'a>),
    Port(Port),
}

/// A line such as `vendid=0x2c9`, which applies to what follows.
pub(crate) enum Setting {
    VendorId(u32),
    DeviceId(u16),
    SystemGuid(u64),
    Guid(Kind, u64),
    /// ibsim's `hcaguids+0x100`: a distance from the last GUID that was set with `=`.
    GuidOffset(Kind, u64),
    Rate(Rate),
}

/// `Switch 36 "ID" # "DESCRIPTION" enhanced port 0 lid 1 lmc 0`.
pub(crate) struct Header<'a> {
    pub(crate) kind: Kind,
    pub(crate) ports: u8,
    pub(crate) id: &'a [u8],
    pub(crate) description: Option<&'a [u8]>,
    pub(crate) is_enhanced: bool,
}

/// `[1](GUID) "PEER"[2](GUID) # lid 2 lmc 0 "DESCRIPTION" lid 1 4xQDR`.
pub(crate) struct Port {
    pub(crate) near: End,
    pub(crate) peer: Vec<u8>,
    pub(crate) far: End,
    pub(crate) rate: Rate,
}

#[derive(Clone, Copy)]
pub(crate) struct End {
    pub(crate) port: u8,
    pub(crate) guid: Option<u64>,
}

/// The starts of lines that say nothing: the headings of `ibnetdiscover -g`, its progress with `-s`,
/// its warnings, and ibsim's switch for debugging.
const IGNORED: [&str; 8] = [
    "Chassis",
    "Non-Chassis",
    "Hostname:",
    "DR path",
    "ibwarn:",
    "src/",
    "libibnetdisc/",
    "pdebug",
];

pub(crate) fn parse(text: &[u8]) -> Checked<Line<'_>> {
    let start = Cursor::new(text);
    if start.is_at_end() {
        return Ok(Line::Nothing);
    }
    statement(start).or_else(|cause| is_noise(start).then_some(Line::Nothing).ok_or(cause))
}

fn is_noise(mut line: Cursor<'_>) -> bool {
    let text = line.rest();
    let is_prompt = text.contains(&b'@') && matches!(text.last(), Some(b'#' | b'$' | b'>'));
    let is_shell = is_prompt || find(text, "ibnetdiscover").is_some();
    let is_warning = find(text, "; umad (DR path").is_some();
    IGNORED.iter().any(|start| line.accept(start))
        || is_warning
        || (is_shell && !text.contains(&b'"'))
}

fn statement(start: Cursor<'_>) -> Checked<Line<'_>> {
    if start.rest().starts_with(b"[") {
        return port(start).map(Line::Port);
    }
    let mut line = start;
    let keyword = line.letters().to_ascii_lowercase();
    let unsupported = |what, remedy| Err(format!("ibsim's {what} not supported; {remedy}"));
    let setting = match &*keyword {
        b"switch" => return header(Kind::Switch, line),
        b"ca" | b"hca" => return header(Kind::Adapter, line),
        b"rt" | b"router" => return header(Kind::Router, line),
        b"vendid" => Setting::VendorId(assigned(&mut line, "a vendor ID", 24)? as u32),
        b"devid" => Setting::DeviceId(assigned(&mut line, "a device ID", 16)? as u16),
        b"sysimgguid" => Setting::SystemGuid(assigned(&mut line, "a GUID", 64)?),
        b"switchguid" | b"switchguids" => node_guid(Kind::Switch, &mut line)?,
        b"caguid" | b"caguids" | b"hcaguid" | b"hcaguids" => node_guid(Kind::Adapter, &mut line)?,
        b"rtguid" | b"rtguids" => node_guid(Kind::Router, &mut line)?,
        b"width" | b"speed" | b"extspeed" => return masks(start).map(rate_setting),
        b"include" => return unsupported("`include` is", "put that file's text in its place"),
        b"module" => return unsupported("`module` is", "give each node an ID of its own"),
        b"do" => {
            let remedy = "remove the line, and see `rrdma fabric link` and `rrdma fabric counter`";
            return unsupported("`do` is", remedy);
        }
        b"sw" => return Err(LIST.into()),
        b"" if line.accept("@") => {
            return unsupported("aliases are", "name the peer by its ID and port")
        }
        _ => return Err(start.expected("a node (Switch, Ca, Hca or Rt), a [port] or a setting")),
    };
    line.expect_end().map(|()| Line::Setting(setting))
}

const LIST: &str = "this looks like a list from `ibnetdiscover -l` or `-p`; run it without those";

fn rate_setting(rate: Rate) -> Line<'static> {
    Line::Setting(Setting::Rate(rate))
}

/// Takes `=` and a number of at most so many bits.
fn assigned(line: &mut Cursor<'_>, what: &str, bits: u32) -> Checked<u64> {
    line.expect("=")?;
    let value = line.number(10, what)?;
    if u64::BITS - value.leading_zeros() > bits {
        return Err(format!("{what} has {bits} bits, but this is {value:#x}"));
    }
    Ok(value)
}

fn node_guid(kind: Kind, line: &mut Cursor<'_>) -> Checked<Setting> {
    if line.accept("+") {
        return Ok(Setting::GuidOffset(kind, line.number(10, "a number")?));
    }
    let guid = assigned(line, "a GUID", 64)?;
    // This is the GUID of a switch's port 0, which is always the node's here.
    port_guid(line)?;
    Ok(Setting::Guid(kind, guid))
}

fn port_guid(line: &mut Cursor<'_>) -> Checked<Option<u64>> {
    if !line.accept("(") {
        return Ok(None);
    }
    let guid = line.number(16, "a port's GUID")?;
    line.expect(")").map(|()| Some(guid))
}

fn header(kind: Kind, mut line: Cursor<'_>) -> Checked<Line<'_>> {
    // `-l` prints `Ca : GUID ports 2`, and `-p` prints `CA LID PORT GUID`.
    let mut list = line;
    let mut is_number = || list.number(10, "").is_ok();
    if line.rest().starts_with(b":") || (is_number() && is_number() && is_number()) {
        return Err(LIST.into());
    }
    let ports = port_number(&mut line, "the number of ports")?;
    let id = line.quoted("the node's ID")?;
    if id.is_empty() {
        return Err("the node's ID is empty".into());
    }
    check_length("ID", id)?;
    line.expect_end()?;
    line.accept("#");
    let (description, rest) = description(line.rest())?;
    Ok(Line::Node(Header {
        kind,
        ports,
        id,
        description,
        is_enhanced: kind == Kind::Switch && has_words(rest, &["enhanced", "port", "0"]),
    }))
}

fn check_length(what: &str, text: &[u8]) -> Checked<()> {
    if text.len() > MAX_TEXT {
        let (len, text) = (text.len(), quote(text));
        return Err(format!(
            "the {what} {text} has {len} bytes, and the most is {MAX_TEXT}"
        ));
    }
    Ok(())
}

/// Splits a node's comment into its description and the rest.
fn description(comment: &[u8]) -> Checked<(Option<&[u8]>, &[u8])> {
    // ibnetdiscover does not escape the quotes in a description, so the last one ends it.
    if let Some(text) = comment.strip_prefix(b"\"") {
        let len = text.iter().rposition(|&byte| byte == b'"');
        let (text, rest) = text.split_at(len.ok_or("the description has no closing quote")?);
        return check_length("description", text).map(|()| (Some(text), rest));
    }

    // Its first versions printed no quotes. A comment that is too long for a description is prose.
    let spaced = [b" ", comment].concat();
    let ends = [" enhanced port ", " base port ", " lid ", " lmc "];
    let len = ends.iter().filter_map(|end| find(&spaced, end)).min();
    let (text, rest) = comment.split_at(len.unwrap_or(comment.len()));
    let text = Some(text.trim_ascii()).filter(|text| (1..=MAX_TEXT).contains(&text.len()));
    Ok((text, rest))
}

fn has_words(text: &[u8], words: &[&str]) -> bool {
    let mut text = Cursor::new(text);
    while !text.rest().is_empty() {
        let mut here = text;
        if words.iter().all(|word| here.accept(word)) {
            return true;
        }
        text.word();
    }
    false
}

fn port_number(line: &mut Cursor<'_>, what: &str) -> Checked<u8> {
    let number = line.number(10, what)?;
    let port = u8::try_from(number).ok();
    port.filter(|port| (1..=MAX_PORTS).contains(port))
        .ok_or_else(|| format!("{what} is {number}, but must be from 1 to {MAX_PORTS}"))
}

fn port(mut line: Cursor<'_>) -> Checked<Port> {
    let near = end(&mut line)?;
    let peer = line.quoted("the peer's ID")?;
    check_length("ID", peer)?;
    let far = match line.rest() {
        [b'[', ..] => end(&mut line)?,
        // ibsim allows this.
        _ => End {
            port: 1,
            guid: port_guid(&mut line)?,
        },
    };
    let comment = line.rest().splitn(2, |&byte| byte == b'#').nth(1);
    Ok(Port {
        near,
        peer: peer.into(),
        far,
        rate: masks(line)?.or(rate_in_comment(comment.unwrap_or_default())?),
    })
}

/// Takes `[PORT]`, the number on a chassis's panel as in `[ext 6]`, and `(GUID)`.
fn end(line: &mut Cursor<'_>) -> Checked<End> {
    line.expect("[")?;
    let port = port_number(line, "the port's number")?;
    line.expect("]")?;
    if line.accept("[") {
        line.expect("ext")?;
        line.number(10, "the external port's number")?;
        line.expect("]")?;
    }
    let guid = port_guid(line)?;
    Ok(End { port, guid })
}

/// Reads settings such as `w=2 s=4`, up to a comment.
fn masks(mut line: Cursor<'_>) -> Checked<Rate> {
    let mut rate = Rate::default();
    while !line.is_at_end() {
        let start = line;
        let name = line.word();
        if let Some(mask) = Mask::named(name) {
            rate.set(mask, assigned(&mut line, "a number", 64)?)?;
        } else if let Some(named) = Rate::from_word(name)? {
            rate = rate.or(named);
        } else if name.eq_ignore_ascii_case(b"v") {
            // The port's VLCap, which is not ours to choose.
            assigned(&mut line, "a number", 64)?;
        } else {
            return Err(start.expected("w=, s=, e=, `#` or the end of the line"));
        }
    }
    Ok(rate)
}

/// Looks behind the peer's description for a word such as `4xEDR`, or else for masks.
fn rate_in_comment(comment: &[u8]) -> Checked<Rate> {
    let tail = comment.rsplit(|&byte| byte == b'"').next();
    let mut tail = Cursor::new(tail.unwrap_or_default());
    let (mut named, mut masked) = (None, Rate::default());
    while !tail.rest().is_empty() {
        let word = tail.word();
        match Mask::named(word) {
            // `ibnetdiscover --full` adds masks that say less than the word: EDR has `s=4`.
            Some(mask) if named.is_none() && tail.accept("=") => {
                if let Ok(bits) = tail.number(10, "") {
                    masked.set(mask, bits)?;
                }
            }
            _ => named = Rate::from_word(word)?.or(named),
        }
    }
    Ok(named.unwrap_or(masked))
}
