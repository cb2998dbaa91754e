//! Cooperative matrices, whose elements a subgroup's threads hold among them.

use rspirv::dr::Operand;
use rspirv::spirv::{Capability, CooperativeMatrixLayout, CooperativeMatrixUse, Op, Scope, Word};
use rustc_hash::FxHashMap;
use vitric_kernel::{Access, Matrix};
use vitric_target::MatrixShape;

use crate::assembler::{Element, Ty, references};
use crate::memory::SHARED;
use crate::survey::Root;
use crate::translator::Translator;

pub struct Matrices {
    /// Of the left side, the right side and the sums.
    types: [Word; 3],
    sums: Vec<Word>,
    /// Those that have been loaded since memory last changed, with their types.
    loaded: FxHashMap<(Matrix, Word), Word>,
}

impl Translator<'_> {
    pub fn declare_matrices(&mut self, MatrixShape { rows, columns, depth }: MatrixShape) -> Matrices {
        use CooperativeMatrixUse::{MatrixAKHR, MatrixAccumulatorKHR, MatrixBKHR};
        let a = &mut self.a;
        a.require(Capability::CooperativeMatrixKHR);
        a.b.extension("SPV_KHR_cooperative_matrix");
        let all = [
            (16, rows, depth, MatrixAKHR),
            (16, depth, columns, MatrixBKHR),
            (32, rows, columns, MatrixAccumulatorKHR),
        ];
        let types = all.map(|(bits, rows, columns, usage)| {
            let element = a.ty(Ty::WORD.of(Element::Float(bits)));
            let [scope, rows, columns, usage] =
                [Scope::Subgroup as u32, rows.into(), columns.into(), usage as u32].map(|it| a.number(it));
            a.b.type_cooperative_matrix_khr(element, scope, rows, columns, usage)
        });
        let zero = a.constant(Ty::WORD.of(Element::Float(32)), 0);
        let zeros = a.b.constant_composite(types[2], [zero.word]);
        let sums = (0..self.survey.sums).map(|_| self.local(types[2], zeros)).collect();
        Matrices { types, sums, loaded: FxHashMap::default() }
    }

    pub fn forget_matrices(&mut self) {
        self.matrices.iter_mut().for_each(|matrices| matrices.loaded.clear());
    }

    fn matrices(&mut self) -> &mut Matrices {
        self.matrices.as_mut().expect("the shader gives its matrices a shape")
    }

    /// Its first unit, its layout, and its stride in units.
    fn place_of(&mut self, Matrix { pointer, stride }: Matrix) -> [Operand; 3] {
        let Root::Slot(slot) = self.survey.root(pointer) else { unreachable!("a matrix lies in a slot") };
        let unit_bytes = 4 * u32::from(self.unit(slot).lanes);
        let (place, _) = self.in_slot(slot, Access::at(pointer, 0), unit_bytes);
        [place, self.a.number(CooperativeMatrixLayout::RowMajorKHR as u32), self.a.number(stride / unit_bytes)]
            .map(Operand::IdRef)
    }

    pub fn multiply_matrices(&mut self, sums: u8, left: Matrix, right: Matrix) {
        let (types, variable) = (self.matrices().types, self.matrices().sums[usize::from(sums)]);
        let [left, right] = [(left, types[0]), (right, types[1])].map(|key @ (matrix, ty)| {
            let earlier = self.matrices().loaded.get(&key).copied();
            let loaded = earlier.unwrap_or_else(|| {
                let operands = [&self.place_of(matrix)[..], &[SHARED]].concat();
                self.a.define(Op::CooperativeMatrixLoadKHR, ty, operands)
            });
            *self.matrices().loaded.entry(key).or_insert(loaded)
        });
        let before = self.a.define(Op::Load, types[2], references([variable]));
        let after = self.a.define(Op::CooperativeMatrixMulAddKHR, types[2], references([left, right, before]));
        self.a.push(Op::Store, None, references([variable, after]));
    }

    pub fn store_matrix(&mut self, sums: u8, to: Matrix) {
        let (ty, variable) = (self.matrices().types[2], self.matrices().sums[usize::from(sums)]);
        let (matrix, [place, layout, stride]) =
            (self.a.define(Op::Load, ty, references([variable])), self.place_of(to));
        self.a.push(Op::CooperativeMatrixStoreKHR, None, vec![place, Operand::IdRef(matrix), layout, stride, SHARED]);
        self.forget_matrices();
    }
}
