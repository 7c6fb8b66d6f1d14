// Values that note the order in which they are dropped.

static LOG: std::sync::Mutex<Vec<&str>> = std::sync::Mutex::new(Vec::new());

struct Noisy(&'static str);

impl Drop for Noisy {
    fn drop(&mut self) {
        LOG.lock().unwrap().push(self.0);
    }
}

fn dropped() -> Vec<&'static str> {
    std::mem::take(&mut LOG.lock().unwrap())
}
