//! Another tool's JSON that is not quite JSON, or has an event that makes no sense.

use crate::folder::{Folder, gzip, select};

/// `odd` comes first, between two plain events, and last. A member follows the events.
fn around(odd: &[u8]) -> Folder {
    let plain = |ts: u32| format!(r#",{{"ph":"X","name":"step","ts":{ts},"dur":100}},"#);
    let (early, late) = (plain(1000), plain(2000));
    let parts = [
        br#"{"traceEvents":["#,
        odd,
        early.as_bytes(),
        odd,
        late.as_bytes(),
        odd,
        br#"],"distributedInfo":{"rank":3}}"#,
    ];
    Folder::with("trace", parts.concat())
}

fn event(members: &[u8]) -> Vec<u8> {
    [br#"{"ph":"X","ts":1,"dur":5,"#, members, b"}"].concat()
}

#[test]
fn what_perfetto_reads_is_read() {
    let cases: [(&[u8], &str); 10] = [
        (b"\"name\":\"fit\xff\"", "fit\u{fffd}|{}"),
        (b"\"name\":\"a\x01b\"", "a␁b|{}"),
        (br#""name":"a\ud800""#, "a\u{fffd}\u{fffd}\u{fffd}|{}"),
        (br#""name":7,"cat":null"#, "7|{}"),
        (br#""name":null,"args":null"#, "|{}"),
        (br#""name":"a","args":[1]"#, "a|{}"),
        (br#""name":"a","args":"text""#, "a|{}"),
        (
            br#""name":"a","args":{"at":"D:\work\train.py"}"#,
            r#"a|{"at":"D:\\work\\train.py"}"#,
        ),
        (
            br#""name":"a","args":{"loss":[NaN, -Infinity]}"#,
            r#"a|{"loss":"[NaN, -Infinity]"}"#,
        ),
        (br#""name":"a","args":{"loss":NaN}"#, r#"a|{"loss":"NaN"}"#),
    ];
    for (members, expected) in cases {
        let folder = around(&event(members));
        folder.answer("convert trace -o out.csv");
        let rows = select(&folder.read("out.csv"), "name,fields");
        assert_eq!(rows, [expected, expected, expected, "step|{}", "step|{}"]);
    }
}

#[test]
fn an_event_that_cannot_be_read_costs_only_itself() {
    let nested = format!(r#""args":{}{}"#, "[".repeat(200), "]".repeat(200));
    let long_name = format!(r#""name":"{}""#, "x".repeat(70_000));
    let cases = [
        (br#"{"ph":"i","name":"tick"}"#.to_vec(), "`ts` is missing"),
        (event(br#""dur":NaN"#), "`dur` is no time"),
        (event(br#""name":"say "hi" twice""#), "expected `,` or `}`"),
        (
            event(br#""name":"C:\dir\","cat":"a""#),
            "expected `,` or `}`",
        ),
        (
            event(br#""args":{"a":["5" wide",{}],"b":1}"#),
            "expected `,` or `]`",
        ),
        (event(br#""args":{"a":,"b":1}"#), "expected a value"),
        (event(nested.as_bytes()), "128 levels"),
        (event(long_name.as_bytes()), "bytes in one name"),
    ];
    for (odd, cause) in cases {
        let folder = around(&odd);
        let outcome = folder.run("report trace");
        outcome.one_message(&["left out (3, the first at byte 16: ", cause]);
        assert_eq!(
            folder.rows("report trace --by process", "rank,name,calls,total_ns"),
            ["3|step|2|200000"],
            "{cause}"
        );
    }
}

#[test]
fn a_member_that_is_not_needed_may_be_of_any_size() {
    let source = r#"x = \"]}\"\n"#.repeat(1_500_000);
    let text = format!(
        r#"{{"file_info":{{"a.py":["{source}"]}},"traceEvents":[{{"ph":"X","ts":0,"dur":10}}]}}"#
    );
    let folder = Folder::with("trace", gzip(text.as_bytes()));
    assert_eq!(folder.rows("report trace", "total_ns"), ["10000"]);
}
