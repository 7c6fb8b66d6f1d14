//! The named values that a range or a mark carries.

use std::ops::Deref;

/// The longest name of a field, in bytes.
pub const MAX_NAME_BYTES: usize = u8::MAX as usize;

/// The longest text that a field can hold, in bytes.
pub const MAX_TEXT_BYTES: usize = u16::MAX as usize;

const UNSIGNED: u8 = 0;
const SIGNED: u8 = 1;
const FLOAT: u8 = 2;
const BOOL: u8 = 3;
const TEXT: u8 = 4;

/// A payload, a counter's sample, or a field's value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// An unsigned integer, or a `bool` that is no field.
    Unsigned(u64),
    /// A signed integer.
    Signed(i64),
    /// A float.
    Float(f64),
}

/// What one field holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FieldValue<'a> {
    /// An integer or a float.
    Number(Number),
    /// `true` or `false`.
    Bool(bool),
    /// The user's text.
    Text(&'a str),
}

/// A list of fields. It is one run of bytes, so that a list can be filled again with no allocation,
/// and copied into a record as it is.
///
/// Each field is the length of its name, the name, its type, and then 8 bytes of a number, or 2
/// bytes of a length and that much text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FieldsIn<Bytes>(pub(crate) Bytes);

/// A list of fields on the heap.
pub type Fields = FieldsIn<Vec<u8>>;

/// Where a list keeps its bytes. A program's own events need memory that is not its allocator's.
pub trait FieldBytes: Deref<Target = [u8]> {
    /// No bytes, and no memory.
    const EMPTY: Self;

    /// Adds all of the pieces, or none.
    fn append<const N: usize>(&mut self, pieces: [&[u8]; N]);

    /// Removes every byte, and keeps the memory.
    fn clear(&mut self);
}

impl FieldBytes for Vec<u8> {
    const EMPTY: Self = Self::new();

    #[inline]
    fn append<const N: usize>(&mut self, pieces: [&[u8]; N]) {
        for piece in pieces {
            self.extend_from_slice(piece);
        }
    }

    #[inline]
    fn clear(&mut self) {
        self.truncate(0);
    }
}

impl Fields {
    /// For storing the list.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// From what [`bytes`](Self::bytes) gave.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    /// Adds the fields of which those are the [`bytes`](Self::bytes).
    #[inline]
    pub fn extend_from_bytes(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// The last value of that name. It is quicker than a search of [`iter`](Self::iter), which checks every text.
    #[inline]
    pub fn get(&self, name: &str) -> Option<FieldValue<'_>> {
        let (mut rest, mut found) = (&self.0[..], None);
        while let Some([length]) = take_array(&mut rest) {
            let is_it = rest.split_off(..length.into())? == name.as_bytes();
            found = is_it.then_some(rest).or(found);
            let length = match take_array(&mut rest)? {
                [TEXT] => u16::from_le_bytes(take_array(&mut rest)?).into(),
                _ => size_of::<u64>(),
            };
            rest.split_off(..length)?;
        }
        take_value(&mut found?)
    }
}

/// Whether a format uses the name for something of its own, so that no field may have it.
pub fn is_reserved(name: &str) -> bool {
    matches!(name, "payload" | "category" | "source" | "unfinished")
        || name.starts_with("annotate_")
}

impl<Bytes: FieldBytes> FieldsIn<Bytes> {
    /// An empty list.
    pub const fn new() -> Self {
        Self(Bytes::EMPTY)
    }

    /// Whether there is no field.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes every field, and keeps the memory.
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Adds a field, unless it is beyond [`MAX_NAME_BYTES`] or [`MAX_TEXT_BYTES`].
    #[inline(never)]
    pub fn push(&mut self, name: &str, value: FieldValue<'_>) {
        self.push_inline(name, value);
    }

    /// The same, for a caller whose name is a constant.
    #[inline(always)]
    pub fn push_inline(&mut self, name: &str, value: FieldValue<'_>) {
        let Ok(name_length) = u8::try_from(name.len()) else {
            return;
        };
        let (name_length, name) = (&[name_length][..], name.as_bytes());
        let (value_type, bits) = match value {
            FieldValue::Number(Number::Unsigned(value)) => (UNSIGNED, value),
            FieldValue::Number(Number::Signed(value)) => (SIGNED, value.cast_unsigned()),
            FieldValue::Number(Number::Float(value)) => (FLOAT, value.to_bits()),
            FieldValue::Bool(value) => (BOOL, value.into()),
            FieldValue::Text(text) => {
                if let Ok(length) = u16::try_from(text.len()) {
                    let (length, text) = (&length.to_le_bytes(), text.as_bytes());
                    self.0.append([name_length, name, &[TEXT], length, text]);
                }
                return;
            }
        };
        self.0
            .append([name_length, name, &[value_type], &bits.to_le_bytes()]);
    }

