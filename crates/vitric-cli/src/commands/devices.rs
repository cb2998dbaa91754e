//! `vitric devices`.

use std::io::Write;

use anyhow::{Result, ensure};
use vitric::Device;

pub fn devices(out: &mut impl Write) -> Result<()> {
    let devices = Device::all()?;
    ensure!(!devices.is_empty(), "there is no Vulkan device");
    devices.iter().enumerate().try_for_each(|(number, device)| Ok(writeln!(out, "{number}  {device}")?))
}
