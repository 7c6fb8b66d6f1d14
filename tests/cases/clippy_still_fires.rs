// edition: 2024
// ranges: needless_return=1, manual_async=1, late_item=1, Sloppy::unused_self=1, polled=1
// Clippy's complaints about the user's own code are not swallowed: an unmet `expect` is an error.
#![deny(warnings)]
use annotate::annotate;
use futures::executor::block_on;

#[annotate]
#[expect(clippy::needless_return)]
fn needless_return() -> u8 {
    return 1;
}

#[annotate]
#[expect(clippy::manual_async_fn)]
fn manual_async() -> impl Future<Output = u8> {
    async { 2 }
}

#[annotate]
#[expect(clippy::items_after_statements)]
fn late_item() -> u8 {
    let one = 1;
    const TWO: u8 = 2;
    one + TWO
}

struct Sloppy;

#[annotate]
impl Sloppy {
    #[expect(clippy::unused_self, clippy::let_and_return)]
    fn unused_self(&self) -> u8 {
        let four = 2 + 2;
        four
    }
}

#[annotate(polls)]
#[expect(clippy::len_zero, clippy::needless_return)]
async fn polled(text: &str) -> bool {
    return text.len() == 0;
}

fn main() {
    let values = [
        needless_return(),
        block_on(manual_async()),
        late_item(),
        Sloppy.unused_self(),
    ];
    assert_eq!(values, [1, 2, 3, 4]);
    assert!(block_on(polled("")));
}
