//! Records that were made elsewhere, replayed into the formats and the summary.

use std::path::Path;

use annotate_trace::clock::ClockReading;
use annotate_trace::encoder::{Encoder, TraceOptions};
use annotate_trace::model::{
    Details, DomainId, EventSink, LabelId, LabelInfo, Number, ProcessInfo, RangeId,
};
use annotate_trace::record::{Record, RecordKind};
use annotate_trace::replay::Replay;
use annotate_trace::summary::{Summarizer, csv};

/// A tick is half a nanosecond. The end of `request` is read before its start, and `step` never ends.
fn replay_into(sink: &mut dyn EventSink) {
    let with_id = |kind, subject, id, text| Record {
        id: Some(id),
        text,
        ..Record::new(kind, subject)
    };
    let started = Details {
        range_id: RangeId(5),
        ..Details::default()
    };
    let buffers = [
        vec![
            (0, with_id(RecordKind::ThreadBegan, 0, 12, "pool")),
            (900, with_id(RecordKind::End, 0, 5, "")),
        ],
        vec![
            (0, with_id(RecordKind::ThreadBegan, 0, 11, "main")),
            (200, Record::new(RecordKind::Push, 0)),
            (
                300,
                Record {
                    text: "request",
                    details: Some(&started),
                    ..Record::new(RecordKind::Start, 1)
                },
            ),
            (
                400,
                Record {
                    payload: Some(Number::Signed(-3)),
                    text: "load",
                    ..Record::new(RecordKind::Push, 1)
                },
            ),
            (600, Record::new(RecordKind::Pop, 0)),
        ],
    ];
    let mut replay = Replay::new(ClockReading { ticks: 0, nanos: 0 });
    replay.add_clock_reading(ClockReading {
        ticks: 2000,
        nanos: 1000,
    });
    for (id, name) in (0..).zip([Some("step"), None]) {
        replay.add_label(LabelInfo {
            id: LabelId(id),
            domain: DomainId(0),
            domain_name: "io".to_owned(),
            name: name.map(str::to_owned),
            category: None,
            source: None,
            is_poll: false,
        });
    }
    for (buffer, records) in buffers.iter().enumerate() {
        let mut words = Vec::new();
        for (ticks, record) in records {
            record.encode(*ticks, |word| words.push(word));
        }
        assert_eq!(replay.read_batch(buffer, &words, sink), []);
    }
    replay.end_round(sink);
    replay.end_open_ranges(1000, sink);
}

fn trace(path: &str) -> Vec<u8> {
    let process = ProcessInfo {
        pid: 7,
        title: "app".to_owned(),
        identity: "seven".to_owned(),
        ..ProcessInfo::default()
    };
    let mut encoder = Encoder::new(Path::new(path), &process, TraceOptions::default());
    replay_into(&mut encoder);
    encoder.finish();
    let mut file = Vec::new();
    encoder.take(|bytes| file.append(bytes));
    file
}

#[test]
fn a_trace_describes_the_process_that_it_is_given() {
    let expected = r#"[
{"pid":7,"ph":"M","name":"process_name","args":{"identity":"seven","name":"app","host":"","wall_offset_ns":"0","usage":"A range that does not say otherwise neither waited nor failed."}},
{"pid":7,"tid":1,"ts":0,"ph":"M","name":"thread_name","args":{"name":"main 11 [io]"}},
{"pid":7,"tid":1,"ts":0.100,"ph":"B","name":"step","cat":"io","args":{}},
{"pid":7,"tid":7,"ts":0.150,"ph":"b","id2":{"local":"0x1"},"name":"request","cat":"io","args":{"annotate_id":5}},
{"pid":7,"tid":1,"ts":0.200,"ph":"B","name":"load","cat":"io","args":{"payload":-3}},
{"pid":7,"tid":1,"ts":0.300,"ph":"E","args":{"annotate_waited_ns":"unknown","annotate_outcome":"unknown"}},
{"pid":7,"tid":7,"ts":0.450,"ph":"e","id2":{"local":"0x1"},"name":"request","cat":"io","args":{"annotate_outcome":"unknown"}},
{"pid":7,"tid":1,"ts":1.000,"ph":"E","args":{"unfinished":true}}
]
"#;
    assert_eq!(String::from_utf8(trace("app.json")).unwrap(), expected);
}

#[test]
fn a_protobuf_trace_depends_on_its_input_alone() {
    assert_ne!(trace("app.pftrace"), trace("app.json"));
    assert_eq!(trace("app.pftrace"), trace("other.PERFETTO-TRACE"));
}

#[test]
fn the_summary_adds_the_same_events_up() {
    let mut summarizer = Summarizer::default();
    replay_into(&mut summarizer);
    let text = csv(&summarizer.into_rows(|| {}));
    assert_eq!(
        Vec::from_iter(text.lines().skip(1)),
        [
            "io,step,,0,1,900,800,900,900,900,900,1,,,,,,",
            "io,request,,0,1,300,0,300,300,300,300,0,,,,,,",
            "io,load,,0,1,100,100,100,100,100,100,0,,,,,,"
        ]
    );
}
