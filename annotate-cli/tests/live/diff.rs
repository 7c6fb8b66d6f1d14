//! What `diff` learns from how a trace was recorded.

use serde_json::json;

use crate::folder::{FORMATS, Folder};
use crate::host::{Host, watched};
use crate::run::run_script;

#[test]
fn the_processes_of_one_run_are_one_run_although_they_follow_each_other() {
    for format in FORMATS {
        let folder = Folder::new();
        for name in ["a", "b"] {
            let flags = format!("-o runs/{name}.{format}");
            run_script(&folder, &flags, "$0 workers 10; $0 workers 10").run();
        }
        folder.run(&format!("convert runs -o joined.{format}"));
        let answer = folder.json(&format!("diff runs/a.{format} joined.{format}"));
        assert_eq!(
            json!([answer["old_runs"], answer["new_runs"], answer["metrics"]]),
            json!([1, 2, ["mean", "total"]])
        );
    }
}

#[test]
fn the_totals_of_a_recording_do_not_count() {
    let (folder, host) = (Folder::new(), Host::start(watched("serve")));
    let record = |flags: &str| folder.run(&format!("record -p {} -d 300ms {flags}", host.pid()));
    folder.write("summary", record("-o a.pftrace --format json").stdout);
    record("-o a.json");
    for file in ["summary", "a.pftrace", "a.json"] {
        let answer = folder.json(&format!("diff {file} {file}"));
        assert_eq!(answer["metrics"], json!(["mean"]), "{file}");
    }
}

#[test]
fn the_totals_of_a_run_that_was_interrupted_or_crashed_do_not_count() {
    for (ending, metrics) in [
        ("(kill -TERM $PPID) & exec sleep 30", json!(["mean"])),
        ("kill -KILL $$", json!(["mean"])),
        ("exit 101", json!(["mean"])),
        ("exit 255", json!(["mean", "total"])),
    ] {
        let (folder, script) = (Folder::new(), format!("$0 workers 10; {ending}"));
        run_script(&folder, "-o a.pftrace", &script).run_unchecked();
        folder.run("convert a.pftrace -o a.json");
        for file in ["a.pftrace", "a.json"] {
            let answer = folder.json(&format!("diff {file} {file}"));
            assert_eq!(answer["metrics"], metrics, "{ending}");
        }
    }
}