    /// Adds the fields of `newer`, each in place of any that has its name.
    pub fn update(&mut self, newer: &FieldsIn<impl FieldBytes>) {
        if !self.is_empty() {
            for (name, value) in std::mem::replace(self, Self::new()).iter() {
                if newer.iter().all(|(other, _)| other != name) {
                    self.push(name, value);
                }
            }
        }
        self.0.append([&newer.0]);
    }

    /// Each name and value, in the order in which they were added.
    pub fn iter(&self) -> impl Iterator<Item = (&str, FieldValue<'_>)> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || take_field(&mut rest))
    }

    /// The text of the first field, if that has this name. It is quick to say no.
    #[inline]
    pub fn first_text(&self, name: &str) -> Option<&str> {
        let (&length, rest) = self.0.split_first()?;
        (usize::from(length) == name.len() && rest.starts_with(name.as_bytes())).then_some(())?;
        match self.iter().next()? {
            (_, FieldValue::Text(text)) => Some(text),
            _ => None,
        }
    }

    /// The first fields, as many as fit in so many bytes.
    pub(crate) fn within(&self, bytes: usize) -> FieldsIn<&[u8]> {
        let (mut rest, mut length) = (&self.0[..bytes.min(self.0.len())], 0);
        let room = rest.len();
        while take_field(&mut rest).is_some() {
            length = room - rest.len();
        }
        FieldsIn(&self.0[..length])
    }
}

fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<(&'a str, FieldValue<'a>)> {
    let [name_length] = take_array(bytes)?;
    let name = take_text(bytes, name_length.into())?;
    Some((name, take_value(bytes)?))
}

#[inline(always)]
fn take_value<'a>(bytes: &mut &'a [u8]) -> Option<FieldValue<'a>> {
    let [value_type] = take_array(bytes)?;
    if value_type == TEXT {
        let length = u16::from_le_bytes(take_array(bytes)?);
        return Some(FieldValue::Text(take_text(bytes, length.into())?));
    }
    let bits = u64::from_le_bytes(take_array(bytes)?);
    let value = match value_type {
        UNSIGNED => FieldValue::Number(Number::Unsigned(bits)),
        SIGNED => FieldValue::Number(Number::Signed(bits.cast_signed())),
        FLOAT => FieldValue::Number(Number::Float(f64::from_bits(bits))),
        BOOL => FieldValue::Bool(bits != 0),
        _ => return None,
    };
    Some(value)
}

#[inline]
fn take_array<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn take_text<'a>(bytes: &mut &'a [u8], length: usize) -> Option<&'a str> {
    str::from_utf8(bytes.split_off(..length)?).ok()
}

#[cfg(test)]
mod tests {
    use super::{FieldValue, Fields, Number};

    fn list(fields: &[(&str, FieldValue<'_>)]) -> Fields {
        let mut list = Fields::new();
        for &(name, value) in fields {
            list.push(name, value);
        }
        list
    }

    #[test]
    fn every_type_reads_back() {
        let fields = [
            ("big", FieldValue::Number(Number::Unsigned(u64::MAX))),
            ("small", FieldValue::Number(Number::Signed(i64::MIN))),
            ("rate", FieldValue::Number(Number::Float(-0.5))),
            ("hit", FieldValue::Bool(true)),
            ("名", FieldValue::Text("a\0\"前")),
            ("empty", FieldValue::Text("")),
        ];
        assert_eq!(Vec::from_iter(list(&fields).iter()), fields);
    }

    #[test]
    fn a_newer_field_replaces_one_of_its_name() {
        let (old, new) = (FieldValue::Text("old"), FieldValue::Bool(true));
        let mut fields = list(&[("a", old), ("b", old)]);
        fields.update(&list(&[("a", new), ("c", new)]));
        assert_eq!(fields, list(&[("b", old), ("a", new), ("c", new)]));
    }
}
