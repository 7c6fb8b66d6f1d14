//! Time on a device.
