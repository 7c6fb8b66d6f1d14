// edition: 2018 2024
// ranges: cell=1, convert=2, unsize=2, opaque=1, borrow=1, give_up=1, stub=1, large=1, shared=1, Store::get=1, Store::size=1, Memory::put=1
// `polls` keeps auto traits, coercions, `?`, `impl Trait`, `!` and, nearly, the future's size.
#![deny(warnings)]
use annotate::annotate;
use async_trait::async_trait;
use futures::executor::block_on;
use std::cell::Cell;
use std::error::Error;
use std::fmt::Display;
use std::future::{Future, ready};
use std::panic::{RefUnwindSafe, UnwindSafe, catch_unwind};

#[annotate(polls)]
mod polled {
    use super::*;

    pub async fn cell(state: Cell<u8>, mut step: u8) -> u8 {
        step += ready(1).await;
        state.set(step);
        state.get()
    }

    pub async fn convert(text: &str) -> Result<u8, Box<dyn Error>> {
        let parsed = ready(text).await.parse()?;
        Ok(parsed)
    }

    pub async fn unsize(early: bool) -> Box<dyn Display> {
        if early {
            return Box::new("early");
        }
        Box::new(1)
    }

    pub async fn opaque<T: Into<Option<u8>>, F>(value: T, map: F) -> Option<impl Display>
    where
        F: Fn(u8, u8) -> u8,
    {
        Some(map(value.into()?, 1))
    }

    pub async fn borrow<'a>(values: &'a mut [u8; 2], &index: &usize) -> &'a mut [u8] {
        values[index] = 9;
        values
    }

    pub async fn give_up() -> ! {
        panic!("stop")
    }

    pub async fn never_returns() -> std::convert::Infallible {
        std::future::pending().await
    }

    pub async fn stub() -> u8 {
        unimplemented!()
    }

    pub async fn large(block: [u8; 4096]) -> u8 {
        ready(()).await;
        block[1]
    }

    pub fn shared(state: &u8) -> impl Future<Output = Result<u8, String>> + '_ {
        let state = Some(state);
        async move { Ok(*state.ok_or("none")?) }
    }
}

async fn plain_large(block: [u8; 4096]) -> u8 {
    ready(()).await;
    block[1]
}

#[annotate(polls)]
#[async_trait]
trait Store: Sync {
    async fn put(&mut self, _: u8, value: u8);

    async fn get(&self, _: u8) -> Box<dyn Display + Send> {
        Box::new(self.size())
    }

    fn size(&self) -> u8 {
        1
    }
}

struct Memory(u8);

#[async_trait]
#[annotate(polls)]
impl Store for Memory {
    async fn put(&mut self, _: u8, value: u8) {
        self.0 = ready(value).await;
    }
}

fn send<T: Send>(value: T) -> T {
    value
}

fn portable<T: Send + Sync + UnwindSafe + RefUnwindSafe>(value: T) -> T {
    value
}

fn main() {
    use polled::*;
    assert_eq!(block_on(send(cell(Cell::new(0), 1))), 2);
    assert_eq!(block_on(convert("4")).unwrap(), 4);
    assert!(block_on(convert("x")).is_err());
    assert_eq!(
        format!("{} {}", block_on(unsize(true)), block_on(unsize(false))),
        "early 1"
    );
    assert_eq!(
        block_on(opaque(2, u8::wrapping_add)).unwrap().to_string(),
        "3"
    );
    assert_eq!(block_on(borrow(&mut [1, 2], &1)), [1, 9]);
    assert_eq!(block_on(portable(shared(&5))), Ok(5));

    let future = portable(large([1; 4096]));
    assert!(size_of_val(&future) <= size_of_val(&plain_large([1; 4096])) + 128);
    assert_eq!(block_on(future), 1);

    let mut memory = Memory(0);
    block_on(memory.put(0, 6));
    assert_eq!(
        (memory.0, block_on(memory.get(0)).to_string()),
        (6, "1".into())
    );

    assert!(futures::FutureExt::now_or_never(never_returns()).is_none());
    std::panic::set_hook(Box::new(|_| {}));
    assert!(catch_unwind(|| -> u8 { block_on(give_up()) }).is_err());
    assert!(catch_unwind(|| block_on(stub())).is_err());
}
