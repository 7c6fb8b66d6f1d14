//! One `--where`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use annotate_trace::model::{FieldValue, Number};

use crate::source::numbers::compare;
use crate::source::numbers::parse_number;

/// Each sign, and the orders of a value against the wanted one for which it holds. Longer signs come first.
const SIGNS: [(&str, &[Ordering]); 7] = [
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    ("=", &[Equal]),
    (">", &[Greater]),
    ("<", &[Less]),
];

#[derive(Clone, Debug)]
pub(super) struct Condition {
    /// As it was typed.
    pub(super) whole: String,
    pub(super) field: String,
    orders: &'static [Ordering],
    pub(super) text: String,
    /// The text as a number, unless that was in quotes.
    pub(super) number: Option<Number>,
    /// Whether the text had a final `*`.
    is_prefix: bool,
}

impl Condition {
    pub(super) fn parse(whole: &str) -> Result<Self, String> {
        const EXPECTED: &str = "expected FIELD, one of = != < <= > >=, and a value, such as 'tokens>512', in quotes for the shell";
        let (field, rest) = whole.split_at(whole.find(['=', '!', '<', '>']).ok_or(EXPECTED)?);
        let (sign, orders) = SIGNS
            .into_iter()
            .find(|it| rest.starts_with(it.0))
            .ok_or(EXPECTED)?;
        let (field, value) = (field.trim(), rest[sign.len()..].trim());
        if field.is_empty() || value.is_empty() || value.starts_with(['=', '<', '>']) {
            return Err(EXPECTED.to_owned());
        }
        let quoted = ['"', '\'']
            .into_iter()
            .find_map(|it| value.strip_prefix(it)?.strip_suffix(it));
        let prefix = value.strip_suffix('*').filter(|_| quoted.is_none());
        let number = parse_number(value)
            .ok()
            .filter(|&it| compare(it, it).is_some());
        let condition = Self {
            whole: whole.trim().to_owned(),
            field: field.to_owned(),
            orders,
            text: quoted.or(prefix).unwrap_or(value).to_owned(),
            number,
            is_prefix: prefix.is_some(),
        };
        match condition.is_order() && number.is_none() {
            true => Err(format!(
                "{sign} compares plain numbers, and {value} is none; for a range's length, see --min-duration"
            )),
            false => Ok(condition),
        }
    }

    /// Whether it asks which of two numbers is larger.
    pub(super) fn is_order(&self) -> bool {
        self.orders.contains(&Less) != self.orders.contains(&Greater)
    }

    /// Such a condition holds for everything if its text is misspelt.
    pub(super) fn excludes_text(&self) -> bool {
        self.orders == [Less, Greater] && self.number.is_none()
    }

    pub(super) fn is_equality(&self) -> bool {
        self.orders == [Equal]
    }

    /// A text that spells a number counts as that, since `%id` and JSON both make text of numbers.
    pub(super) fn holds(&self, value: FieldValue<'_>) -> bool {
        let is_text =
            |text: &str| text == self.text || (self.is_prefix && text.starts_with(&self.text));
        let order = match value {
            FieldValue::Number(own) => self.number.and_then(|wanted| compare(own, wanted)),
            FieldValue::Bool(own) => self
                .text
                .eq_ignore_ascii_case(if own { "true" } else { "false" })
                .then_some(Equal),
            FieldValue::Text(own) if self.is_order() => compare_text(own, self.number),
            FieldValue::Text(own) => is_text(own).then_some(Equal),
        };
        order.map_or(self.orders == [Less, Greater], |it| {
            self.orders.contains(&it)
        })
    }
}

fn compare_text(own: &str, wanted: Option<Number>) -> Option<Ordering> {
    compare(parse_number(own).ok()?, wanted?)
}

#[cfg(test)]
mod tests {
    use annotate_trace::model::FieldValue::{Bool, Number as Num, Text};
    use annotate_trace::model::Number::{Float, Signed, Unsigned};

    use super::Condition;

    #[test]
    fn a_condition_is_read_as_people_type_it() {
        for (text, value, expected) in [
            (" tenant = acme ", Text("acme"), true),
            ("tenant==\"acme\"", Text("acme"), true),
            ("tenant=ac*", Text("acme"), true),
            ("tenant='ac*'", Text("acme"), false),
            ("query=a=b", Text("a=b"), true),
            ("tenant!=acme", Num(Unsigned(3)), true),
            ("status=200", Text("200"), true),
            ("zip=01234", Text("1234"), false),
            ("status=200", Num(Float(200.0)), true),
            ("tokens>1e3", Num(Unsigned(1001)), true),
            ("tokens>512", Text("1000"), true),
            ("tokens<=-1", Num(Signed(-1)), true),
            (
                "id=9007199254740993",
                Num(Unsigned(9_007_199_254_740_992)),
                false,
            ),
            ("loss<1", Num(Float(f64::NAN)), false),
            ("hit=True", Bool(true), true),
        ] {
            assert_eq!(
                Condition::parse(text).unwrap().holds(value),
                expected,
                "{text}"
            );
        }
        for text in [
            "tenant",
            "=acme",
            "tenant=",
            "a=>1",
            "a<>1",
            "a!1",
            "tenant>acme",
            "a>1k",
            "a>nan",
        ] {
            assert!(Condition::parse(text).is_err(), "{text}");
        }
    }
}
