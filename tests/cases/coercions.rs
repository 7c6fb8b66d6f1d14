// edition: 2018 2024
// ranges: unsize=2, deref=1, reify=1, borrow=1, location=1, relay=1, labelled=1
// Returned values are coerced as before, borrows outlive the call, and `track_caller` sees through.
#![deny(warnings)]
use annotate::annotate;
use std::fmt::Display;
use std::panic::Location;

#[annotate]
fn unsize(early: bool) -> Box<dyn Display> {
    if early {
        return Box::new("early");
    }
    Box::new(1)
}

#[annotate(payload = text.len())]
#[allow(clippy::ptr_arg)]
fn deref(text: &String) -> &str {
    text
}

#[annotate]
fn reify() -> fn(u8) -> u8 {
    |n| n + 1
}

#[annotate(payload = values[0])]
fn borrow(values: &mut [u8; 2]) -> &mut [u8] {
    values
}

#[annotate]
#[track_caller]
fn location() -> u32 {
    Location::caller().line()
}

#[track_caller]
#[annotate(payload = 1)]
fn relay() -> u32 {
    annotate::scope!("expression" => location())
}

#[annotate]
fn labelled() -> u8 {
    'search: loop {
        for n in 1.. {
            if n == 3 {
                break 'search n;
            }
        }
    }
}

fn main() {
    assert_eq!(format!("{} {}", unsize(true), unsize(false)), "early 1");
    assert_eq!(deref(&String::from("text")), "text");
    assert_eq!((reify()(1), labelled()), (2, 3));
    let mut values = [1, 2];
    borrow(&mut values)[1] = 3;
    assert_eq!(values, [1, 3]);
    assert_eq!(relay(), line!());
}
