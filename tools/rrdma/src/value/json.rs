// SPDX-License-Identifier: GPL-2.0

//! Values as JSON.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::ser::PrettyFormatter;

use super::Value;

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_none(),
            Self::Bool(on) => on.serialize(out),
            Self::Hex(_, 33..) => out.collect_str(self),
            Self::Number(number) | Self::Hex(number, _) | Self::Code(number, ..) => {
                number.serialize(out)
            }
            Self::Word(word) => word.serialize(out),
            Self::Text(bytes) => String::from_utf8_lossy(bytes).serialize(out),
            Self::List(items) => items.serialize(out),
            Self::Object(fields) => {
                let mut map = out.serialize_map(None)?;
                for (key, value) in fields {
                    map.serialize_entry(key, value)?;
                    if let Self::Code(_, _, name) = value {
                        map.serialize_entry(&format_args!("{key}_name"), name)?;
                    }
                }
                map.end()
            }
        }
    }
}

impl Value {
    /// Returns the value as JSON, and a newline. It is all ASCII, and so as safe for a terminal as
    /// the readable form.
    pub fn json_line(&self, pretty: bool) -> String {
        let mut json = Vec::new();
        let written = if pretty {
            let indent = PrettyFormatter::with_indent(b"    ");
            self.serialize(&mut serde_json::Serializer::with_formatter(
                &mut json, indent,
            ))
        } else {
            serde_json::to_writer(&mut json, self)
        };
        written.expect("keys are strings, and a vector takes any write");

        // serde_json has no option to escape these, which occur only within strings.
        let mut line = String::with_capacity(json.len() + 1);
        for unit in String::from_utf8_lossy(&json).encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte @ ..=b'~') => line.push(byte.into()),
                _ => line += &format!("\\u{unit:04x}"),
            }
        }
        line + "\n"
    }
}
