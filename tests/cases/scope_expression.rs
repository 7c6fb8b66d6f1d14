// edition: 2018 2024
// ranges: temporary=1, extended=1, unsize=2, reborrow=1, question=2, leave=3, diverge=1, sum=1, closure=1, outer=1, inner=1, must use=1
// `scope!(… => expression)` leaves temporaries, coercions, control flow and lints as they were.
#![deny(warnings)]
use annotate::scope;
use std::fmt::Display;

fn double(text: &str) -> Result<u8, std::num::ParseIntError> {
    Ok(scope!("question" => text.parse::<u8>()?) * 2)
}

fn diverge(early: bool) -> u8 {
    if early {
        scope!("diverge" => return 1)
    }
    2
}

#[must_use]
fn important() -> u8 {
    1
}

fn main() {
    let length = scope!("temporary" => String::from("abc").as_str()).len();
    let extended: &str = scope!("extended" => &String::from("abc"));
    assert_eq!((length, extended), (3, "abc"));

    for flag in [true, false] {
        let shown: Box<dyn Display> =
            scope!("unsize" => if flag { Box::new(1) } else { Box::new("1") });
        assert_eq!(shown.to_string(), "1");
    }

    let unique = &mut 1;
    let again: &mut u8 = scope!("reborrow" => unique);
    *again += 1;
    assert_eq!(*unique, 2);

    assert_eq!(
        (double("2"), double("x").is_err(), diverge(true)),
        (Ok(4), true, 1)
    );
    let mut seen = 0;
    'numbers: for n in 0.. {
        seen += scope!("leave", payload = n => match n {
            0 => continue,
            1 => n,
            _ => break 'numbers,
        });
    }
    assert_eq!(seen, 1);

    assert_eq!(scope!("sum", domain = "other", => 1 + 2,) * 2, 6);
    let length: fn(&str) -> usize = scope!("closure" => |text| text.len() + 1);
    assert_eq!(scope!("outer" => scope!("inner" => { length("ab") })), 3);

    #[expect(unused_must_use)]
    {
        scope!("must use" => important());
    }
}
