//! SHIM: delete this file once no caller names `Isa`, and have `select` take a plain [`Target`].
#![allow(non_upper_case_globals)]

use vitric_kernel::Export;
use vitric_target::Target;

use crate::{Elf, Image, Library, Reference, backend};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Isa(Target);

impl Isa {
    pub const X86_64V3Vnni: Isa = Isa(Target::X86_64_V3_VNNI);
    pub const X86_64V4Vnni: Isa = Isa(Target::X86_64_V4_VNNI);
    pub const X86_64V3: Isa = Isa(Target::X86_64_V3);
    pub const X86_64V4: Isa = Isa(Target::X86_64_V4);
    pub const AArch64Dot: Isa = Isa(Target::AARCH64);
    pub const AArch64: Isa = Isa(Target::AARCH64_BASELINE);
    pub const ALL: [Isa; 6] =
        [Isa::X86_64V3, Isa::X86_64V3Vnni, Isa::X86_64V4, Isa::X86_64V4Vnni, Isa::AArch64, Isa::AArch64Dot];

    pub fn native() -> Option<Isa> {
        Some(Isa(Target::native())).filter(|isa| isa.0.is_machine())
    }

    pub fn runs_here(self) -> bool {
        self.0.runs_here()
    }

    pub fn name(self) -> &'static str {
        self.0.name
    }

    pub fn target(self) -> vitric_kernel::Target {
        self.0.tuned_here().into()
    }

    pub fn usual_target(self) -> vitric_kernel::Target {
        self.0.into()
    }

    pub fn here(self) -> Option<Isa> {
        self.0.here().map(Isa)
    }

    pub fn fill_tables(self) {
        crate::fill_tables(self.0);
    }

    pub fn export(self, image: Image, exports: &[Export]) -> Library {
        Library::new(self.0, image, exports)
    }

    pub fn elf(self) -> Elf {
        backend::of(self.0).elf()
    }

    pub fn resolve(self, code: &mut [u8], reference: &Reference, start: u64, address: u64) {
        self.export(Image::default(), &[]).resolve(code, reference, start, address);
    }
}

impl From<Isa> for Target {
    fn from(isa: Isa) -> Self {
        isa.0
    }
}

impl From<Target> for Isa {
    fn from(target: Target) -> Self {
        Isa(target)
    }
}
