//! The part of a header that turns strings into the numbers which a compiled model takes and gives, and back.

use crate::Signature;
use crate::text::quoted;

/// FNV-1a, as the header has it.
fn hash(string: &str) -> u32 {
    string.bytes().fold(2_166_136_261, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619))
}

pub fn declarations(signature: &Signature) -> String {
    let Some(strings) = &signature.strings else { return String::new() };
    let count = strings.count();
    let mut slots = vec![count; (2 * count as usize).next_power_of_two()];
    for (number, string) in (0..).zip(strings.iter()) {
        let mut probed = (hash(string) as usize..).map(|slot| slot % slots.len());
        let free = probed.find(|&slot| slots[slot] == count).expect("half of them stay free");
        slots[free] = number;
    }
    let entries = Vec::from_iter(strings.iter().map(|string| format!("    {{{}, {}}}", quoted(string), string.len())));
    let line = |slots: &[u32]| format!("        {}", Vec::from_iter(slots.iter().map(u32::to_string)).join(", "));
    let parts = [
        ("count", count.to_string()),
        ("entries", entries.join(",\n")),
        ("mask", (slots.len() - 1).to_string()),
        ("slots", Vec::from_iter(slots.chunks(16).map(line)).join(",\n")),
    ];
    signature.fill(include_str!("support/strings.h"), &parts.each_ref().map(|(name, part)| (*name, part.as_str())))
}
