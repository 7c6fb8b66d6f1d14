//! What a trace shows of fields.

use std::collections::BTreeMap;

use annotate_tests::trace::Number::{Bool, Float};
use annotate_tests::trace::{Kind, Slice, Value};

use crate::case::{Case, payload, scenario};

cases! {
    ours: long_texts_are_cut_with_one_line, a_late_field_counts_if_it_came_before_the_end,
        the_last_of_very_many_late_fields_counts, a_panic_in_a_field_leaves_nothing_behind,
        nothing_is_evaluated_unless_it_is_heard;
    perfetto: every_type_comes_back, late_fields_join_their_range;
}

#[track_caller]
pub(crate) fn assert_fields(slice: &Slice, expected: &[(&str, Value)]) {
    let expected = expected
        .iter()
        .map(|(name, value)| (name.to_string(), value.clone()));
    assert_eq!(
        slice.fields,
        BTreeMap::from_iter(expected),
        "{}",
        slice.name
    );
}

fn every_type_comes_back(case: &Case) {
    case.scenario("field-types").run().quiet();
    let trace = case.trace();
    let text_in_json = |text: &str, value| if case.is_json() { text.into() } else { value };
    let numbers = [
        ("small", 7.into()),
        ("max", "18446744073709551615".into()),
        ("negative", (-3).into()),
        (
            "min",
            text_in_json("-9223372036854775808", (-1 << 63).into()),
        ),
        (
            "beyond_json",
            text_in_json("9007199254740993", ((1 << 53) + 1).into()),
        ),
        ("half", Value::Number(Float(0.5))),
        ("whole", Value::Number(Float(2.0))),
        ("nan", text_in_json("NaN", Value::Number(Float(f64::NAN)))),
        (
            "infinite",
            text_in_json("-inf", Value::Number(Float(f64::NEG_INFINITY))),
        ),
        ("yes", Value::Number(Bool(true))),
        ("no", Value::Number(Bool(false))),
        ("some", 4.into()),
        ("type", 5.into()),
        ("match", 6.into()),
    ];
    assert_fields(trace.only("numbers"), &numbers);
    assert!(matches!(
        trace.only("numbers").fields["whole"],
        Value::Number(Float(_))
    ));

    let longest = "é".repeat(2048);
    let texts = [
        ("owned", "owned"),
        ("borrowed", "wned"),
        ("cow", "cow"),
        ("shared", "arc"),
        ("some", "some"),
        ("empty", ""),
        ("quotes", "say \"hi\", it's \\ fine"),
        ("lines", "a\nb\t前🦀"),
        ("nul", "a␀b"),
        ("digits", "12"),
        ("longest", &longest),
        ("address", "127.0.0.1"),
        ("list", "[1, 2]"),
        ("formatted", "007"),
        ("名", "name"),
    ];
    assert_fields(
        trace.only("texts"),
        &texts.map(|(name, text)| (name, text.into())),
    );

    for name in ["scope", "start 3", "mark"] {
        assert_fields(trace.only(name), &[("size", 3.into())]);
    }
    let scope = trace.only("scope");
    assert_eq!(
        (payload(scope), scope.category.as_deref()),
        (1, Some("kind"))
    );
    assert_fields(trace.only("plain"), &[]);
}

fn long_texts_are_cut_with_one_line(case: &Case) {
    case.scenario("long-fields")
        .run()
        .one_message(&["longer than 4096 bytes"]);
    let (trace, cut) = (case.trace(), Value::Text("前".repeat(1365)));
    assert_eq!(trace.slices.len(), 10);
    for slice in &trace.slices {
        assert_eq!(Vec::from_iter(slice.fields.values()), [&cut; 16]);
    }
}

fn late_fields_join_their_range(case: &Case) {
    case.scenario("late-fields").run().quiet();
    let trace = case.trace();
    let sync = [
        ("kept", 1.into()),
        ("replaced", 2.into()),
        ("twice", 2.into()),
        ("text", "late".into()),
    ];
    assert_fields(trace.only("sync"), &sync);
    assert_fields(trace.only("inner"), &[]);
    assert_fields(trace.only("future"), &[("replaced", 2.into())]);
    let [whole, poll] = Vec::from_iter(trace.named("polled")).try_into().unwrap();
    assert_eq!([whole.kind, poll.kind], [Kind::StartEnd, Kind::PushPop]);
    assert_fields(whole, &[("bound", 1.into()), ("through_poll", 1.into())]);
    assert_fields(poll, &[]);
    for name in ["scope", "range"] {
        assert_fields(trace.only(name), &[("elsewhere", 1.into())]);
    }
    for name in ["open scope", "open range"] {
        assert!(trace.only(name).unfinished);
        assert_fields(trace.only(name), &[("before_exit", 1.into())]);
    }
}

fn a_late_field_counts_if_it_came_before_the_end(case: &Case) {
    case.scenario("late-fields-race 20000").run().quiet();
    let trace = case.trace();
    assert_eq!(trace.slices.len(), 20_000);
    for slice in &trace.slices {
        assert_fields(slice, &[("number", (payload(slice) as i128).into())]);
    }
}

fn the_last_of_very_many_late_fields_counts(case: &Case) {
    case.scenario("late-fields-flood 100000").run().quiet();
    assert_fields(case.trace().only("flooded"), &[("step", 99_999.into())]);
}

fn a_panic_in_a_field_leaves_nothing_behind(case: &Case) {
    case.scenario("field-panics").run().quiet();
    let trace = case.trace();
    assert_eq!(trace.names(), ["outer", "next"]);
    assert_fields(trace.only("outer"), &[]);
    assert_fields(trace.only("next"), &[("only", 1.into())]);
}

fn nothing_is_evaluated_unless_it_is_heard(case: &Case) {
    let traced = || case.scenario("unheard-fields");
    assert_eq!(traced().run().quiet().stdout, "3 [false, false] false\n");
    for unheard in [
        scenario("unheard-fields"),
        traced().env("ANNOTATE_PAUSED", "1"),
        traced().env("ANNOTATE_DOMAINS", "-default"),
    ] {
        assert_eq!(unheard.run().quiet().stdout, "0 [true, true] true\n");
    }
}
