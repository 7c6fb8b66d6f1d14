#![deny(warnings)]
use annotate::annotate;
use io::Store;
use mockall::automock;

#[annotate(domain = "module")]
mod io {
    #[mockall::automock]
    pub trait Store {
        fn get(&self) -> u32;

        fn twice(&self) -> u32 {
            2 * self.get()
        }
    }

    pub fn open() {}
}

pub struct Disk;

#[annotate(domain = "block")]
#[automock]
impl Store for Disk {
    #[annotate(color = "red")]
    fn get(&self) -> u32 {
        1
    }
}

pub struct Tape;

#[annotate(skip)]
#[automock]
impl Tape {
    #[annotate(domain = "method", payload = at)]
    pub fn read(&self, at: u32) -> u32 {
        at
    }

    pub fn rewind(&self) {}
}

fn main() {
    io::open();
    assert_eq!([Disk.twice(), Tape.read(3)], [2, 3]);
    Tape.rewind();

    let mut store = io::MockStore::new();
    store.expect_twice().return_const(7_u32);
    let mut disk = MockDisk::new();
    disk.expect_get().return_const(8_u32);
    let mut tape = MockTape::new();
    tape.expect_read().return_const(9_u32);
    assert_eq!([store.twice(), disk.get(), tape.read(0)], [7, 8, 9]);
}
