//! An event's fields as NVTX's extended payloads, one for each field.

use std::ptr;

use super::attributes::ExtendedPayload;
use super::schemas;
use super::tool::DomainHandle;
use crate::enabled::backend::BackendEvent;
use crate::enabled::backend::support::field_text::push_field;
use crate::enabled::backend::support::text_buffer::{TextBuffer, push_without_nul};
use crate::enabled::sys::report;
use annotate_trace::model::{FieldValue, Number};

/// The `tracing` layer's 32 fields, and the plain payload. More go as one text.
const MAX_PAYLOADS: usize = 33;

/// nsys drops an event, without a word, if one of its payloads would begin beyond this. It stores
/// a count, a header for each payload, and then the payloads, aligned to at most 8 bytes.
const LAST_NSYS_OFFSET: usize = u16::MAX as usize;
const NSYS_COUNT_BYTES: usize = 8;
const NSYS_HEADER_BYTES: usize = 24;

/// One field, ready but for the address of its text, which moves as the buffer grows.
#[derive(Clone, Copy, Default)]
struct Encoded {
    schema: u64,
    size: usize,
    number: u64,
    /// Where a text begins in the buffer.
    text_offset: Option<usize>,
}

/// Lends the payloads. If the fields cannot go one by one, they all go as one text.
pub(super) fn with_payloads(
    domain: DomainHandle,
    event: &BackendEvent<'_>,
    call: &dyn Fn(&[ExtendedPayload]) -> Option<u64>,
) -> Option<u64> {
    let texts = &mut TextBuffer::borrow();
    let mut encoded = [Encoded::default(); MAX_PAYLOADS];
    let count = encode(domain, event, &mut encoded, texts).unwrap_or_else(|| {
        encoded[0] = encode_as_one_text(event, texts);
        1
    });
    let mut payloads = [ExtendedPayload::NONE; MAX_PAYLOADS];
    for (payload, field) in payloads.iter_mut().zip(&encoded[..count]) {
        *payload = ExtendedPayload {
            schema: field.schema,
            size: field.size,
            data: match field.text_offset {
                Some(offset) => texts[offset..].as_ptr().cast(),
                None => ptr::from_ref(&field.number).cast(),
            },
        };
    }
    call(&payloads[..count])
}

/// The plain payload comes along, since NVTX has one place for either kind.
fn values<'a>(event: &BackendEvent<'a>) -> impl Iterator<Item = (&'a str, FieldValue<'a>)> {
    let payload = event.payload.map(FieldValue::Number);
    let payload = payload.map(|payload| ("payload", payload));
    payload.into_iter().chain(event.details.fields.iter())
}

/// Returns how many of `encoded` it has filled.
fn encode(
    domain: DomainHandle,
    event: &BackendEvent<'_>,
    encoded: &mut [Encoded],
    texts: &mut String,
) -> Option<usize> {
    static TOO_LONG: report::Once = report::Once::new();

    let (mut count, mut nsys_offset) = (0, NSYS_COUNT_BYTES);
    for (name, value) in values(event) {
        nsys_offset += NSYS_HEADER_BYTES;
        if nsys_offset > LAST_NSYS_OFFSET {
            TOO_LONG.warn(format_args!(
                "nvtx: an event's fields take more than 64 KiB: such an event gives them as one text"
            ));
            return None;
        }
        let field = encoded.get_mut(count)?;
        field.schema = schemas::id_of(event.label.domain, domain, name, value)?;
        field.size = size_of::<u64>();
        match value {
            FieldValue::Number(Number::Unsigned(value)) => field.number = value,
            FieldValue::Number(Number::Signed(value)) => field.number = value.cast_unsigned(),
            FieldValue::Number(Number::Float(value)) => field.number = value.to_bits(),
            FieldValue::Bool(value) => field.number = value.into(),
            FieldValue::Text(text) => {
                let offset = texts.len();
                push_without_nul(texts, text);
                texts.push('\0');
                (field.text_offset, field.size) = (Some(offset), texts.len() - offset);
            }
        }
        nsys_offset += field.size.next_multiple_of(8);
        count += 1;
    }
    Some(count)
}

fn encode_as_one_text(event: &BackendEvent<'_>, texts: &mut String) -> Encoded {
    texts.clear();
    for (name, value) in values(event) {
        push_field(texts, name, value);
    }
    texts.push('\0');
    let first_space = " ".len();
    Encoded {
        schema: schemas::TEXT,
        size: texts.len() - first_space,
        number: 0,
        text_offset: Some(first_space),
    }
}
