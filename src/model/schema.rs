//! Describes, for OpenAPI, the values that are spelled as text.

use super::{MaxErrors, Phase, Rate, Size, Span, Timestamp};
use utoipa::openapi::schema::{KnownFormat, ObjectBuilder, Schema, SchemaFormat, SchemaType, Type};
use utoipa::{PartialSchema, ToSchema, openapi::RefOr};

macro_rules! described {
    ($($type:ty => $schema:expr;)*) => {$(
        impl ToSchema for $type {}

        impl PartialSchema for $type {
            fn schema() -> RefOr<Schema> {
                $schema.into()
            }
        }
    )*};
}

described! {
    Phase => text("A phase of IVOA UWS.", "QUEUED").enum_values(Some(Phase::ALL.map(Phase::as_str)));
    Timestamp => text("An instant. One without an offset is in UTC.", "2027-03-01T09:00:00.000Z")
        .format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime)));
    Span => text("A length of time. A number is seconds.", "1h30m").schema_type(text_or_number());
    MaxErrors => text("A count, a percentage or `none`.", "5%").schema_type(text_or_number());
    Rate => text("A number of starts in a period.", "100/min");
    Size => text("A number of bytes.", "10MB");
}

fn text(description: &str, example: &str) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String).description(Some(description)).examples([example])
}

fn text_or_number() -> SchemaType {
    [Type::String, Type::Number].into_iter().collect()
}
