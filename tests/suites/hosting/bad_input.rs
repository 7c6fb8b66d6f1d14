//! Whatever a client passes is survived, and costs no other event.

use crate::{record, record_with_messages, samples, scenario};

#[test]
fn each_handshake_fills_the_right_slots_or_is_refused() {
    let printed = scenario("handshakes").run().quiet().stdout;
    assert_eq!(
        Vec::from_iter(printed.lines()),
        [
            "core [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]",
            "domains [1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13]",
            "tables [false, false, false, false, true] [1, 2, 3]",
            "2 0x103 true [2, 3, 4, 5, 6, 12]",
            "2 0x104 true [2, 3, 4, 5, 6, 12]",
            "2 0x104 true [2, 3]",
            "4 0x102 true [0, 1, 2, 3, 4, 5]",
            "4 0x101 false []",
            "1 0x102 false []",
            "odd false [false, true, true, true] []",
        ]
    );
}

#[test]
fn null_is_no_name() {
    let trace = record(scenario("nulls"));
    let outline = trace.outline();
    let ranges = [
        "default:(unnamed)",
        "  default:(unnamed)",
        "    default:(unnamed)",
    ];
    assert_eq!(outline["main"][..3], ranges);
    assert_eq!(outline["main"][3..], ["      !default:(unnamed)"; 6]);
    assert_eq!(outline["async"], ["default:(unnamed)"]);
    assert_eq!(samples(&trace), ["(unnamed) default = Integer(1)"]);
}

#[test]
fn what_is_not_unicode_is_replaced() {
    assert_eq!(
        record(scenario("not-unicode")).outline()["a�b�"],
        ["!default:a�b�", "!default:a�b�", "!a�b�:a�b� [a�b�]"]
    );
}

#[test]
fn a_huge_name_is_cut_between_characters() {
    let (trace, outcome) = record_with_messages(scenario("huge-names"));
    outcome.one_message(&["longer than 4096 bytes"]);
    let cut = "前".repeat(4096 / 3);
    let plain = format!("!default:{cut}");
    let expected = [&plain, &plain, &format!("!{cut}:{cut} [{cut}]")];
    assert_eq!(trace.outline()[&*cut], expected.map(String::as_str));
}

#[test]
fn a_wrong_pop_or_end_closes_nothing() {
    let trace = record(scenario("wrong-ends"));
    let mark = trace.only("still open").start;
    assert!(trace.only("first").end < Some(mark));
    for name in ["outer", "second"] {
        assert!(trace.only(name).end > Some(mark), "{name}");
    }
    let unfinished = trace.slices.iter().filter(|slice| slice.unfinished);
    assert_eq!(
        Vec::from_iter(unfinished.map(|it| &it.name)),
        ["never ended"]
    );
    assert_eq!(trace.slices.len(), 6);
}

#[test]
fn a_handle_that_was_never_given_out_stands_for_none() {
    let trace = record(scenario("wrong-handles"));
    assert_eq!(trace.outline()["main"], ["default:(unnamed)"; 4]);
    assert_eq!(trace.samples, []);
}

#[test]
fn attributes_of_any_version_are_read_unless_they_are_too_short() {
    assert_eq!(
        record(scenario("odd-structs")).outline()["main"],
        [
            "!default:later",
            "!default:size left unset",
            "!default:(unnamed)",
            "!default:(unnamed) = 5",
        ]
    );
}
