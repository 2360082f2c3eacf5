// SPDX-License-Identifier: GPL-2.0

//! Turning the bytes of a MAD into named values. Any bytes will do: the kernel shows a received
//! MAD before it has checked anything.

mod cm;
mod field;
mod pma;
mod reject;
mod rmpp;
mod sa;
mod smp;

use rrdma_wire::mad::{Class, Header, Method, Oui, RmppHeader, Status, BASE_VERSION, MAD_LEN};

use crate::value::{name_of, Fields, Names, Value};
pub use field::gid;

#[derive(Default)]
pub struct Decoded {
    pub common: Option<Common>,
    /// The RMPP header, if it is active.
    pub rmpp: Option<Fields>,
    /// The class's header and the attribute.
    pub fields: Fields,
    /// The first thing found wrong.
    pub malformed: Option<&'static str>,
}

/// The common header, with names.
pub struct Common {
    pub header: Header,
    pub class: Value,
    pub method: Value,
    pub attribute: Value,
    pub status: Value,
}

impl Decoded {
    fn push(&mut self, name: &'static str, value: Value) {
        self.fields.push((name.into(), value));
    }

    fn check(&mut self, sound: bool, problem: &'static str) {
        if !sound {
            self.malformed.get_or_insert(problem);
        }
    }
}

/// `smi` is whether the MAD crossed QP0.
pub fn decode(mad: &[u8], smi: bool) -> Decoded {
    let mut out = Decoded::default();
    out.check(mad.len() == MAD_LEN, "truncated");
    let Ok(header) = Header::parse(mad) else {
        return out;
    };
    out.common = Some(Common::new(header));
    out.check(header.base_version == BASE_VERSION, "unknown base version");
    if header.base_version != BASE_VERSION {
        return out;
    }
    out.check(header.class.is_smi() == smi, "class on the wrong QP");

    let rmpp = RmppHeader::if_active(mad);
    if let Some(rmpp) = &rmpp {
        rmpp::decode(rmpp, header.class, &mut out);
    }
    match header.class {
        class if class.is_smi() => smp::decode(mad, &mut out),
        Class::SUBNET_ADMIN => sa::decode(mad, &header, rmpp.as_ref(), &mut out),
        Class::PERFORMANCE => pma::decode(mad, &header, &mut out),
        Class::COMMUNICATION if header.method == Method::SEND => {
            cm::decode(mad, header.attr_id, &mut out);
        }
        class if class.has_oui() => {
            if let Ok(Oui([a, b, c])) = Oui::parse(mad) {
                out.push(
                    "oui",
                    Value::Hex(u32::from_be_bytes([0, a, b, c]).into(), 24),
                );
            }
        }
        _ => {}
    }
    out
}

/// Returns the status without a directed route's direction bit.
pub fn status(header: &Header) -> Status {
    match header.class {
        Class::SUBNET_DIRECTED => Status(header.status.0 & !Status::RETURNING.0),
        _ => header.status,
    }
}

/// Returns whether the attribute means anything. In a Get or a refusal it is only room.
fn carries_attribute(header: &Header) -> bool {
    header.method != Method::GET && status(header) == Status::OK
}

impl Common {
    pub fn new(header: Header) -> Self {
        let status = status(&header).0.into();
        let status_name = match header.class {
            Class::SUBNET_ADMIN => name_of(STATUSES, status).or(name_of(sa::STATUSES, status)),
            _ => name_of(STATUSES, status),
        };
        let attr_id = header.attr_id.into();
        let attributes = match header.class {
            class if class.is_smi() => smp::ATTRIBUTES,
            Class::SUBNET_ADMIN => sa::ATTRIBUTES,
            Class::PERFORMANCE => pma::ATTRIBUTES,
            Class::COMMUNICATION => cm::ATTRIBUTES,
            _ => &[],
        };
        let attribute = name_of(attributes, attr_id).or(name_of(COMMON_ATTRIBUTES, attr_id));
        Self {
            header,
            class: Value::Code(header.class.0.into(), 8, class_name(header.class)),
            method: Value::Code(
                header.method.0.into(),
                8,
                method_name(header.class, header.method),
            ),
            attribute: Value::Code(attr_id, 16, attribute),
            status: Value::Code(status, 16, status_name),
        }
    }

    /// Returns whether the status says anything. In a request it is normally unused.
    pub fn has_status(&self) -> bool {
        self.header.is_response() || status(&self.header) != Status::OK
    }
}

pub fn class_names() -> Vec<&'static str> {
    (0..=u8::MAX).map(Class).filter_map(class_name).collect()
}

pub fn method_names() -> Vec<&'static str> {
    let name = |method| method_name(Class::SUBNET_ADMIN, Method(method));
    (0..=u8::MAX).filter_map(name).collect()
}

pub fn attribute_names() -> Vec<&'static str> {
    names_in(&[
        COMMON_ATTRIBUTES,
        smp::ATTRIBUTES,
        sa::ATTRIBUTES,
        pma::ATTRIBUTES,
        cm::ATTRIBUTES,
    ])
}

pub fn status_names() -> Vec<&'static str> {
    names_in(&[STATUSES, sa::STATUSES])
}

fn names_in(tables: &[Names]) -> Vec<&'static str> {
    tables.concat().into_iter().map(|(_, name)| name).collect()
}

fn class_name(class: Class) -> Option<&'static str> {
    Some(match class {
        Class::SUBNET_LID_ROUTED => "SMP",
        Class::SUBNET_DIRECTED => "SMP-DR",
        Class::SUBNET_ADMIN => "SA",
        Class::PERFORMANCE => "PMA",
        Class::BASEBOARD => "BM",
        Class::DEVICE_MANAGEMENT => "DevMgt",
        Class::COMMUNICATION => "CM",
        Class::SNMP => "SNMP",
        Class::DEVICE_ADMIN => "DevAdm",
        Class::BOOT_INFORMATION => "BIS",
        Class::CONGESTION => "CC",
        _ => return None,
    })
}

fn method_name(class: Class, method: Method) -> Option<&'static str> {
    Some(match method {
        Method::GET => "Get",
        Method::SET => "Set",
        Method::SEND => "Send",
        Method::TRAP => "Trap",
        Method::REPORT => "Report",
        Method::TRAP_REPRESS => "TrapRepress",
        Method::GET_RESP => "GetResp",
        Method::REPORT_RESP => "ReportResp",
        // Each class gives the rest its own meaning.
        _ if class != Class::SUBNET_ADMIN => return None,
        Method::GET_TABLE => "GetTable",
        Method::GET_TRACE_TABLE => "GetTraceTable",
        Method::GET_MULTI => "GetMulti",
        Method::DELETE => "Delete",
        Method::GET_TABLE_RESP => "GetTableResp",
        Method::GET_MULTI_RESP => "GetMultiResp",
        Method::DELETE_RESP => "DeleteResp",
        _ => return None,
    })
}

const COMMON_ATTRIBUTES: Names = &[(1, "ClassPortInfo"), (2, "Notice"), (3, "InformInfo")];

const STATUSES: Names = &[
    (Status::OK.0 as u64, "ok"),
    (Status::BUSY.0 as u64, "busy"),
    (Status::REDIRECT.0 as u64, "redirect"),
    (Status::BAD_VERSION.0 as u64, "bad-version"),
    (Status::UNSUPPORTED_METHOD.0 as u64, "unsupported-method"),
    (
        Status::UNSUPPORTED_ATTRIBUTE.0 as u64,
        "unsupported-attribute",
    ),
    (Status::INVALID_VALUE.0 as u64, "invalid-value"),
];
