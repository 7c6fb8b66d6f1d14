pub struct Disk;

#[mockall::automock]
#[annotate::annotate]
impl Disk {
    pub fn read(&self) {}
}

fn main() {}
