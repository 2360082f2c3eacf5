// SPDX-License-Identifier: GPL-2.0

//! The macro that turns the list of reasons into types.

/// Takes groups of `NUMBER "name" Variant { fields } "text" "advice";`. The text names the fields as
/// `format!` does.
macro_rules! reasons {
    ($($group:ident $title:literal {
        $($code:literal $name:literal $variant:ident $({ $($field:ident: $type:ty),* })?
            $text:literal $advice:literal;)*
    })*) => {
        /// What kind of thing has gone wrong.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Group {
            $(#[doc = $title] $group,)*
        }

        impl Group {
            /// Returns its heading in the table of reasons.
            pub const fn title(self) -> &'static str {
                match self {
                    $(Self::$group => $title,)*
                }
            }
        }

        /// A cause. Its number and its name never change.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Reason {
            $($(#[doc = $advice] $variant = $code,)*)*
        }

        impl Reason {
            /// All of them, by number.
            pub const ALL: &[Self] = &[$($(Self::$variant,)*)*];

            /// Returns the number that `vendor_err` has. It is never 0.
            #[inline]
            pub const fn code(self) -> u32 {
                self as u32
            }

            /// Returns the name that `rrdma events` shows.
            pub const fn name(self) -> &'static str {
                match self {
                    $($(Self::$variant => $name,)*)*
                }
            }

            /// Returns its group.
            pub const fn group(self) -> Group {
                match self {
                    $($(Self::$variant)|* => Group::$group,)*
                }
            }

            /// Returns its text, with the names of its values in braces.
            pub const fn template(self) -> &'static str {
                match self {
                    $($(Self::$variant => $text,)*)*
                }
            }

            /// Returns what to do about it.
            pub const fn advice(self) -> &'static str {
                match self {
                    $($(Self::$variant => $advice,)*)*
                }
            }
        }

        /// A [`Reason`] with its values. It displays as a sentence.
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum Why {
            /// A reason of [`Group::Request`], with the work request that it has failed.
            OfRequest(Reason, $crate::Request),
            $($($variant $({ $($field: $type),* })?,)*)*
        }

        impl Why {
            /// Returns it without its values.
            pub const fn reason(&self) -> Reason {
                match self {
                    Self::OfRequest(reason, _) => *reason,
                    $($(Self::$variant { .. } => Reason::$variant,)*)*
                }
            }

            /// Forgets the keys, addresses and work request IDs in it.
            pub fn hide_secrets(&mut self) {
                use $crate::values::Value;

                match self {
                    Self::OfRequest(_, request) => request.hide(),
                    $($(Self::$variant $({ $($field),* })? => { $($($field.hide();)*)? })*)*
                }
            }
        }

        impl ::core::fmt::Display for Why {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                match self {
                    Self::OfRequest(reason, request) => {
                        write!(f, "{request}: {}", reason.template())
                    }
                    $($(Self::$variant $({ $($field),* })? => write!(f, $text),)*)*
                }
            }
        }
    };
}

pub(crate) use reasons;
