//! What `layer().fields()` adds.

use annotate_tests::trace::{Number, Slice, Value};

use crate::timeline::recorded;

/// The user's fields, as `name=value`.
fn fields(slice: &Slice) -> String {
    let ours = ["annotate_split", "annotate_continues"];
    let fields = slice
        .fields
        .iter()
        .filter(|(name, _)| !ours.contains(&name.as_str()));
    let spelt = fields.map(|(name, value)| match value {
        Value::Text(text) => format!("{name}={text:?}"),
        Value::Number(Number::Integer(value)) => format!("{name}={value}"),
        Value::Number(Number::Float(value)) => format!("{name}={value}"),
        Value::Number(Number::Bool(value)) => format!("{name}={value}"),
    });
    Vec::from_iter(spelt).join(" ")
}

#[test]
fn without_it_there_are_no_fields_or_parents() {
    for slice in recorded(&["parents"]).slices {
        assert_eq!(
            (fields(&slice), slice.id, slice.parent),
            (String::new(), None, None)
        );
    }
}

#[test]
fn each_enter_has_the_fields_so_far() {
    let trace = recorded(&["tour", "fields"]);
    assert_eq!(
        Vec::from_iter(trace.slices.iter().map(fields)),
        [
            r#"user="ann""#,
            "payload_=-3",
            "payload_=0.5 rows=2",
            r#"user="ann""#,
            r#"message="trying again" payload_=7"#,
            r#"payload_=200 user="ann""#,
            r#"ids="[1, 2]" payload_="text" user="ann""#,
            "",
            "",
        ]
    );
    assert_eq!(trace.outline(), recorded(&["tour"]).outline());
}

#[test]
fn fields_and_parents_arrive_in_both_modes() {
    for mode in ["fields", "lifetimes+fields"] {
        let trace = recorded(&["parents", mode]);
        let request = trace.only("request");
        assert_eq!(
            fields(request),
            r#"annotate_id_=1 late="from afar" source_="web""#
        );
        assert_eq!(fields(trace.only("nested")), "hit=true rate=0.5");
        assert_eq!(
            fields(trace.named("split").last().unwrap()),
            "early=0 late=1"
        );
        assert_eq!(fields(trace.only("done")), "n=1");
        for child in ["job", "done"] {
            assert_eq!(trace.parent_of(trace.only(child)), request, "{child}");
        }
        // On a thread's stack a parent is implied, so there it is its lack that has to be stated.
        let stated = if mode == "fields" {
            [None, Some(0)]
        } else {
            [request.id, None]
        };
        assert_eq!(
            ["nested", "root"].map(|name| trace.only(name).parent),
            stated
        );
    }
}
