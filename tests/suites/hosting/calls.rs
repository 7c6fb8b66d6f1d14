//! What each of NVTX's calls becomes.

use annotate_tests::trace::Value;
use annotate_tests::{Scratch, Summary};

use crate::{record, record_with_messages, samples, scenario};

#[test]
fn every_call_is_recorded() {
    let trace = record(scenario("every-call"));
    let outline = trace.outline();
    assert_eq!(
        outline["main"],
        [
            "default:push a",
            "  default:push w 前🦀",
            "    default:push ex",
            "      !default:mark a",
            "      !default:mark w",
            "      !default:mark ex",
            "io:read",
            "net:send",
            "  !io:inside",
            "!io:outside",
            "  net:(unnamed)",
            "    !net:(unnamed)",
        ]
    );
    assert_eq!(
        outline["async"],
        [
            "default:start a",
            "default:start w",
            "default:start ex",
            "io:start in",
            "net:(unnamed)",
        ]
    );
    assert!(trace.slices.iter().all(|slice| !slice.unfinished));
}

#[test]
fn a_payload_is_kept_if_it_is_a_number() {
    assert_eq!(
        record(scenario("payloads")).outline()["main"],
        [
            "default:range = 18446744073709551615",
            "default:range = -2",
            "default:range = 0.25",
            "default:range = 4294967295",
            "default:range = -5",
            "default:range = 1.5",
            "default:range",
            "default:range",
        ]
    );
}

#[test]
fn each_domain_names_its_own_categories() {
    assert_eq!(
        record(scenario("categories")).outline()["main"],
        [
            "!default:kept",
            "!default:kept [first]",
            "!default:kept [second]",
            "!io:kept [disk]",
            "!io:kept [2]",
            "!io:kept [late]",
            "!io:text [late]",
        ]
    );
}

#[test]
fn counters_keep_their_domains_and_types() {
    assert_eq!(
        samples(&record(scenario("counters"))),
        [
            "depth default = Integer(-3)",
            "loss default = Float(0.5)",
            "bytes io = Float(9.223372036854776e18)",
            "here default = Integer(1)",
            "there io = Integer(2)",
        ]
    );
}

#[test]
fn a_sample_without_a_value_is_zero_or_the_one_before() {
    assert_eq!(
        samples(&record(scenario("samples-without-values"))),
        [
            "queue default = Integer(5)",
            "queue default = Integer(5)",
            "queue default = Integer(0)",
            "queue default = Integer(0)",
            "loss default = Float(0.5)",
            "loss default = Float(0.5)",
        ]
    );
}

#[test]
fn deltas_are_added_up() {
    let sent = [10, 20, 15, 15, 15].map(|level| format!("sent default = Integer({level})"));
    let heat = [0.5, 0.75].map(|level| format!("heat default = Float({level})"));
    let levels = ["since start", "short", "circle"]
        .map(|name| vec![format!("{name} default = Integer(10)"); 2]);
    assert_eq!(
        samples(&record(scenario("deltas"))),
        [&sent[..], &heat, &levels.concat()].concat()
    );
}

#[test]
fn each_scope_has_its_own_curve() {
    let (trace, outcome) = record_with_messages(scenario("counter-scopes"));
    let mut expected = Vec::from(
        [
            "memory (GPU[0]) default = Integer(1)",
            "memory (GPU[1]) default = Integer(2)",
            "memory (GPU[0]/cache) default = Integer(3)",
            "memory default = Integer(4)",
            "memory default = Integer(5)",
        ]
        .map(str::to_owned),
    );
    let of_thread = |id| format!("memory (thread {id}) default = Integer(6)");
    expected.extend(outcome.quiet().stdout.lines().map(of_thread));
    assert_eq!(samples(&trace), expected);
}

#[test]
fn samples_that_need_a_schema_are_left_out_with_one_message() {
    let (trace, outcome) = record_with_messages(scenario("counter-groups"));
    outcome.one_message(&["NVTX counter", "not recorded"]);
    assert_eq!(trace.samples, []);
}

#[test]
fn a_thread_is_named_by_itself_or_by_another() {
    let trace = record(scenario("thread-names"));
    let threads = ["by its own call", "by pthread_self", "by another thread"];
    assert_eq!(
        threads.map(|range| trace.thread_of(trace.only(range))),
        ["trainer 前", "posix", "loader"]
    );
}

#[test]
fn the_numbers_in_pytorchs_names_become_a_field() {
    let scratch = Scratch::new();
    let summary = scratch.join("summary.csv");
    let trace = record(scenario("pytorch").env("ANNOTATE_SUMMARY", &summary));
    let fields = trace
        .slices
        .iter()
        .map(|it| (&*it.name, it.fields.get("torch").cloned()));
    let text = |text| Some(Value::from(text));
    assert_eq!(
        Vec::from_iter(fields),
        [
            ("aten::mm", text("op_id = 26")),
            (
                "aten::mm",
                text("seq = 3, op_id = 27, sizes = [[2, 2], [2, 2]]")
            ),
            ("read a, b", text("op_id = 28")),
            ("align, seq = ACGT", None),
        ]
    );
    assert_eq!(Summary::read(summary).only("aten::mm").calls, 2);
}
